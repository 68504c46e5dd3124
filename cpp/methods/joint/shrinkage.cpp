#include "shrinkage.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "solvers/least_squares.hpp"
#include "vector_math.hpp"

namespace celltally::joint {
namespace {

constexpr double kAmpleCount = 40;  // a value that rests on more molecules stands as it is
constexpr double kFaintShare = 1e-5;
constexpr int kFolds = 56;

// The prior of a value's log fold over its prediction: Student's t, 2 degrees of freedom.
struct FoldGrid {
  std::array<double, kFolds> log_fold, fold, log_prior;

  FoldGrid() {
    for (int i = 0; i < kFolds; ++i) {
      log_fold[i] = -8 + i / 3.0;
      fold[i] = std::exp(log_fold[i]);
      log_prior[i] = -1.5 * std::log1p(2 * log_fold[i] * log_fold[i]);
    }
  }
};

// Given a Poisson count, and the count that the prediction expects.
CELLTALLY_VECTORIZED double posterior_log_fold(const FoldGrid& grid, double count,
                                               double expected) {
  const double likeliest = std::clamp(count / expected, grid.fold.front(), grid.fold.back());
  const double peak = count * vector_log(likeliest) - expected * likeliest;
  double mass = 0, moment = 0;
#pragma omp simd reduction(+ : mass, moment)
  for (int i = 0; i < kFolds; ++i) {
    const double log_likelihood = count * grid.log_fold[i] - expected * grid.fold[i] - peak;
    const double density = vector_exp(log_likelihood + grid.log_prior[i]);
    mass += density;
    moment += density * grid.log_fold[i];
  }
  return moment / mass;
}

// The best blend of the other types, with a tenth of their plain average.
Vector predict_from_others(const Matrix& mean, const Matrix& gram, Index type) {
  const Index n_types = mean.cols();
  NormalEquations equations(n_types);
  equations.gram = gram;
  equations.moment = gram.col(type);
  equations.gram.row(type).setZero();
  equations.gram.col(type).setZero();
  Vector blend = 0.9 * solve_nonnegative(equations).array() + 0.1 / (n_types - 1);
  blend[type] = 0;
  return mean * blend;
}

}  // namespace

Matrix shrunken_means(const Profiles& profiles, const Workers& workers) {
  const Index n_genes = profiles.mean.rows(), n_types = profiles.mean.cols();
  require(n_types >= 2, "there must be two types or more");
  const Matrix molecules = profiles.cells * profiles.depth.asDiagonal();
  const Matrix mean = profiles.mean.array() + kPseudocount / molecules.array();
  const Eigen::ArrayXd level = mean.rowwise().mean(), highest = mean.rowwise().maxCoeff();

  const Vector weights =
      (level > kFaintShare).select((level * (level + 1 / molecules.mean())).inverse(), 0.0);
  NormalEquations likeness(n_types);
  likeness.add(mean, weights.data(), level.data());

  static const FoldGrid grid;
  Matrix shrunken = mean;
  workers.for_each(n_types, [&](Index type, int) {
    const Vector predicted = predict_from_others(mean, likeness.gram, type);
    for (Index gene = 0; gene < n_genes; ++gene) {
      const double dispersion =
          profiles.cell_variance(gene, type) * profiles.depth[type] / mean(gene, type);
      const double exposure = molecules(gene, type) / std::max(dispersion, 1.0);
      const double count = profiles.mean(gene, type) * exposure;
      if (count > kAmpleCount || highest[gene] < kFaintShare) continue;
      const double log_fold = posterior_log_fold(grid, count, predicted[gene] * exposure);
      shrunken(gene, type) = predicted[gene] * std::exp(log_fold);
    }
  });
  return shrunken;
}

}  // namespace celltally::joint
