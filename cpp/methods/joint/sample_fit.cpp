#include "sample_fit.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "solvers/least_squares.hpp"
#include "vector_math.hpp"

namespace celltally::joint {
namespace {

// Step control, which changes the path to the maximum and not the maximum.
constexpr int kCautiousSteps = 3;
constexpr double kSteepestFall = 0.3, kDamping = 1e-5, kHoldingWeight = 1e5;

// The arrays of one Gauss-Newton step, each with a value per gene.
struct Linearization {
  const double *bulk, *gene_weight, *variance, *shift;
  double *fitted, *residual, *weight;
};

// Adds the floor to the fit, and fills in the log residuals and their weights over the squared fit.
// Returns the factor by which the variance that all genes share should change.
CELLTALLY_VECTORIZED double linearize(const Linearization& at, double shared_variance,
                                      double least_floor, double limit, double tail, Index size) {
  const double *bulk = at.bulk, *gene_weight = at.gene_weight, *variance = at.variance;
  const double* shift = at.shift;
  double *fitted = at.fitted, *residuals = at.residual, *weights = at.weight;
  double found = 0, expected = 0;
#pragma omp simd reduction(+ : found, expected)
  for (Index i = 0; i < size; ++i) {
    const double correction = vector_exp(-shift[i]), read = limit * correction;
    const double floor = read > least_floor ? read : least_floor;
    const double inverse = 1 / (fitted[i] + floor);
    const double residual = vector_log((bulk[i] * correction + floor) * inverse);
    const double spread = shared_variance * variance[i] + read * inverse;
    const double precision = 1 / spread;
    const double weight = gene_weight[i] * (tail + 1) / (tail * spread + residual * residual);
    fitted[i] += floor, residuals[i] = residual, weights[i] = weight * inverse * inverse;
    found += weight * residual * residual * precision;
    expected += gene_weight[i] * precision;
  }
  return found / expected;
}

CELLTALLY_VECTORIZED double log_correlation(const double* fitted, const double* residual,
                                            const double* weight, double total, Index size) {
  double n = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
#pragma omp simd reduction(+ : n, x, y, xx, xy, yy)
  for (Index i = 0; i < size; ++i) {
    const double b = vector_log(fitted[i] / total), a = b + residual[i], w = weight[i];
    n += w, x += w * a, y += w * b, xx += w * a * a, xy += w * a * b, yy += w * b * b;
  }
  const double spread = (n * xx - x * x) * (n * yy - y * y);
  return spread > 0 ? (n * xy - x * y) / std::sqrt(spread) : 0;
}

// One worker's scratch space, and the iteration on it. The unknowns are the amounts, then the
// effects.
class Fitter {
 public:
  Fitter(const GeneModel& model, const Likelihood& likelihood)
      : model_(model),
        likelihood_(likelihood),
        n_genes_(model.profiles.rows()),
        n_amounts_(model.profiles.cols()),
        n_effects_(model.covariates.cols()),
        variance_(model.variance.size() ? Vector(model.variance) : Vector::Ones(n_genes_)),
        slopes_(n_genes_, n_amounts_ + n_effects_) {
    for (Vector* array : {&shift_, &fitted_, &target_, &residual_, &weight_}) {
      array->setZero(n_genes_);
    }
    slopes_.leftCols(n_amounts_) = model.profiles;
  }

  void load(const Samples& samples, Index sample) {
    const auto values = samples.values.row(sample).transpose().array();
    bulk_ = (values >= 0).select(values, 0.0);
    gene_weight_ = (values >= 0).select(model_.weight, 0.0);
    limit_ = samples.limits[sample];
    held_share_ = samples.unexplained[sample];
    sd_ = 1;
  }

  // Equal amounts, on the scale of the sample.
  Vector flat_start(const Vector& profile_sums) const {
    const double scale = gene_weight_.dot(bulk_.cwiseQuotient(profile_sums).cwiseSqrt());
    Vector start = Vector::Zero(n_amounts_ + n_effects_);
    start.head(n_amounts_).setConstant(std::pow(scale / gene_weight_.sum(), 2));
    return start;
  }

