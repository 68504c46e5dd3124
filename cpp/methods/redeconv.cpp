#include "redeconv.hpp"

#include <cmath>
#include <limits>

#include "solvers/lbfgsb.hpp"
#include "solvers/least_squares.hpp"

namespace celltally {
namespace {

struct Sample {
  Vector present;  // 1, or 0 where the value is missing
  Vector values;
};

Vector reweighted(const MatrixView& mean, const MatrixView& variance, const Sample& sample) {
  constexpr int kRounds = 6;
  Vector weights = sample.present, spread(mean.rows()), amounts;
  for (int round = 0; round < kRounds; ++round) {
    if (round > 0) {
      combine(variance, amounts.cwiseAbs(), spread.data());
      weights = sample.present.array() / (spread.array().sqrt() + 1e-8).square();
    }
    NormalEquations equations(mean.cols());
    equations.add(mean, weights.data(), sample.values.data());
    amounts = solve_unconstrained(equations);
  }
  return amounts.cwiseMax(0.0);
}

LbfgsbResult most_likely(const MatrixView& mean, const MatrixView& variance, const Sample& sample,
                         const Vector& start) {
  // Without a floor the likelihood is unbounded wherever a gene's count and variance reach zero.
  const Eigen::ArrayXd floor = 1e-8 * variance.rowwise().mean().array() + 1e-30;
  const double n_genes = sample.present.sum();
  Eigen::ArrayXd fitted(mean.rows()), spread(mean.rows());
  // Twice the negative log likelihood per gene, with c at its best value.
  const auto objective = [&](const Vector& amounts, Vector& gradient) {
    combine(mean, amounts, fitted.data());
    combine(variance, amounts, spread.data());
    spread += floor;
    const Eigen::ArrayXd residual = sample.values.array() - fitted;
    const Eigen::ArrayXd precision = sample.present.array() / spread;
    const Eigen::ArrayXd pull = residual * precision;
    const double c = (residual * pull).sum() / n_genes + 1e-20;
    gradient = (variance.transpose() * (precision - pull.square() / c).matrix() -
                mean.transpose() * (2 / c * pull).matrix()) /
               n_genes;
    return (sample.present.array() * spread.log()).sum() / n_genes + std::log(c);
  };
  const Index n = start.size();
  LbfgsbOptions options;
  options.gradient_tolerance = 1e-6;
  // A type that starts at zero starts on a cliff of the objective.
  return minimize_lbfgsb(objective, start.cwiseMax(1e-3 * start.mean()), Vector::Zero(n),
                         Vector::Constant(n, std::numeric_limits<double>::infinity()), options);
}

}  // namespace

RedeconvFit fit_redeconv(const MatrixView& mean, const MatrixView& variance,
                         const RowMatrixView& bulk, bool maximize_likelihood,
                         const Workers& workers) {
  require(mean.size() > 0 && variance.rows() == mean.rows() && variance.cols() == mean.cols() &&
              bulk.cols() == mean.rows(),
          "the signature and the bulk differ in shape");
  const double one_cell = mean.sum() / mean.cols();
  RedeconvFit fit{RowMatrix::Zero(bulk.rows(), mean.cols()), Flags::Constant(bulk.rows(), true)};
  workers.for_each(bulk.rows(), [&](Index row, int) {
    const auto values = bulk.row(row).transpose().array();
    Sample sample{values.isFinite().cast<double>(), values.isFinite().select(values, 0.0)};
    workers.advance();
    if (!(sample.values.sum() > 0)) return;
    // On the scale of one cell the amounts are near one, whatever the bulk's unit.
    sample.values *= one_cell / sample.values.sum();
    Vector amounts = reweighted(mean, variance, sample);
    if (maximize_likelihood) {
      const LbfgsbResult best = most_likely(mean, variance, sample, amounts);
      amounts = best.x;
      fit.converged[row] = best.converged;
    }
    fit.amounts.row(row) = amounts;
  });
  return fit;
}

}  // namespace celltally
