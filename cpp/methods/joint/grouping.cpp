#include "grouping.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace celltally::joint {
namespace {

constexpr double kFar = std::numeric_limits<double>::infinity();

CELLTALLY_VECTORIZED double squared_distance(const double* a, const double* b,
                                             const double* noise_a, const double* noise_b,
                                             Index size) {
  constexpr double kFaint = 1e-4;
  double distance = 0, mass = 0;
#pragma omp simd reduction(+ : distance, mass)
  for (Index i = 0; i < size; ++i) {
    distance += ((a[i] - b[i]) * (a[i] - b[i]) - noise_a[i] - noise_b[i]) / (a[i] + b[i] + kFaint);
    mass += (a[i] + b[i]) / 2;
  }
  return distance / mass;
}

}  // namespace

std::vector<Indices> group_types(Matrix mean, Matrix noise, Vector cells, Vector molecules,
                                 double thin_cells, const Vector& heights, const Workers& workers) {
  const Index n_types = mean.cols();
  require(n_types > 0 && noise.rows() == mean.rows() && noise.cols() == n_types &&
              cells.size() == n_types && molecules.size() == n_types,
          "the types do not match");
  Indices groups = Indices::LinSpaced(n_types, 0, n_types - 1);
  Matrix distances = Matrix::Constant(n_types, n_types, kFar);  // above the diagonal only
  const auto measure = [&](Index a, Index b) {
    if (a == b || groups[b] != b) return;
    const double squared = squared_distance(mean.col(a).data(), mean.col(b).data(),
                                            noise.col(a).data(), noise.col(b).data(), mean.rows());
    const double doubt = 1 + thin_cells / cells[a] + thin_cells / cells[b];
    distances(std::min(a, b), std::max(a, b)) = std::sqrt(std::max(1e-4, squared) / doubt);
  };
  workers.for_each(n_types, [&](Index a, int) {
    for (Index b = a + 1; b < n_types; ++b) measure(a, b);
  });

  std::vector<Indices> cuts;
  Index n_groups = n_types, kept = 0, joined = 0;
  for (const double height : heights) {
    for (; n_groups > 2 && distances.minCoeff(&kept, &joined) < height; --n_groups) {
      const double share = molecules[kept] / (molecules[kept] + molecules[joined]);
      mean.col(kept) = share * mean.col(kept) + (1 - share) * mean.col(joined);
      noise.col(kept) =
          std::pow(share, 2) * noise.col(kept) + std::pow(1 - share, 2) * noise.col(joined);
      cells[kept] += cells[joined];
      molecules[kept] += molecules[joined];
      groups = (groups.array() == joined).select(kept, groups);
      distances.row(joined).setConstant(kFar);
      distances.col(joined).setConstant(kFar);
      for (Index other = 0; other < n_types; ++other) measure(kept, other);
    }
    cuts.push_back(groups);
  }
  return cuts;
}

}  // namespace celltally::joint
