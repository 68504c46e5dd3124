// Spots are fitted sixteen at a time, one in each lane of the processor's vectors.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "core/parallel.hpp"

namespace celltally::spatial {

constexpr Index kLanes = 16;

// One quantity for each spot of a tile. Single precision is ample for counts, and twice as fast.
struct alignas(64) Lanes {
  float at[kLanes];
};

// A table of floats with any strides.
struct Strided {
  const float* data;
  Index row_stride, column_stride;
};

// out[r] += sum over d of left(r, d) * right[d], for a depth of at least 1
void add_product(const Strided& left, Index rows, Index depth, const Lanes* right, Lanes* out);

using Indices32 = Eigen::Matrix<std::int32_t, Eigen::Dynamic, 1>;

// Rows of a CSR matrix.
struct SparseRows {
  const Indices& offsets;
  Eigen::Ref<const Indices32> columns;
  Eigen::Ref<const Eigen::VectorXf> values;
};

// A block of spots on the genes of the model, dense, tile by tile.
class SpotTiles {
 public:
  // `gene_of_column` is -1 for a column that the model does not use. Repeats are summed.
  SpotTiles(const SparseRows& counts, const Indices& gene_of_column, Index genes,
            const Workers& workers);

  Index spots() const { return totals_.size(); }
  Index genes() const { return genes_; }
  Index tiles() const { return (spots() + kLanes - 1) / kLanes; }
  Index spots_in(Index tile) const { return std::min(kLanes, spots() - tile * kLanes); }
  const Lanes* counts(Index tile) const { return counts_.get() + tile * genes_; }
  const Vector& totals() const { return totals_; }
  Vector gene_totals() const;

  // A tile's rows of a table of spots by types, type by type. Lanes without a spot hold `filler`.
  void load(const RowMatrixView& table, Index tile, float filler, Lanes* out) const;

 private:
  Index genes_;
  std::unique_ptr<Lanes[]> counts_;
  Vector totals_;
};

}  // namespace celltally::spatial
