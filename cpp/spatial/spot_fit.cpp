#include "spot_fit.hpp"

#include <cmath>

namespace celltally::spatial {
namespace {

constexpr int kSweeps = 16;    // of coordinate ascent, on the quadratic of one Newton step
constexpr int kFullSteps = 8;  // a spot that needs more may be oscillating, and gets half steps
constexpr Index kPairs = 48;   // pairs of types whose products are held at a time

// Per gene, the slope and curvature of the log likelihood in the mean. The curvature is the
// average of the expected one and of that times count / mean: the expected one alone overshoots
// where a count is far above its mean.
CELLTALLY_VECTORIZED void differentiate(const Lanes* counts, const Lanes* means, float dispersion,
                                        Index size, Lanes* slopes, Lanes* curvatures) {
  for (Index g = 0; g < size; ++g) {
#pragma omp simd
    for (Index i = 0; i < kLanes; ++i) {
      const float count = counts[g].at[i], mean = means[g].at[i];
      const float weight = 1 / (mean * mean * (1 + dispersion * mean));
      slopes[g].at[i] = (count - mean) * mean * weight;
      curvatures[g].at[i] = 0.5f * (count + mean) * weight;
    }
  }
}

CELLTALLY_VECTORIZED void multiply(const float* left, const float* right, Index size, float* out) {
#pragma omp simd
  for (Index g = 0; g < size; ++g) out[g] = left[g] * right[g];
}

// The place of (j, k) in a lower triangle that is stored row by row.
inline Index pair_index(Index j, Index k) {
  return j > k ? j * (j + 1) / 2 + k : k * (k + 1) / 2 + j;
}

// Maximizes the quadratic plus prior * log(amount), which has a closed form in each amount.
CELLTALLY_VECTORIZED void ascend(const Lanes* information, const Lanes* prior, Index types,
                                 Lanes* gradient, Lanes* amounts) {
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (Index k = 0; k < types; ++k) {
      const Lanes& diagonal = information[pair_index(k, k)];
      Lanes change;
#pragma omp simd
      for (Index i = 0; i < kLanes; ++i) {
        const float inverse = 1 / diagonal.at[i], push = prior[k].at[i] * inverse;
        const float half = 0.5f * (amounts[k].at[i] + gradient[k].at[i] * inverse);
        const float sum = std::abs(half) + std::sqrt(half * half + push);
        const float best = half < 0 ? push / sum : sum;  // the positive root, without cancellation
        change.at[i] = best - amounts[k].at[i];
        amounts[k].at[i] = best;
      }
      for (Index j = 0; j < types; ++j) {
        const Lanes& coupling = information[pair_index(j, k)];
#pragma omp simd
        for (Index i = 0; i < kLanes; ++i) gradient[j].at[i] -= coupling.at[i] * change.at[i];
      }
    }
  }
}

Lanes sum_of(const std::vector<Lanes>& by_type) {
  Lanes sum{};
  for (const Lanes& one : by_type) {
    for (Index i = 0; i < kLanes; ++i) sum.at[i] += one.at[i];
  }
  return sum;
}

// One worker's fit of one tile after another.
class TileFit {
 public:
  TileFit(const SpotTiles& spots, const CountModel& model)
      : spots_(spots),
        model_(model),
        amounts_(model.types()),
        prior_(model.types()),
        gradient_(model.types()),
        information_(pair_index(model.types(), 0)) {}

  void run(Index tile, const RowMatrixView& prior, const RowMatrixView& start, Stopping stopping,
           SpotFits& fits) {
    spots_.load(prior, tile, 1, prior_.data());
    spots_.load(start, tile, 1, amounts_.data());
    const Index first = tile * kLanes, size = spots_.spots_in(tile);
    auto done = fits.converged.segment(first, size);
    done = spots_.totals().segment(first, size).array() == 0;
    for (int steps = 0; steps < stopping.max_steps && !done.all(); ++steps) {
      const Lanes changes = step(tile, steps < kFullSteps ? 1.0f : 0.5f);
      for (Index lane = 0; lane < size; ++lane) {
        if (done[lane]) continue;
        for (Index k = 0; k < model_.types(); ++k) {
          fits.amounts(first + lane, k) = amounts_[k].at[lane];
        }
        done[lane] = changes.at[lane] < stopping.tolerance;
      }
    }
  }

