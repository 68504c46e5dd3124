// The vector loops over genes that the solvers spend their time in.
#pragma once

#include "types.hpp"

namespace celltally {

// Of a weighted least-squares problem: gram = X'WX and moment = X'Wy.
struct NormalEquations {
  Matrix gram;
  Vector moment;

  explicit NormalEquations(Index unknowns)
      : gram(Matrix::Zero(unknowns, unknowns)), moment(Vector::Zero(unknowns)) {}

  // Adds the rows of `design`; `weights` and `target` hold one value for each.
  void add(const MatrixView& design, const double* weights, const double* target);
};

// out = a * b, value by value
void multiply(const double* a, const double* b, Index size, double* out);

// out = columns * coefficients
void combine(const MatrixView& columns, const VectorView& coefficients, double* out);

}  // namespace celltally
