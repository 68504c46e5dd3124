#include "changes.hpp"

#include <Eigen/Eigenvalues>
#include <cmath>

#include "core/kernels.hpp"

namespace celltally::expression {
namespace {

using Array = Eigen::ArrayXd;
using Table = Eigen::ArrayXXd;

constexpr double kNegligible = 1e-5;     // a posterior probability
constexpr double kLeastLevel = 0.2;      // of the fitted level, where the expansion around it ends
constexpr double kFlatPrecision = 1e-2;  // of a covariate's effect

// The sum of squares, constant - 2 moment'v + v'gram v, as a function of coefficients v.
struct Quadratic {
  Matrix gram;
  Vector moment;
  double constant;

  // Integrates the coefficients of the last rows out, under independent priors of mean zero.
  void integrate_last(const VectorView& precisions) {
    const Index kept = gram.rows() - precisions.size();
    gram.diagonal().tail(precisions.size()) += precisions;
    for (Index last = gram.rows() - 1; last >= kept; --last) {
      const double* column = gram.col(last).data();
      const double scale = 1 / column[last];
      constant -= scale * moment[last] * moment[last];
      for (Index j = 0; j < last; ++j) {
        const double factor = scale * column[j];
        double* target = gram.col(j).data();
        moment[j] -= factor * moment[last];
#pragma omp simd
        for (Index i = 0; i <= j; ++i) target[i] -= factor * column[i];
      }
    }
    gram = Matrix(gram.topLeftCorner(kept, kept).selfadjointView<Eigen::Upper>());
    moment.conservativeResize(kept);
  }
};

// What is the same for all genes.
struct Grid {
  Array changes;  // the sizes upward, then downward
  Matrix growth;  // changes by samples: exp(change * trait)

  Grid(const GeneModel& model, const Hypotheses& hypotheses)
      : changes(2 * hypotheses.sizes.size()) {
    changes << hypotheses.sizes, -hypotheses.sizes;
    growth = (changes.matrix() * model.design.col(0).transpose()).array().exp();
  }
};

// One gene under every hypothesis. To first order around the fit, a type's RNA in a sample is
// multiplied by 1 + level + slope * trait, and a hypothesis ties each slope to its level.
class GeneEvidence {
 public:
  // Changes (up, then down) by (types, then spreads), up to a factor that `unchanged` shares.
  Table likelihood;
  double unchanged;

  GeneEvidence(const GeneModel& model, const Hypotheses& hypotheses, const Grid& grid, Index gene,
               Linearization& linear)
      : model_(model),
        hypotheses_(hypotheses),
        grid_(grid),
        gene_(gene),
        types_(model.types()),
        effect_(model.effects(gene, 0)),
        prior_(model.prior_precision(gene)),
        prior_mean_(model.prior_levels.row(gene) - model.levels.row(gene)) {
    reduce(linear);
    Table weight = Table::Ones(grid.changes.size(), types_ + hypotheses.type_spreads.size());
    likelihood.resizeLike(weight);
    weigh_one_type(weight);
    weigh_all_types();
    const double top = std::max(likelihood.maxCoeff(), unchanged);
    likelihood = weight * (likelihood - top).exp() / 2;
    unchanged = std::exp(unchanged - top);
  }

  // The posterior of the changed type's change, under a hypothesis of one type.
  double mean(Index change, Index type) const { return mean_(change, type); }
  double variance(Index change, Index type) const { return variance_(change, type); }

  // The posterior of every type's change, under a hypothesis of all types.
  void posterior(Index change, Index spread, Vector& means, Vector& variances) const {
    const double size = grid_.changes[change], deviation = size * hypotheses_.type_spreads[spread];
    const Array left = 1 / (curvatures_ + 1 / (deviation * deviation));
    const Array pull = pulls_ - curvatures_ * (per_size_ * size - fitted_);
    means = size * known_ + (axes_ * (pull * left).matrix()).array();
    variances = axes_.cwiseAbs2() * left.matrix();
  }