  // Returns whether it met the tolerance.
  bool iterate(Vector& unknowns, const Stopping& stopping, bool from_afar) {
    auto amounts = unknowns.head(n_amounts_);
    Vector goal = amounts, last_step;
    double stride = 1;
    for (int count = 0; count < stopping.max_steps; ++count) {
      const bool is_cautious = from_afar && count < kCautiousSteps;
      const double last_sd = sd_;
      bool is_solved = true;
      const Vector step = newton_step(unknowns, goal, is_cautious, is_solved);
      const double change = std::max({step.head(n_amounts_).lpNorm<1>() / amounts.sum(),
                                      n_effects_ ? step.tail(n_effects_).cwiseAbs().mean() : 0.0,
                                      std::abs(sd_ - last_sd)});
      if (!std::isfinite(change)) return false;
      if (!is_cautious && change <= stopping.tolerance) {
        unknowns += step;
        amounts = amounts.cwiseMax(0.0);
        return is_solved;
      }
      if (last_step.size() > 0) stride = next_stride(stride, step, last_step);
      const Vector before = amounts;
      unknowns += stride * step;
      amounts = amounts.cwiseMax(0.0);
      // The prior keeps the explained RNA above zero, and so must each step.
      const Index n_types = std::max<Index>(n_amounts_ - 1, 1);
      if (amounts.head(n_types).sum() < 0.1 * before.head(n_types).sum()) {
        amounts.head(n_types) = 0.1 * before.head(n_types);
      }
      if (!is_cautious) last_step = step;
    }
    return false;
  }

  double sd() const { return sd_; }
  const Matrix& information() const { return information_; }

  double misfit() const {
    return std::sqrt(gene_weight_.dot(residual_.cwiseAbs2()) / gene_weight_.sum());
  }

  double correlation(double total) const {
    return log_correlation(fitted_.data(), residual_.data(), gene_weight_.data(), total, n_genes_);
  }

 private:
  // The curvature and the gradient of the log likelihood. Also updates the estimated sd.
  NormalEquations equations_at(const Vector& unknowns) {
    const auto amounts = unknowns.head(n_amounts_);
    combine(model_.profiles, amounts, fitted_.data());
    combine(model_.covariates, unknowns.tail(n_effects_), shift_.data());
    const double factor =
        linearize({bulk_.data(), gene_weight_.data(), variance_.data(), shift_.data(),
                   fitted_.data(), residual_.data(), weight_.data()},
                  sd_ * sd_, likelihood_.floor * amounts.sum(), limit_,
                  likelihood_.degrees_of_freedom, n_genes_);
    if (!model_.variance.size()) sd_ = std::max(sd_ * std::sqrt(factor), likelihood_.least_sd);
    // Each gene's equation is multiplied by its fit, so that the profiles' columns never change.
    for (Index k = 0; k < n_effects_; ++k) {
      multiply(model_.covariates.col(k).data(), fitted_.data(), n_genes_,
               slopes_.col(n_amounts_ + k).data());
    }
    multiply(residual_.data(), fitted_.data(), n_genes_, target_.data());
    NormalEquations equations(unknowns.size());
    equations.add(slopes_, weight_.data(), target_.data());
    return equations;
  }

  void add_priors(const Vector& unknowns, NormalEquations& equations) const {
    equations.gram.diagonal().tail(n_effects_).array() += 1;
    equations.moment.tail(n_effects_) -= unknowns.tail(n_effects_);
    const Index last = n_amounts_ - 1;
    const double total = unknowns.head(n_amounts_).sum(), explained = total - unknowns[last];
    if (held_share_ >= 0) {
      Vector slope = Vector::Constant(n_amounts_, -held_share_ / total);
      slope[last] += 1 / total;
      equations.gram.topLeftCorner(n_amounts_, n_amounts_) +=
          kHoldingWeight * slope * slope.transpose();
      equations.moment.head(n_amounts_) -=
          kHoldingWeight * slope.dot(unknowns.head(n_amounts_)) * slope;
    } else if (last > 0) {
      const double prior = likelihood_.explained_prior;
      equations.moment.head(n_amounts_).array() -= prior / total;
      equations.moment.head(last).array() += prior / explained;
      equations.gram.topLeftCorner(last, last).array() +=
          prior * (1 / (explained * explained) - 1 / (total * total));
    }
  }

  // Eliminates the effects, and solves for amounts of zero or more, which it leaves in `goal`.
  Vector newton_step(const Vector& unknowns, Vector& goal, bool is_cautious, bool& is_solved) {
    NormalEquations all = equations_at(unknowns);
    add_priors(unknowns, all);
    const auto amounts = unknowns.head(n_amounts_);
    const auto cross = all.gram.bottomLeftCorner(n_effects_, n_amounts_);
    const Eigen::LLT<Matrix> effects(all.gram.bottomRightCorner(n_effects_, n_effects_));
    const Matrix response = effects.solve(cross);
    const Vector alone = effects.solve(all.moment.tail(n_effects_));
    information_ = all.gram.topLeftCorner(n_amounts_, n_amounts_) - cross.transpose() * response;

    NormalEquations reduced(n_amounts_);
    reduced.gram = information_;
    reduced.gram.diagonal() *= 1 + kDamping;
    reduced.moment =
        all.moment.head(n_amounts_) - cross.transpose() * alone + reduced.gram * amounts;
    goal = solve_nonnegative(reduced, goal, &is_solved);
    // A full step from above overshoots to zero, where a type's markers look like outliers.
    const Vector move = (is_cautious ? goal.cwiseMax(kSteepestFall * amounts) : goal) - amounts;
    Vector step(unknowns.size());
    step << move, alone - response * move;
    curvature_ = std::move(all.gram);
    return step;
  }

