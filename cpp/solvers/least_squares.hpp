// Small least-squares problems, solved from their normal equations. A ridge at the level of
// rounding makes identical columns share their coefficient equally.
#pragma once

#include "core/kernels.hpp"

namespace celltally {

Vector solve_unconstrained(const NormalEquations& equations);

// Over x >= 0, by the active set of Lawson and Hanson. The search starts from the positive entries
// of `start`, if there is one, which saves most of the work in a reweighting loop.
Vector solve_nonnegative(const NormalEquations& equations, const Vector& start = {});

// Over x >= 0 with constraints * x = 0.
Vector solve_constrained(const NormalEquations& equations, const Matrix& constraints);

// The diagonal of the inverse of the Gram matrix.
Vector inverse_diagonal(const NormalEquations& equations);

}  // namespace celltally