 private:
  // Leaves the sum of squares as a function of the levels and then the slopes.
  void reduce(Linearization& linear) {
    const Index covariates = model_.terms() - 1, factors = hypotheses_.factors.cols();
    linear.set(model_, gene_, model_.levels.row(gene_), model_.effects.row(gene_));
    linear.weights /= model_.variance[gene_];
    linear.columns.middleCols(types_, types_) =
        model_.design.col(0).asDiagonal() * linear.columns.leftCols(types_);
    linear.columns.middleCols(2 * types_, covariates) = model_.design.rightCols(covariates);
    linear.columns.rightCols(factors) = hypotheses_.factors;
    NormalEquations data(linear.columns.cols());
    data.add(linear.columns, linear.weights.data(), linear.residuals.data());
    squares_ = {std::move(data.gram), std::move(data.moment),
                linear.weights.dot(linear.residuals.cwiseAbs2())};
    Vector precisions(covariates + factors);
    precisions.head(covariates).setConstant(kFlatPrecision);
    precisions.tail(factors).setConstant(linear.weights.mean());
    squares_.integrate_last(precisions);

    // An error in a type's fraction that goes with the trait looks just like a slope.
    Quadratic wider{Matrix(3 * types_, 3 * types_), Vector(3 * types_), squares_.constant};
    const Matrix& gram = squares_.gram;
    wider.gram << gram, gram.rightCols(types_), gram.bottomRows(types_),
        gram.bottomRightCorner(types_, types_);
    wider.moment << squares_.moment, squares_.moment.tail(types_);
    wider.integrate_last(hypotheses_.composition_error.cwiseAbs2().cwiseInverse());
    squares_ = std::move(wider);

    const Vector pull = prior_ * prior_mean_;
    squares_.gram.topLeftCorner(types_, types_) += prior_;
    squares_.moment.head(types_) += pull;
    squares_.constant += pull.dot(prior_mean_);
    df_ = linear.observed - covariates + model_.prior_df;
    prior_squares_ = model_.prior_df * model_.prior_variance[gene_] / model_.variance[gene_];
  }

  // With the gene's variance integrated out.
  Array log_likelihood(const Array& squares, const Array& log_determinant) const {
    return -0.5 * (df_ * (prior_squares_ + squares.max(0.0)).log() + log_determinant);
  }

  void weigh_one_type(Table& weight) {
    // The fit holds one change for all types. A type's slope is the least-squares line through what
    // its own change adds to that, which is exact for two groups.
    const auto trait = model_.design.col(0).array();
    const Array undone = (-effect_ * trait).exp();
    Matrix powers(trait.size(), 3);
    powers << undone, undone * trait, undone * trait.square();
    Table sums(grid_.changes.size(), 3);
    for (Index j = 0; j < 3; ++j) combine(grid_.growth, powers.col(j), sums.col(j).data());
    // The errors are on the log scale, where no change lies at a slope of -effect. With a skewed
    // trait the line would put it further, and so overstate the evidence.
    const double undoing = powers.col(1).sum() / undone.sum();
    const double spread =
        std::max(trait.square().mean(), std::abs(undoing) / (std::abs(effect_) + 1e-9));
    const double base = undoing / spread;
    const Array centre = sums.col(1) / sums.col(0), added = centre / spread - base;
    const Array deviation = hypotheses_.size_spread * grid_.changes.abs();
    // The deviation of the slope, by the derivative of `added` in the change.
    const Array width = deviation * (sums.col(2) / sums.col(0) - centre.square()).max(0.0) / spread;
    // The fit's levels are means over the cohort, but the prior is for the baseline.
    Array offset = Array::Zero(added.size());
    if (hypotheses_.baseline) {
      offset = (sums.col(0) / undone.sum()).log() - grid_.changes * *hypotheses_.baseline;
    }
    const Array at_baseline = (-offset).exp();

    // No change: every slope is base * (1 + level).
    const Matrix& gram = squares_.gram;
    const auto slopes = gram.bottomRightCorner(types_, types_);
    const Matrix cross = gram.topRightCorner(types_, types_) + base * slopes;
    const Vector left = squares_.moment - base * gram.rightCols(types_).rowwise().sum();
    const Vector moment = left.head(types_) + base * left.tail(types_);
    const Inverse covariance(gram.topLeftCorner(types_, types_) +
                             base * (cross + gram.bottomLeftCorner(types_, types_)));
    const Vector levels = covariance.matrix * moment;
    const double least =
        squares_.constant - base * (squares_.moment + left).tail(types_).sum() - levels.dot(moment);
    unchanged = log_likelihood(Array::Constant(1, least),
                               Array::Constant(1, covariance.log_determinant))[0];

    // One type adds a slope of added * t + width * z, where t is 1 + its level and z is standard
    // normal. With the other levels integrated out, the sum of squares is quadratic in t and z.
    const Matrix by_slope = covariance.matrix.lazyProduct(cross);
    const Matrix by_offset = covariance.matrix.lazyProduct(prior_);
    const Array means = model_.levels.row(gene_).array().exp();
    mean_.resize(added.size(), types_);
    variance_.resizeLike(mean_);
    Array squares(added.size()), determinant(added.size());
    for (Index k = 0; k < types_; ++k) {
      const double curvature = slopes(k, k) - cross.col(k).dot(by_slope.col(k));
      const double slope_pull = left[types_ + k] - cross.col(k).dot(levels);
      const double offset_curvature = prior_(k, k) - prior_.col(k).dot(by_offset.col(k));
      const double offset_pull = prior_.col(k).dot(levels - prior_mean_);
      const double coupling = cross.col(k).dot(by_offset.col(k));
      const double precision = 1 / covariance.matrix(k, k), others = means.sum() - means[k];
      for (Index j = 0; j < added.size(); ++j) {
        const double a = added[j], w = width[j], o = offset[j], pull = slope_pull - coupling * o;
        const double usual = 1 + levels[k] + by_offset(k, k) * o;
        const double by_t = 1 + by_slope(k, k) * a, by_z = by_slope(k, k) * w;
        const double tt = curvature * a * a + precision * by_t * by_t;
        const double tz = curvature * a * w + precision * by_t * by_z;
        const double zz = curvature * w * w + precision * by_z * by_z + 1;
        const double t_pull = a * pull + precision * by_t * usual;
        const double z_pull = w * pull + precision * by_z * usual;
        const double both = tt * zz - tz * tz;
        const double t = (zz * t_pull - tz * z_pull) / both, z = (tt * z_pull - tz * t_pull) / both;
        squares[j] = least + o * (o * offset_curvature - 2 * offset_pull) +
                     precision * usual * usual - t * t_pull - z * z_pull;
        determinant[j] = both / precision;
        mean_(j, k) = grid_.changes[j] + deviation[j] * z;
        variance_(j, k) = deviation[j] * deviation[j] * tt / both;
        // A change is as likely to lie in a type as the type is to express the gene.
        const double own = means[k] * at_baseline[j] * std::max(t, kLeastLevel);
        weight(j, k) = types_ * own / (own + others);
      }
      likelihood.col(k) = log_likelihood(squares, covariance.log_determinant + determinant.log());
    }
  }

