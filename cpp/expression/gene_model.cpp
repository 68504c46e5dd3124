#include "gene_model.hpp"

#include <algorithm>
#include <cmath>

#include "core/kernels.hpp"

namespace celltally::expression {
namespace {

constexpr Index kBlock = 64;                // genes in one task
constexpr double kEffectPrecision = 1e-2;   // keeps an effect finite where values are missing
constexpr double kLargestStep = 1;          // in a log level
constexpr double kConvergedDecrease = 0.1;  // of the sum of squares, whose noise is 1 a sample

// Gauss-Jordan elimination in place, which at these sizes is several times as fast as Eigen's LLT.
// Returns the logarithm of the determinant.
CELLTALLY_VECTORIZED double invert(double* matrix, Index size) {
  double log_determinant = 0;
  for (Index k = 0; k < size; ++k) {
    double* pivots = matrix + k * size;
    const double scale = 1 / pivots[k];
    log_determinant -= std::log(scale);
    for (Index j = 0; j < size; ++j) {
      if (j == k) continue;
      double* column = matrix + j * size;
      const double factor = scale * column[k];
#pragma omp simd
      for (Index i = 0; i < size; ++i) column[i] -= factor * pivots[i];
      column[k] = -factor;
    }
    for (Index i = 0; i < size; ++i) pivots[i] *= scale;
    pivots[k] = scale;
  }
  return log_determinant;
}

// Writes one type's shares of the samples' RNA, and adds their squares to `squares`.
CELLTALLY_VECTORIZED void set_shares(const double* amounts, double mean, const double* per_total,
                                     Index size, double* shares, double* squares) {
#pragma omp simd
  for (Index i = 0; i < size; ++i) {
    shares[i] = mean * amounts[i] * per_total[i];
    squares[i] += shares[i] * shares[i];
  }
}

bool has_shape(const RowMatrix& matrix, Index rows, Index columns) {
  return matrix.rows() == rows && matrix.cols() == columns;
}

}  // namespace

void GeneModel::check() const {
  require(samples() > 0 && types() > 0, "the model needs samples and types");
  require(known_types >= 0 && known_types <= types(), "there are more known types than types");
  require(log_counts.cols() == samples() && design.rows() == samples() &&
              sample_weights.size() == samples(),
          "the counts, amounts, design and weights must have the same samples");
  require(has_shape(levels, genes(), types()) && has_shape(prior_levels, genes(), types()) &&
              has_shape(sampling_variance, genes(), types()),
          "the levels and their priors must be genes by types");
  require(has_shape(effects, genes(), terms()), "the effects must be genes by terms");
  require(variance.size() == genes() && prior_variance.size() == genes(),
          "there must be one variance for each gene");
  require(has_shape(prior_covariance, types(), types()), "the covariance must be types by types");
}

Matrix GeneModel::prior_precision(Index gene) const {
  Matrix covariance = prior_covariance;
  covariance.diagonal() += sampling_variance.row(gene);
  return Inverse(covariance).matrix;
}

Inverse::Inverse(const MatrixView& positive_definite)
    : matrix(positive_definite), log_determinant(invert(matrix.data(), matrix.rows())) {}

Linearization::Linearization(const GeneModel& model, Index more_columns)
    : columns(model.samples(), model.types() + more_columns),
      residuals(model.samples()),
      weights(model.samples()) {}

void Linearization::set(const GeneModel& model, Index gene, const VectorView& levels,
                        const VectorView& effects) {
  const Vector means = levels.array().exp();
  Vector total(model.samples()), log_mean(model.samples());
  combine(model.amounts, means, total.data());
  combine(model.design, effects, log_mean.data());
  // Single precision is ample for these two, and several times as fast.
  Eigen::ArrayXf single = total.cast<float>();
  single = single.log();
  log_mean += single.matrix().cast<double>();
  single = -log_mean.cast<float>();
  single = single.exp();
  total = total.cwiseInverse();

  weights.setZero();
  for (Index k = 0; k < model.types(); ++k) {
    set_shares(model.amounts.col(k).data(), means[k], total.data(), model.samples(),
               columns.col(k).data(), weights.data());
  }
  const auto mixed = model.correlation + (1 - model.correlation) * weights.array();
  weights = model.sample_weights.array() / (model.dispersion * mixed + single.cast<double>());
  residuals = model.log_counts.row(gene).transpose() - log_mean;
  observed = model.samples();
  for (Index i = 0; i < model.samples(); ++i) {
    if (std::isnan(model.log_counts(gene, i))) {
      residuals[i] = weights[i] = 0;
      --observed;
    }
  }
}

void for_each_gene(const GeneModel& model, Index more_columns, const Workers& workers,
                   const std::function<void(Index, Linearization&)>& task) {
  workers.for_each((model.genes() + kBlock - 1) / kBlock, [&](Index block, int) {
    Linearization linear(model, more_columns);
    const Index first = block * kBlock, end = std::min(first + kBlock, model.genes());
    for (Index gene = first; gene < end; ++gene) task(gene, linear);
    workers.advance(end - first);
  });
}

GeneEstimates fit_type_levels(const GeneModel& model, int steps, bool for_cohort,
                              const Workers& workers) {
  model.check();
  require(steps >= 1, "a fit takes at least one step");
  const Index genes = model.genes(), types = model.types(), terms = model.terms();
  GeneEstimates fits;
  fits.effects.resize(genes, terms);
  for (auto* table : {&fits.levels, &fits.shares, &fits.level_variance, &fits.data_share}) {
    table->resize(genes, types);
  }
  for (auto* values : {&fits.variance, &fits.own_variance, &fits.df, &fits.precision}) {
    values->resize(genes);
  }
  if (for_cohort) {
    fits.residuals.resize(genes, model.samples());
    fits.weights.resize(genes, model.samples());
    fits.gradient.resize(genes, types);
    fits.information.resize(genes, types * types);
  }

  for_each_gene(model, terms, workers, [&](Index gene, Linearization& linear) {
    linear.columns.rightCols(terms) = model.design;
    Matrix prior = kEffectPrecision * Matrix::Identity(types + terms, types + terms), covariance;
    prior.topLeftCorner(types, types) = model.prior_precision(gene);
    Vector estimate(types + terms), centre = Vector::Zero(types + terms), moved(model.samples());
    estimate.head(types) = model.levels.row(gene);
    estimate.tail(terms) = model.effects.row(gene);
    centre.head(types) = model.prior_levels.row(gene);
    double variance = model.variance[gene];

    for (int turn = 0; turn < steps; ++turn) {
      linear.set(model, gene, estimate.head(types), estimate.tail(terms));
      NormalEquations data(types + terms);
      data.add(linear.columns, linear.weights.data(), linear.residuals.data());
      covariance = Inverse(data.gram / variance + prior).matrix;
      const Vector gradient = data.moment / variance - prior * (estimate - centre);
      Vector step = covariance * gradient;
      const bool converged = step.dot(gradient) < kConvergedDecrease;
      // The variance is that which the whole step would leave, so a poor start does not inflate it.
      combine(linear.columns, step, moved.data());
      linear.residuals -= moved;
      estimate += step / std::max(1.0, step.head(types).cwiseAbs().maxCoeff() / kLargestStep);

      const double squares = linear.weights.dot(linear.residuals.cwiseAbs2());
      const double df = linear.observed - covariance.cwiseProduct(data.gram).sum() / variance;
      fits.df[gene] = std::max(df, 1.0);
      fits.own_variance[gene] = squares / fits.df[gene];
      variance = (squares + model.prior_df * model.prior_variance[gene]) /
                 (fits.df[gene] + model.prior_df);
      if (converged) break;
    }

    const auto precision = prior.topLeftCorner(types, types);
    const Matrix from_prior = covariance.topLeftCorner(types, types).lazyProduct(precision);
    fits.levels.row(gene) = estimate.head(types);
    fits.effects.row(gene) = estimate.tail(terms);
    fits.variance[gene] = variance;
    fits.shares.row(gene) = linear.columns.leftCols(types).colwise().mean();
    fits.level_variance.row(gene) = covariance.diagonal().head(types);
    fits.data_share.row(gene) = (1 - from_prior.diagonal().array()).max(0.0).min(1.0);
    fits.precision[gene] = linear.weights.mean() / variance;
    if (!for_cohort) return;
    fits.residuals.row(gene) = (linear.weights.array() > 0).select(linear.residuals, 0);
    fits.weights.row(gene) = linear.weights / variance;
    fits.gradient.row(gene) = precision * (estimate - centre).head(types);
    Eigen::Map<Matrix>(fits.information.row(gene).data(), types, types) =
        precision - precision.lazyProduct(from_prior);
  });
  return fits;
}

}  // namespace celltally::expression