  // A secant rule: shorter when the steps swing back and forth, longer when they creep.
  double next_stride(double stride, const Vector& step, const Vector& last_step) const {
    const Vector pull = curvature_ * last_step;
    const double progress = 1 - step.dot(pull) / last_step.dot(pull);
    return progress > 0 ? std::clamp(stride / progress, 0.05, 2.0) : 1.0;
  }

  const GeneModel& model_;
  const Likelihood& likelihood_;
  const Index n_genes_, n_amounts_, n_effects_;
  Vector variance_, bulk_, gene_weight_;
  Vector shift_, fitted_, residual_, target_, weight_;
  Matrix slopes_, curvature_, information_;
  double limit_ = 0, held_share_ = 0, sd_ = 1;
};

void check_shapes(const GeneModel& model, const Samples& samples, const RowMatrixView& start) {
  const Index n_genes = model.profiles.rows(), n_amounts = model.profiles.cols();
  const Index n_samples = samples.values.rows(), n_effects = model.covariates.cols();
  require(n_genes > 0 && n_amounts > 0, "there is nothing to fit");
  require(model.weight.size() == n_genes && samples.values.cols() == n_genes &&
              model.covariates.rows() == n_genes &&
              (model.variance.size() == 0 || model.variance.size() == n_genes),
          "the genes do not match");
  require(samples.limits.size() == n_samples && samples.unexplained.size() == n_samples,
          "the samples do not match");
  require(start.size() == 0 || (start.rows() == n_samples && start.cols() == n_amounts + n_effects),
          "the start must hold each sample's amounts and effects");
}

}  // namespace

SampleFits fit_samples(const GeneModel& model, const Likelihood& likelihood, const Samples& samples,
                       const RowMatrixView& start, const Stopping& stopping, bool with_information,
                       const Workers& workers) {
  check_shapes(model, samples, start);
  require(stopping.max_steps > 0, "the fit needs one step or more");
  const Index n_samples = samples.values.rows(), n_amounts = model.profiles.cols();
  const Index n_effects = model.covariates.cols();
  const bool from_afar = start.size() == 0;

  constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
  const Vector blank = Vector::Constant(n_samples, kMissing);
  SampleFits fits{RowMatrix::Constant(n_samples, n_amounts, kMissing),
                  RowMatrix::Zero(n_samples, n_effects),
                  Flags::Zero(n_samples),
                  blank,
                  blank,
                  blank,
                  RowMatrix::Zero(with_information ? n_samples : 0, n_amounts * n_amounts)};
  const Vector profile_sums = model.profiles.rowwise().sum();
  std::vector<std::optional<Fitter>> fitters(workers.used_for(n_samples));
  workers.for_each(n_samples, [&](Index sample, int worker) {
    // Each worker copies the profiles for itself, so that the copies are made side by side.
    Fitter& fitter =
        fitters[worker] ? *fitters[worker] : fitters[worker].emplace(model, likelihood);
    fitter.load(samples, sample);
    Vector unknowns = from_afar ? fitter.flat_start(profile_sums) : start.row(sample).transpose();
    workers.advance();
    if (!(unknowns.head(n_amounts).sum() > 0)) return;
    fits.converged[sample] = fitter.iterate(unknowns, stopping, from_afar);
    fits.amounts.row(sample) = unknowns.head(n_amounts);
    fits.effects.row(sample) = unknowns.tail(n_effects);
    fits.sd[sample] = fitter.sd();
    fits.misfit[sample] = fitter.misfit();
    fits.correlation[sample] = fitter.correlation(unknowns.head(n_amounts).sum());
    if (with_information) fits.information.row(sample) = fitter.information().reshaped();
  });
  return fits;
}

Vector detection_limits(const RowMatrixView& values, const Workers& workers) {
  constexpr double kFew = 0.05;
  Vector limits = Vector::Zero(values.rows());
  workers.for_each(values.rows(), [&](Index sample, int) {
    const auto row = values.row(sample);
    if ((row.array() == 0).count() <= kFew * row.size()) return;
    std::vector<double> positive;
    positive.reserve(row.size());
    std::copy_if(row.begin(), row.end(), std::back_inserter(positive),
                 [](double value) { return value > 0; });
    if (positive.empty()) return;
    const auto low = positive.begin() + static_cast<Index>(kFew * positive.size());
    std::nth_element(positive.begin(), low, positive.end());
    limits[sample] = *low / 2;
  });
  return limits;
}

}  // namespace celltally::joint