  // The changes are near the fit's, so the slopes are their differences from it. Along the axes of
  // the slopes' likelihood, each size and spread costs a sum over the types.
  void weigh_all_types() {
    const Inverse covariance(squares_.gram.topLeftCorner(types_, types_));
    const auto cross = squares_.gram.topRightCorner(types_, types_);
    const Vector levels = covariance.matrix * squares_.moment.head(types_);
    const double least = squares_.constant - levels.dot(squares_.moment.head(types_));
    const Matrix by_slope = covariance.matrix.lazyProduct(cross);
    known_ = Array::Zero(types_);
    known_.head(model_.known_types) = 1;
    const Vector scales = known_ + hypotheses_.unknown_spread * (1 - known_);
    const Eigen::SelfAdjointEigenSolver<Matrix> axes(
        scales.asDiagonal() *
        (squares_.gram.bottomRightCorner(types_, types_) -
         cross.transpose().lazyProduct(by_slope)) *
        scales.asDiagonal());
    axes_ = scales.asDiagonal() * axes.eigenvectors();
    curvatures_ = axes.eigenvalues().array().max(0.0);
    pulls_ = axes_.transpose() * (squares_.moment.tail(types_) - cross.transpose() * levels);
    per_size_ = axes.eigenvectors().transpose() * known_.matrix();
    fitted_ = effect_ * axes.eigenvectors().transpose() * scales.cwiseInverse();

    const Array& sizes = grid_.changes;
    for (Index spread = 0; spread < hypotheses_.type_spreads.size(); ++spread) {
      const Array variance = (hypotheses_.type_spreads[spread] * grid_.changes).square();
      Array squares = Array::Constant(sizes.size(), least), determinant = Array::Ones(sizes.size());
      for (Index k = 0; k < types_; ++k) {
        const auto shift = per_size_[k] * sizes - fitted_[k];
        const auto widening = 1 + curvatures_[k] * variance;
        const auto pull = pulls_[k] - curvatures_[k] * shift;
        squares -= shift * (pulls_[k] + pull) + pull.square() * variance / widening;
        determinant *= widening;
      }
      likelihood.col(types_ + spread) =
          log_likelihood(squares, covariance.log_determinant + determinant.log());
    }
  }