 private:
  // Goes `length` of a Newton step. Returns the largest change of a share in each spot.
  Lanes step(Index tile, float length) {
    before_ = amounts_;
    const Lanes total_before = sum_of(before_), strength = sum_of(prior_);
    // The prior is on shares, so it also holds -strength * log(total), taken here as linear.
    for (Lanes& slope : gradient_) {
      for (Index i = 0; i < kLanes; ++i) slope.at[i] = -strength.at[i] / total_before.at[i];
    }
    std::fill(information_.begin(), information_.end(), Lanes{});
    for (Index first = 0; first < model_.genes(); first += kChunk) {
      add_genes(spots_.counts(tile), first, std::min(kChunk, model_.genes() - first));
    }
    ascend(information_.data(), prior_.data(), model_.types(), gradient_.data(), amounts_.data());
    for (Index k = 0; k < model_.types(); ++k) {
      for (Index i = 0; i < kLanes; ++i) {
        amounts_[k].at[i] = length * amounts_[k].at[i] + (1 - length) * before_[k].at[i];
      }
    }

    const Lanes total = sum_of(amounts_);
    Lanes largest{};
    for (Index k = 0; k < model_.types(); ++k) {
      for (Index i = 0; i < kLanes; ++i) {
        const float change =
            amounts_[k].at[i] / total.at[i] - before_[k].at[i] / total_before.at[i];
        largest.at[i] = std::max(std::abs(change), largest.at[i]);
      }
    }
    return largest;
  }

  void add_genes(const Lanes* counts, Index first, Index size) {
    Lanes means[kChunk], slopes[kChunk], curvatures[kChunk];
    model_.means(amounts_.data(), first, size, means);
    differentiate(counts + first, means, model_.dispersion(), size, slopes, curvatures);
    add_product({model_.profile(0, first), model_.genes(), 1}, model_.types(), size, slopes,
                gradient_.data());

    alignas(64) float products[kPairs * kChunk];
    const Index pairs = static_cast<Index>(information_.size());
    for (Index pair = 0, j = 0, k = 0; pair < pairs; pair += kPairs) {
      const Index rows = std::min(kPairs, pairs - pair);
      for (Index row = 0; row < rows; ++row) {
        multiply(model_.profile(j, first), model_.profile(k, first), size, products + row * kChunk);
        if (++k > j) ++j, k = 0;
      }
      add_product({products, kChunk, 1}, rows, size, curvatures, &information_[pair]);
    }
  }

  const SpotTiles& spots_;
  const CountModel& model_;
  std::vector<Lanes> amounts_, before_, prior_, gradient_, information_;
};

}  // namespace

SpotFits fit_spots(const SpotTiles& spots, const CountModel& model, const RowMatrixView& prior,
                   const RowMatrixView& start, Stopping stopping, const Workers& workers) {
  for (const RowMatrixView* table : {&prior, &start}) {
    require(table->rows() == spots.spots() && table->cols() == model.types(),
            "the prior and the start must be spots by types");
  }
  SpotFits fits{RowMatrix::Zero(spots.spots(), model.types()), Flags(spots.spots())};
  std::vector<TileFit> scratch(workers.used_for(spots.tiles()), TileFit(spots, model));
  workers.for_each(spots.tiles(), [&](Index tile, int worker) {
    scratch[worker].run(tile, prior, start, stopping, fits);
    workers.advance(spots.spots_in(tile));
  });
  return fits;
}

}  // namespace celltally::spatial
