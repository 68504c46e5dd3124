#include "kernels.hpp"

#include <algorithm>

namespace celltally {
namespace {

constexpr Index kTile = 256;  // rows whose columns stay in the first-level cache together

// Products of `column` with four others at once, so that each load of it serves four sums.
CELLTALLY_VECTORIZED void weighted_dots(const double* column, const double* weights,
                                        const double* const* others, Index size, double* dots) {
  const double *a = others[0], *b = others[1], *c = others[2], *d = others[3];
  double dot_a = 0, dot_b = 0, dot_c = 0, dot_d = 0;
#pragma omp simd reduction(+ : dot_a, dot_b, dot_c, dot_d)
  for (Index i = 0; i < size; ++i) {
    const double weighted = weights[i] * column[i];
    dot_a += weighted * a[i];
    dot_b += weighted * b[i];
    dot_c += weighted * c[i];
    dot_d += weighted * d[i];
  }
  dots[0] = dot_a;
  dots[1] = dot_b;
  dots[2] = dot_c;
  dots[3] = dot_d;
}

CELLTALLY_VECTORIZED void add_multiple(const double* column, double factor, Index size,
                                       double* out) {
#pragma omp simd
  for (Index i = 0; i < size; ++i) out[i] += factor * column[i];
}

}  // namespace

void NormalEquations::add(const MatrixView& design, const double* weights, const double* target) {
  const Index n = design.cols();
  for (Index first = 0; first < design.rows(); first += kTile) {
    const Index size = std::min(kTile, design.rows() - first);
    // The target stands in as column n, and pads the last group of four.
    const auto column = [&](Index k) { return (k < n ? design.col(k).data() : target) + first; };
    for (Index j = 0; j < n; ++j) {
      for (Index k = j; k <= n; k += 4) {
        const double* others[] = {column(k), column(k + 1), column(k + 2), column(k + 3)};
        double dots[4];
        weighted_dots(column(j), weights + first, others, size, dots);
        for (Index i = k; i < k + 4 && i <= n; ++i) (i < n ? gram(i, j) : moment[j]) += dots[i - k];
      }
    }
  }
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < j; ++i) gram(i, j) = gram(j, i);
  }
}

void combine(const MatrixView& columns, const VectorView& coefficients, double* out) {
  std::fill_n(out, columns.rows(), 0.0);
  for (Index k = 0; k < columns.cols(); ++k) {
    if (coefficients[k] != 0) {
      add_multiple(columns.col(k).data(), coefficients[k], columns.rows(), out);
    }
  }
}

}  // namespace celltally