  const GeneModel& model_;
  const Hypotheses& hypotheses_;
  const Grid& grid_;
  const Index gene_, types_;
  const double effect_;
  const Matrix prior_;
  const Vector prior_mean_;
  Quadratic squares_;
  double df_ = 0, prior_squares_ = 0;
  Table mean_, variance_;
  Matrix axes_;
  Array curvatures_, pulls_, known_, per_size_, fitted_;
};

template <class Task>
void for_each_evidence(const GeneModel& model, const Hypotheses& hypotheses, const Workers& workers,
                       const Task& task) {
  model.check();
  require(model.terms() > 0, "the design must start with the trait");
  require(hypotheses.sizes.size() > 0, "there must be sizes to try");
  require(hypotheses.composition_error.size() == model.types(), "give one error for each type");
  require(hypotheses.factors.rows() == model.samples(), "the factors must be samples by factors");
  const Grid grid(model, hypotheses);
  const Index more_columns = model.types() + model.terms() - 1 + hypotheses.factors.cols();
  for_each_gene(model, more_columns, workers, [&](Index gene, Linearization& linear) {
    task(gene, GeneEvidence(model, hypotheses, grid, gene, linear));
  });
}

// Adds a normal part of the posterior, and returns its probability of a change past the threshold.
double add_part(Direction& direction, Index gene, Index type, double probability, double mean,
                double variance, double threshold) {
  const double beyond =
      probability * std::erfc((threshold - std::abs(mean)) / std::sqrt(2 * variance)) / 2;
  direction.mass(gene, type) += probability;
  direction.sum(gene, type) += probability * mean;
  direction.squares(gene, type) += probability * (mean * mean + variance);
  direction.beyond(gene, type) += beyond;
  return beyond;
}

}  // namespace

FloatRows change_likelihoods(const GeneModel& model, const Hypotheses& hypotheses,
                             const Workers& workers) {
  const Index sizes = hypotheses.sizes.size(), count = hypotheses.count(model.types());
  FloatRows likelihoods(model.genes(), count);
  for_each_evidence(model, hypotheses, workers, [&](Index gene, const GeneEvidence& evidence) {
    const Table both = evidence.likelihood.topRows(sizes) + evidence.likelihood.bottomRows(sizes);
    likelihoods.row(gene).head(count - 1) =
        Eigen::Map<const Vector>(both.data(), count - 1).cast<float>();
    likelihoods(gene, count - 1) = static_cast<float>(evidence.unchanged);
  });
  return likelihoods;
}

Changes change_posteriors(const GeneModel& model, const Hypotheses& hypotheses,
                          const VectorView& prior, double threshold, const Workers& workers) {
  const Index types = model.types(), sizes = hypotheses.sizes.size();
  require(prior.size() == hypotheses.count(types), "give one prior for each hypothesis");
  const RowMatrix zeros = RowMatrix::Zero(model.genes(), types);
  const Direction empty{zeros, zeros, zeros, zeros, Vector::Zero(model.genes())};
  Changes changes{empty, empty};
  const Table odds =
      Eigen::Map<const Table>(prior.data(), sizes, types + hypotheses.type_spreads.size())
          .replicate(2, 1);
  const auto direction = [&](double mean) -> Direction& {
    return mean > 0 ? changes.up : changes.down;
  };

  for_each_evidence(model, hypotheses, workers, [&](Index gene, const GeneEvidence& evidence) {
    Table posterior = evidence.likelihood * odds;
    posterior /= posterior.sum() + evidence.unchanged * prior[prior.size() - 1];
    Vector means, variances;
    for (Index pattern = 0; pattern < posterior.cols(); ++pattern) {
      for (Index change = 0; change < posterior.rows(); ++change) {
        const double probability = posterior(change, pattern);
        if (!(probability > kNegligible)) continue;
        if (pattern < types) {
          const double mean = evidence.mean(change, pattern);
          direction(mean).anywhere[gene] +=
              add_part(direction(mean), gene, pattern, probability, mean,
                       evidence.variance(change, pattern), threshold);
          continue;
        }
        evidence.posterior(change, pattern - types, means, variances);
        double likeliest = 0, its_mean = 0;
        for (Index k = 0; k < types; ++k) {
          const double beyond = add_part(direction(means[k]), gene, k, probability, means[k],
                                         variances[k], threshold);
          if (beyond > likeliest) likeliest = beyond, its_mean = means[k];
        }
        direction(its_mean).anywhere[gene] += likeliest;
      }
    }
  });
  return changes;
}

}  // namespace celltally::expression
