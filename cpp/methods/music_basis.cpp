#include "music_basis.hpp"

#include <algorithm>
#include <cmath>

namespace celltally {
namespace {

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// A type seen in one donor gets, gene by gene, the other types' median coefficient of variation.
Matrix borrowed_variance(const Matrix& mean, const Matrix& variance, const Matrix& donors) {
  Matrix borrowed = Matrix::Zero(mean.rows(), mean.cols());
  if (!(donors.array() < 2).any()) return borrowed;
  Vector variation = Vector::Constant(mean.rows(), -1);
  std::vector<double> of_all_genes;
  for (Index gene = 0; gene < mean.rows(); ++gene) {
    std::vector<double> known;
    for (Index type = 0; type < mean.cols(); ++type) {
      const double value = std::sqrt(variance(gene, type)) / mean(gene, type);
      if (donors(gene, type) >= 2 && std::isfinite(value)) known.push_back(value);
    }
    if (known.empty()) continue;
    variation[gene] = median(std::move(known));
    of_all_genes.push_back(variation[gene]);
  }
  if (of_all_genes.empty()) return borrowed;
  variation = (variation.array() < 0).select(median(std::move(of_all_genes)), variation);
  return (donors.array() < 2).select((variation.asDiagonal() * mean).cwiseAbs2(), 0.0);
}

}  // namespace

MusicBasis build_music_basis(const Moments& moments, const Indices& genes, const Vector& sizes,
                             bool covariance, const Workers& workers) {
  require(genes.size() > 0 && all_within(genes, 0, moments.n_genes()), "a gene is out of range");
  require(sizes.size() == 0 || sizes.size() == moments.n_types, "each type needs a size");
  const Index n_genes = genes.size();
  Matrix mean = Matrix::Zero(n_genes, moments.n_types), variance = mean, donors = mean;
  const auto share = [&](Index group, Index row) {
    return moments.sums(group, genes[row]) / moments.totals[group];
  };
  const auto deviation = [&](Index group, Index row) {
    const Index type = moments.types[group];
    if (!moments.has(group, genes[row]) || donors(row, type) < 2) return 0.0;
    return (share(group, row) - mean(row, type)) / std::sqrt(donors(row, type) - 1);
  };

  MusicBasis basis;
  basis.sizes = Vector::Zero(moments.n_types);
  workers.for_each(moments.n_types, [&](Index type, int) {
    const std::vector<Index> groups = moments.groups_of(type);
    for (const Index group : groups) {
      basis.sizes[type] += moments.totals[group] / moments.cells[group] / groups.size();
      for (Index row = 0; row < n_genes; ++row) {
        if (!moments.has(group, genes[row])) continue;
        mean(row, type) += share(group, row);
        donors(row, type) += 1;
      }
    }
    mean.col(type).array() /= donors.col(type).array().max(1.0);
    for (const Index group : groups) {
      for (Index row = 0; row < n_genes; ++row) {
        variance(row, type) += std::pow(deviation(group, row), 2);
      }
    }
  });
  if (sizes.size() > 0) basis.sizes = sizes;
  basis.design = mean * basis.sizes.asDiagonal();
  basis.variance = borrowed_variance(mean, variance, donors);
  if (!covariance) {
    basis.variance += variance;
    return basis;
  }

  basis.deviations.resize(moments.n_samples);
  workers.for_each(moments.n_samples, [&](Index sample, int) {
    DonorDeviation& donor = basis.deviations[sample];
    donor.shares.resize(n_genes, (moments.samples.array() == sample).count());
    for (Index group = 0; group < moments.n_groups(); ++group) {
      if (moments.samples[group] != sample) continue;
      const auto column = static_cast<Index>(donor.types.size());
      for (Index row = 0; row < n_genes; ++row) donor.shares(row, column) = deviation(group, row);
      donor.types.push_back(moments.types[group]);
    }
  });
  return basis;
}

}  // namespace celltally
