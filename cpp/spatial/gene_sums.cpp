#include "gene_sums.hpp"

namespace celltally::spatial {
namespace {

CELLTALLY_VECTORIZED void weigh(const Lanes* counts, const Lanes* means, float dispersion,
                                Index size, Lanes* ratios, Lanes* weights) {
  for (Index g = 0; g < size; ++g) {
#pragma omp simd
    for (Index i = 0; i < kLanes; ++i) {
      const float mean = means[g].at[i], inverse = 1 / (mean * (1 + dispersion * mean));
      ratios[g].at[i] = counts[g].at[i] * inverse;
      weights[g].at[i] = mean * inverse;
    }
  }
}

}  // namespace

GeneSums sum_by_gene(const SpotTiles& spots, const CountModel& model, const RowMatrixView& amounts,
                     const Workers& workers) {
  const Index types = model.types(), genes = model.genes();
  require(amounts.rows() == spots.spots() && amounts.cols() == types,
          "the amounts must be spots by types");
  // The means need the spots in the lanes. The sums over spots need the types there, in bands.
  const Index bands = (types + kLanes - 1) / kLanes, padded = spots.tiles() * kLanes;
  std::vector<Lanes> by_type(spots.tiles() * types), by_spot(bands * padded);
  for (Index tile = 0; tile < spots.tiles(); ++tile) {
    spots.load(amounts, tile, 0, &by_type[tile * types]);
  }
  for (Index spot = 0; spot < spots.spots(); ++spot) {
    for (Index k = 0; k < types; ++k) {
      by_spot[k / kLanes * padded + spot].at[k % kLanes] = static_cast<float>(amounts(spot, k));
    }
  }

  GeneSums sums{RowMatrix(types, genes), RowMatrix(types, genes)};
  workers.for_each((genes + kChunk - 1) / kChunk, [&](Index chunk, int) {
    const Index first = chunk * kChunk, size = std::min(kChunk, genes - first);
    std::vector<Lanes> ratio_sums(bands * size), weight_sums(bands * size);
    Lanes means[kChunk], ratios[kChunk], weights[kChunk];
    for (Index tile = 0; tile < spots.tiles(); ++tile) {
      model.means(&by_type[tile * types], first, size, means);
      weigh(spots.counts(tile) + first, means, model.dispersion(), size, ratios, weights);
      for (Index band = 0; band < bands; ++band) {
        const Lanes* right = &by_spot[band * padded + tile * kLanes];
        add_product({ratios->at, kLanes, 1}, size, kLanes, right, &ratio_sums[band * size]);
        add_product({weights->at, kLanes, 1}, size, kLanes, right, &weight_sums[band * size]);
      }
    }
    for (Index k = 0; k < types; ++k) {
      for (Index g = 0; g < size; ++g) {
        const Index place = k / kLanes * size + g;
        sums.counts(k, first + g) = ratio_sums[place].at[k % kLanes] * *model.profile(k, first + g);
        sums.exposure(k, first + g) = weight_sums[place].at[k % kLanes];
      }
    }
  });
  return sums;
}

}  // namespace celltally::spatial
