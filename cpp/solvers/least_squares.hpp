// Small least-squares problems, solved from their normal equations. A ridge at the level of
// rounding makes identical columns share their coefficient equally.
#pragma once

#include "core/kernels.hpp"

namespace celltally {

Vector solve_unconstrained(const NormalEquations& equations);

// Over x >= 0, by the active set of Lawson and Hanson. The search starts from the positive entries
// of `start`, if there is one, which saves most of the work in a reweighting loop. This solver and
// the next clear `converged` if they stop at their limit of rounds, and otherwise leave it alone.
Vector solve_nonnegative(const NormalEquations& equations, const Vector& start = {},
                         bool* converged = nullptr);

// Over x >= 0 with constraints * x = 0.
Vector solve_constrained(const NormalEquations& equations, const Matrix& constraints,
                         bool* converged = nullptr);

// The diagonal of the inverse of the Gram matrix.
Vector inverse_diagonal(const NormalEquations& equations);

}  // namespace celltally
