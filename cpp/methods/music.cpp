#include "music.hpp"

#include <algorithm>
#include <limits>

#include "solvers/least_squares.hpp"

namespace celltally {
namespace {

constexpr Index kTile = 512;  // genes that are weighed and summed while they are in cache

// Each new weight uses the residual as scaled by the old one, as the original program does.
CELLTALLY_VECTORIZED void reweigh(const double* values, const double* fitted, const double* spread,
                                  double nu, Index size, double* weights) {
#pragma omp simd
  for (Index i = 0; i < size; ++i) {
    const double residual = values[i] - fitted[i];
    const double weight = 1 / (nu + weights[i] * residual * residual + spread[i]);
    weights[i] = values[i] > 0 ? weight : 0;
  }
}

// The variance between donors of the mixture with these amounts of RNA, for `size` genes.
void donor_variance(const MusicBasis& basis, const Vector& rna, Index first, Index size,
                    double* out) {
  combine(basis.variance.middleRows(first, size), rna.cwiseAbs2(), out);
  double shift[kTile];
  for (const DonorDeviation& donor : basis.deviations) {
    combine(donor.shares.middleRows(first, size), rna(donor.types), shift);
    for (Index i = 0; i < size; ++i) out[i] += shift[i] * shift[i];
  }
}

NormalEquations reweighted_equations(const MusicBasis& basis, const Vector& values,
                                     const Vector& amounts, double nu, double* weights) {
  const Vector rna = amounts.cwiseProduct(basis.sizes);
  NormalEquations equations(amounts.size());
  double fitted[kTile], spread[kTile];
  for (Index first = 0; first < values.size(); first += kTile) {
    const Index size = std::min(kTile, values.size() - first);
    const auto design = basis.design.middleRows(first, size);
    combine(design, amounts, fitted);
    donor_variance(basis, rna, first, size, spread);
    reweigh(&values[first], fitted, spread, nu, size, weights + first);
    equations.add(design, weights + first, &values[first]);
  }
  return equations;
}

// One row per parent, zero exactly when its types hold its share of the total.
Matrix share_constraints(const MusicOptions& options, Index sample) {
  if (options.parents.size() == 0) return {};
  Matrix constraints =
      -options.parent_shares.row(sample).transpose().replicate(1, options.parents.size());
  for (Index type = 0; type < options.parents.size(); ++type) {
    constraints(options.parents[type], type) += 1;
  }
  return constraints;
}

void describe_fit(const MusicBasis& basis, const Vector& values, const Vector& amounts,
                  const NormalEquations& equations, Index sample, MusicFit& fit) {
  const auto used = (values.array() > 0).cast<double>().eval();
  const double n_genes = used.sum();
  Eigen::ArrayXd residual(values.size());
  combine(basis.design, amounts, residual.data());
  residual = used * (values.array() - residual);
  const auto scatter = [&](const auto& x) {
    return x.square().sum() - x.sum() * x.sum() / n_genes;
  };
  const double noise = fit.weights.row(sample).dot(residual.square().matrix()) / n_genes;
  const double total = amounts.sum();
  fit.fractions.row(sample) = amounts / total;
  fit.variances.row(sample) = inverse_diagonal(equations) * (noise / (total * total));
  fit.r_squared[sample] = 1 - scatter(residual) / scatter(values.array());
}

void fit_sample(const MusicBasis& basis, const RowMatrixView& bulk, const MusicOptions& options,
                Index sample, MusicFit& fit) {
  const auto given = bulk.row(sample).transpose().array();
  Vector values = (given > 0).select(given, 0.0);
  fit.weights.row(sample) = (given > 0).cast<double>();
  const Matrix constraints = share_constraints(options, sample);
  if (!(values.sum() > 0) || !constraints.allFinite()) return;
  values *= 100 / values.sum();
  bool solved = true;  // of the last solve, which gives the answer
  const auto solve = [&](const NormalEquations& equations, const Vector& start) {
    solved = true;
    return constraints.size() > 0 ? solve_constrained(equations, constraints, &solved)
                                  : solve_nonnegative(equations, start, &solved);
  };

  double* weights = fit.weights.row(sample).data();
  NormalEquations equations(basis.design.cols());
  equations.add(basis.design, weights, values.data());
  Vector amounts = solve(equations, {});
  bool converged = options.max_rounds == 0;
  int round = 0;
  while (!converged && round < options.max_rounds && amounts.sum() > 0) {
    const Vector previous = amounts / amounts.sum();
    equations = reweighted_equations(basis, values, amounts, options.nu, weights);
    amounts = solve(equations, amounts);
    // Only two weighted fits are compared, so the first round never ends the loop.
    converged = ++round > 1 && (amounts / amounts.sum() - previous).lpNorm<1>() < options.tolerance;
  }
  fit.rounds[sample] = round;
  fit.converged[sample] = converged && solved;
  describe_fit(basis, values, amounts, equations, sample, fit);
}

}  // namespace

MusicFit fit_music(const MusicBasis& basis, const RowMatrixView& bulk, const MusicOptions& options,
                   const Workers& workers) {
  const Index n = bulk.rows(), n_types = basis.design.cols();
  require(bulk.cols() == basis.design.rows(), "the basis and the bulk differ in their genes");
  require(options.parents.size() == 0 ||
              (options.parents.size() == n_types && options.parent_shares.rows() == n &&
               all_within(options.parents, 0, options.parent_shares.cols())),
          "each type needs a parent, and each sample the parents' shares");
  constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
  MusicFit fit{RowMatrix::Constant(n, n_types, kMissing),
               RowMatrix::Constant(n, n_types, kMissing),
               RowMatrix(n, bulk.cols()),
               Vector::Constant(n, kMissing),
               Indices::Zero(n),
               Flags::Constant(n, false)};
  workers.for_each(n, [&](Index sample, int) {
    fit_sample(basis, bulk, options, sample, fit);
    workers.advance();
  });
  return fit;
}

}  // namespace celltally
