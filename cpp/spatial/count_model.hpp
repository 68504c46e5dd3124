// A spot's count of a gene is negative binomial: its mean is amounts * profiles, and its variance
// is mean + dispersion * mean^2.
#pragma once

#include <algorithm>

#include "tiles.hpp"

namespace celltally::spatial {

// Genes whose intermediate values stay in the first-level cache together.
constexpr Index kChunk = 96;

class CountModel {
 public:
  // `profiles` is types by genes.
  CountModel(const SpotTiles& spots, const RowMatrixView& profiles, double dispersion) {
    require(profiles.rows() > 0 && profiles.cols() == spots.genes(),
            "the profiles and the spots differ in genes");
    profiles_ = profiles.cast<float>();
    dispersion_ = static_cast<float>(dispersion);
  }

  Index types() const { return profiles_.rows(); }
  Index genes() const { return profiles_.cols(); }
  float dispersion() const { return dispersion_; }
  const float* profile(Index type, Index first_gene) const { return &profiles_(type, first_gene); }

  // The means of `size` genes in the spots of a tile.
  void means(const Lanes* amounts, Index first_gene, Index size, Lanes* out) const {
    constexpr float kLeastMean = 1e-6f;  // keeps the weights finite
    for (Index g = 0; g < size; ++g) std::fill_n(out[g].at, kLanes, kLeastMean);
    add_product({profile(0, first_gene), 1, genes()}, size, types(), amounts, out);
  }

 private:
  Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> profiles_;
  float dispersion_;
};

}  // namespace celltally::spatial
