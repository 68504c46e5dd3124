// The moments of a reference, and their pooling over samples.
#pragma once

#include <vector>

#include "core/parallel.hpp"

namespace celltally {

// One row per occupied (sample, type) group. The matrices are borrowed from the caller.
struct Moments {
  Eigen::Map<const RowMatrix> sums, squares;  // groups by genes
  const bool* measured;                       // groups by genes; null if all are
  Vector cells;
  Vector totals;  // over the genes that every group measured
  Indices samples, types;
  Index n_samples, n_types;

  Index n_groups() const { return sums.rows(); }
  Index n_genes() const { return sums.cols(); }
  bool has(Index group, Index gene) const {
    return !measured || measured[group * n_genes() + gene];
  }
  std::vector<Index> groups_of(Index type) const;
  void check() const;
};

// Types by genes.
struct PooledTypes {
  RowMatrix cells, mean, variance;  // the variance in its population form
};

// Pools each type's cells after mapping every count u of a group to scale * u + offset.
PooledTypes pool_types(const Moments& moments, const VectorView& scale, const VectorView& offset,
                       const Workers& workers);

}  // namespace celltally
