#include "tiles.hpp"

#include <algorithm>

namespace celltally::spatial {
namespace {

// Six rows of sums fill twelve of the sixteen registers of AVX2.
constexpr Index kRows = 6;

// The rows from `first` to `end`, `rows` at a time.
template <Index rows>
CELLTALLY_WIDELY_VECTORIZED void add_rows(const Strided& left, Index first, Index end, Index depth,
                                          const Lanes* right, Lanes* out) {
  for (; first < end; first += rows) {
    const float* factors = left.data + first * left.row_stride;
    // Starting from the first term, and not from a copy, keeps the sums in registers throughout.
    float sums[rows][kLanes];
    for (Index r = 0; r < rows; ++r) {
      const float factor = factors[r * left.row_stride];
#pragma omp simd
      for (Index i = 0; i < kLanes; ++i) sums[r][i] = factor * right->at[i];
    }
    for (Index d = 1; d < depth; ++d) {
      for (Index r = 0; r < rows; ++r) {
        const float factor = factors[r * left.row_stride + d * left.column_stride];
#pragma omp simd
        for (Index i = 0; i < kLanes; ++i) sums[r][i] += factor * right[d].at[i];
      }
    }
    for (Index r = 0; r < rows; ++r) {
#pragma omp simd
      for (Index i = 0; i < kLanes; ++i) out[first + r].at[i] += sums[r][i];
    }
  }
}

auto as_array(const Lanes& lanes) { return Eigen::Array<float, kLanes, 1>::Map(lanes.at); }

}  // namespace

void add_product(const Strided& left, Index rows, Index depth, const Lanes* right, Lanes* out) {
  const Index whole = rows - rows % kRows, rest = rows - whole;
  add_rows<kRows>(left, 0, whole, depth, right, out);
  if (rest == 1) add_rows<1>(left, whole, rows, depth, right, out);
  if (rest == 2) add_rows<2>(left, whole, rows, depth, right, out);
  if (rest == 3) add_rows<3>(left, whole, rows, depth, right, out);
  if (rest == 4) add_rows<4>(left, whole, rows, depth, right, out);
  if (rest == 5) add_rows<5>(left, whole, rows, depth, right, out);
}

SpotTiles::SpotTiles(const SparseRows& counts, const Indices& gene_of_column, Index genes,
                     const Workers& workers)
    : genes_(genes) {
  const Indices& offsets = counts.offsets;
  require(offsets.size() > 0 && counts.columns.size() == counts.values.size() &&
              all_within(offsets, 0, counts.values.size() + 1),
          "the sparse offsets do not fit the values");
  require(genes > 0 && all_within(gene_of_column, -1, genes), "a gene is out of range");
  totals_ = Vector::Zero(offsets.size() - 1);
  counts_.reset(new Lanes[tiles() * genes]);  // each tile is cleared by the thread that fills it
  workers.for_each(tiles(), [&](Index tile, int) {
    Lanes* dense = counts_.get() + tile * genes;
    std::fill_n(dense, genes, Lanes{});
    float unused[kLanes] = {};
    for (Index lane = 0; lane < spots_in(tile); ++lane) {
      const Index spot = tile * kLanes + lane;
      for (Index entry = offsets[spot]; entry < offsets[spot + 1]; ++entry) {
        const Index column = counts.columns[entry];
        require(column >= 0 && column < gene_of_column.size(), "a sparse index is out of range");
        // A branch on unused columns could not be predicted, so they are summed into scratch space.
        const Index gene = gene_of_column[column];
        float* const places[] = {&unused[entry % kLanes],
                                 &dense[std::max<Index>(gene, 0)].at[lane]};
        *places[gene >= 0] += counts.values[entry];
      }
    }
    Eigen::Array<double, kLanes, 1> sums = Eigen::Array<double, kLanes, 1>::Zero();
    for (Index g = 0; g < genes; ++g) sums += as_array(dense[g]).cast<double>();
    totals_.segment(tile * kLanes, spots_in(tile)) = sums.head(spots_in(tile));
  });
}

Vector SpotTiles::gene_totals() const {
  Vector sums = Vector::Zero(genes_);
  for (Index tile = 0; tile < tiles(); ++tile) {
    for (Index g = 0; g < genes_; ++g) {
      sums[g] += as_array(counts(tile)[g]).sum();
    }
  }
  return sums;
}

void SpotTiles::load(const RowMatrixView& table, Index tile, float filler, Lanes* out) const {
  for (Index k = 0; k < table.cols(); ++k) {
    for (Index lane = 0; lane < kLanes; ++lane) {
      out[k].at[lane] =
          lane < spots_in(tile) ? static_cast<float>(table(tile * kLanes + lane, k)) : filler;
    }
  }
}

}  // namespace celltally::spatial
