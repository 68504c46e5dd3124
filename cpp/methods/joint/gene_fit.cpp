#include "gene_fit.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "vector_math.hpp"

namespace celltally::joint {
namespace {

constexpr int kShifted = 3;  // only the types that give most of a gene's RNA can be corrected
constexpr int kSteps = 3;
constexpr double kPriorSamples = 4;  // what the prior of the noise is worth
constexpr double kLongestStep = 2;
constexpr Index kGenesPerTask = 64;

// The bias first, then the shifts of the leading types.
using Effects = Eigen::Matrix<double, kShifted + 1, 1>;
using Curvature = Eigen::Matrix<double, kShifted + 1, kShifted + 1>;
// Per sample: the RNA from all other types, then from each leading type.
using Sources = Eigen::Matrix<double, Eigen::Dynamic, kShifted + 1>;

struct Sums {
  Curvature curvature;
  Effects gradient;
  double squares;
};

// The Gauss-Newton sums over the samples, with each source multiplied by its factor.
CELLTALLY_VECTORIZED void sum_samples(const double* sources, const double* factors,
                                      const double* bulk, const double* present,
                                      const double* floors, Index size, Sums& sums) {
  double bb = 0, bx = 0, by = 0, bz = 0, xx = 0, xy = 0, xz = 0, yy = 0, yz = 0, zz = 0;
  double br = 0, xr = 0, yr = 0, zr = 0, rr = 0;
#pragma omp simd reduction(+ : bb, bx, by, bz, xx, xy, xz, yy, yz, zz, br, xr, yr, zr, rr)
  for (Index i = 0; i < size; ++i) {
    double x = factors[1] * sources[size + i], y = factors[2] * sources[2 * size + i];
    double z = factors[3] * sources[3 * size + i], b = factors[0] * sources[i] + x + y + z;
    const double inverse = 1 / (b + floors[i]), scale = present[i] * inverse;
    const double r = present[i] * vector_log((bulk[i] + floors[i]) * inverse);
    b *= scale, x *= scale, y *= scale, z *= scale;
    bb += b * b, bx += b * x, by += b * y, bz += b * z, xx += x * x;
    xy += x * y, xz += x * z, yy += y * y, yz += y * z, zz += z * z;
    br += b * r, xr += x * r, yr += y * r, zr += z * r, rr += r * r;
  }
  sums.curvature << bb, bx, by, bz, bx, xx, xy, xz, by, xy, yy, yz, bz, xz, yz, zz;
  sums.gradient << br, xr, yr, zr;
  sums.squares = rr;
}

Effects factors_of(const Effects& effects) {
  Effects logs = effects.array() + effects[0];
  logs[0] = effects[0];
  return logs.array().exp();
}

// The posterior mode of one gene's effects, and its noise.
std::pair<Effects, double> regress(const Sources& sources, const Vector& bulk,
                                   const Vector& present, const Vector& floors,
                                   const GenePriors& priors) {
  Effects precision = Effects::Constant(1 / (priors.shift * priors.shift));
  precision[0] = 1 / (priors.bias * priors.bias);
  const double prior_squares = kPriorSamples * priors.noise * priors.noise;
  Effects effects = Effects::Zero();
  double noise = priors.noise * priors.noise;
  for (int count = 0; count < kSteps; ++count) {
    Sums sums;
    sum_samples(sources.data(), factors_of(effects).data(), bulk.data(), present.data(),
                floors.data(), bulk.size(), sums);
    const Curvature inverse =
        (sums.curvature + Curvature(noise * precision.asDiagonal())).inverse();
    const Effects step = inverse * (sums.gradient - noise * precision.cwiseProduct(effects));
    const double left = sums.squares - step.dot(2 * sums.gradient - sums.curvature * step);
    const double fitted_freedom = inverse.cwiseProduct(sums.curvature).sum();
    noise =
        (std::max(left, 0.0) + prior_squares) / (present.sum() - fitted_freedom + kPriorSamples);
    effects += step * std::min(1.0, kLongestStep / step.lpNorm<Eigen::Infinity>());
  }
  return {effects, noise};
}

}  // namespace

GeneFits fit_genes(const MatrixView& profiles, double floor_share, const Samples& samples,
                   const MatrixView& amounts, const GenePriors& priors, const Workers& workers) {
  const Index n_genes = profiles.rows(), n_types = profiles.cols(), n_samples = amounts.rows();
  require(n_types > 0 && n_samples > 0 && amounts.cols() == n_types, "the types do not match");
  require(samples.values.rows() == n_samples && samples.limits.size() == n_samples &&
              samples.values.cols() == n_genes,
          "the bulk must be samples by genes");
  require(profiles.allFinite() && amounts.allFinite(), "profiles and amounts must be finite");

  const Vector totals = amounts.rowwise().sum();
  require((totals.array() > 0).all(), "every sample must hold some RNA");
  const Vector floors = (floor_share * totals).cwiseMax(samples.limits);
  const Vector usual = amounts.transpose() * totals.cwiseInverse();
  const Index n_shifted = std::min<Index>(kShifted, n_types);
  GeneFits fits{profiles, Vector(n_genes), Vector(n_genes)};
  workers.for_each((n_genes + kGenesPerTask - 1) / kGenesPerTask, [&](Index task, int) {
    Sources sources = Sources::Zero(n_samples, kShifted + 1);
    Vector profile, given, bulk, present;
    std::vector<Index> order(n_types);
    const Index end = std::min(n_genes, (task + 1) * kGenesPerTask);
    for (Index gene = task * kGenesPerTask; gene < end; ++gene) {
      profile = profiles.row(gene);
      given = profile.cwiseProduct(usual);
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + n_shifted, order.end(),
                        [&](Index a, Index b) { return given[a] > given[b]; });
      for (Index rank = 0; rank < n_shifted; ++rank) {
        sources.col(rank + 1) = amounts.col(order[rank]) * profile[order[rank]];
        profile[order[rank]] = 0;
      }
      sources.col(0).noalias() = amounts * profile;
      bulk = samples.values.col(gene);
      present = (bulk.array() >= 0).cast<double>();
      bulk = (bulk.array() >= 0).select(bulk, 0.0);

      const auto [effects, noise] = regress(sources, bulk, present, floors, priors);
      fits.profiles.row(gene) *= std::exp(effects[0]);
      for (Index rank = 0; rank < n_shifted; ++rank) {
        fits.profiles(gene, order[rank]) *= std::exp(effects[rank + 1]);
      }
      fits.bias[gene] = effects[0];
      fits.noise[gene] = noise;
    }
  });
  return fits;
}

}  // namespace celltally::joint
