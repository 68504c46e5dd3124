#include "kernels.hpp"

#include <algorithm>

namespace celltally {
namespace {

constexpr Index kTile = 512;  // rows whose columns stay in the cache together

// The twelve sums of a block fill the vector registers, so each load serves three or four.
constexpr Index kWide = 4, kTall = 3;

CELLTALLY_WIDELY_VECTORIZED void block_of_dots(const double* const* left,
                                               const double* const* right, Index size,
                                               double* dots) {
  const double *a = left[0], *b = left[1], *c = left[2], *d = left[3];
  const double *x = right[0], *y = right[1], *z = right[2];
  double ax = 0, ay = 0, az = 0, bx = 0, by = 0, bz = 0;
  double cx = 0, cy = 0, cz = 0, dx = 0, dy = 0, dz = 0;
#pragma omp simd reduction(+ : ax, ay, az, bx, by, bz, cx, cy, cz, dx, dy, dz)
  for (Index i = 0; i < size; ++i) {
    ax += a[i] * x[i], ay += a[i] * y[i], az += a[i] * z[i];
    bx += b[i] * x[i], by += b[i] * y[i], bz += b[i] * z[i];
    cx += c[i] * x[i], cy += c[i] * y[i], cz += c[i] * z[i];
    dx += d[i] * x[i], dy += d[i] * y[i], dz += d[i] * z[i];
  }
  const double sums[] = {ax, ay, az, bx, by, bz, cx, cy, cz, dx, dy, dz};
  std::copy_n(sums, kWide * kTall, dots);
}

CELLTALLY_VECTORIZED void multiply_rows(const double* a, const double* b, Index size, double* out) {
#pragma omp simd
  for (Index i = 0; i < size; ++i) out[i] = a[i] * b[i];
}

CELLTALLY_VECTORIZED void add_multiple(const double* column, double factor, Index size,
                                       double* out) {
#pragma omp simd
  for (Index i = 0; i < size; ++i) out[i] += factor * column[i];
}

}  // namespace

void NormalEquations::add(const MatrixView& design, const double* weights, const double* target) {
  const Index n = design.cols();
  alignas(64) double weighted[kWide][kTile];
  const double* left[] = {weighted[0], weighted[1], weighted[2], weighted[3]};
  for (Index first = 0; first < design.rows(); first += kTile) {
    const Index size = std::min(kTile, design.rows() - first);
    // The target stands in as column n, and pads the last blocks.
    const auto column = [&](Index k) { return (k < n ? design.col(k).data() : target) + first; };
    for (Index j = 0; j < n; j += kWide) {
      for (Index a = 0; a < kWide; ++a)
        multiply_rows(column(j + a), weights + first, size, weighted[a]);
      for (Index k = j; k <= n; k += kTall) {
        const double* right[] = {column(k), column(k + 1), column(k + 2)};
        double dots[kWide][kTall];
        block_of_dots(left, right, size, dots[0]);
        for (Index a = j; a < std::min(j + kWide, n); ++a) {
          for (Index i = std::max(k, a); i < std::min(k + kTall, n + 1); ++i) {
            (i < n ? gram(i, a) : moment[a]) += dots[a - j][i - k];
          }
        }
      }
    }
  }
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < j; ++i) gram(i, j) = gram(j, i);
  }
}

void multiply(const double* a, const double* b, Index size, double* out) {
  multiply_rows(a, b, size, out);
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
