#include "signature.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <unsupported/Eigen/SpecialFunctions>

namespace celltally {
namespace {

struct Population {
  double cells, mean, variance;
};

Population population(const PooledTypes& pooled, Index type, Index gene) {
  return {pooled.cells(type, gene), pooled.mean(type, gene), pooled.variance(type, gene)};
}

Population all_but(const PooledTypes& pooled, Index type, Index gene) {
  double cells = 0, sum = 0, squares = 0;
  for (Index other = 0; other < pooled.mean.rows(); ++other) {
    if (other == type) continue;
    const Population part = population(pooled, other, gene);
    cells += part.cells;
    sum += part.cells * part.mean;
    squares += part.cells * (part.variance + part.mean * part.mean);
  }
  const double mean = sum / cells;
  return {cells, mean, std::max(squares / cells - mean * mean, 0.0)};
}

double welch_p(const Population& a, const Population& b) {
  const double error_a = a.variance / (a.cells - 1), error_b = b.variance / (b.cells - 1);
  const double error = error_a + error_b;
  const double t_squared = (a.mean - b.mean) * (a.mean - b.mean) / error;
  const double freedom =
      error * error / (error_a * error_a / (a.cells - 1) + error_b * error_b / (b.cells - 1));
  if (!std::isfinite(freedom + t_squared)) return 1;
  return Eigen::numext::betainc(freedom / 2, 0.5, freedom / (freedom + t_squared));
}

bool exceeds(const Population& a, const Population& b, const SignatureOptions& options) {
  return a.mean >= options.min_fold * b.mean;
}

// A single cell or profile admits no test, so the fold change alone decides.
bool differs(const Population& a, const Population& b, const SignatureOptions& options) {
  return a.cells < 2 || b.cells < 2 || welch_p(a, b) <= options.max_p;
}

// Counting stops once the level passes `max_level`.
Index level_of(const PooledTypes& pooled, Index type, Index gene, Index max_level,
               const SignatureOptions& options) {
  const Population own = population(pooled, type, gene);
  if (options.against_rest) {
    const Population rest = all_but(pooled, type, gene);
    return exceeds(own, rest, options) && differs(own, rest, options) ? 0 : max_level + 1;
  }
  // Fold changes first: they settle most genes without a p-value.
  Index level = 0;
  for (Index other = 0; other < pooled.mean.rows() && level <= max_level; ++other) {
    level += other != type && !exceeds(own, population(pooled, other, gene), options);
  }
  for (Index other = 0; other < pooled.mean.rows() && level <= max_level; ++other) {
    const Population rival = population(pooled, other, gene);
    level += other != type && exceeds(own, rival, options) && !differs(own, rival, options);
  }
  return level;
}

}  // namespace

std::vector<std::vector<SignatureGene>> select_signature(const PooledTypes& pooled,
                                                         const Flags& eligible,
                                                         const SignatureOptions& options,
                                                         const Workers& workers) {
  const Index n_types = pooled.mean.rows();
  require(n_types >= 2, "a signature needs two or more types");
  require(eligible.size() == pooled.mean.cols(), "each gene needs a flag");
  require(options.genes_per_type >= 1 && options.max_level >= 0, "a count is out of range");
  const Index max_level = std::min(options.max_level, n_types - 2);

  std::vector<std::vector<SignatureGene>> chosen(n_types);
  workers.for_each(n_types, [&](Index type, int) {
    std::vector<std::tuple<Index, float, double, Index>> ranking;
    for (Index gene = 0; gene < eligible.size(); ++gene) {
      const Population own = population(pooled, type, gene);
      if (!eligible[gene] || !(own.mean > 0) || !std::isfinite(own.variance)) continue;
      const Index level = level_of(pooled, type, gene, max_level, options);
      if (level > max_level) continue;
      // Sparse counts tie often. Single precision keeps rounding from breaking the ties, and
      // expression elsewhere breaks them whatever the order of the genes.
      const auto variation = static_cast<float>(std::min(std::sqrt(own.variance) / own.mean, 1e30));
      const double leak = pooled.mean.col(gene).sum() / own.mean;
      if (std::isfinite(leak)) ranking.emplace_back(level, variation, leak, gene);
    }
    std::sort(ranking.begin(), ranking.end());
    ranking.resize(std::min<std::size_t>(ranking.size(), options.genes_per_type));
    for (const auto& [level, variation, leak, gene] : ranking)
      chosen[type].push_back({gene, level});
  });
  return chosen;
}

}  // namespace celltally
