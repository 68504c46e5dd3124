#include "sample_fit.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "solvers/least_squares.hpp"
#include "vector_math.hpp"

namespace celltally::joint {
namespace {

constexpr int kCautiousSteps = 3;

CELLTALLY_INLINE double floor_of(double share, double total, double limit) {
  return share * total > limit ? share * total : limit;
}

// Turns the fitted values in `target` into the weighted least-squares problem of a Gauss-Newton
// step, and returns the weighted sum of the squared log residuals.
CELLTALLY_VECTORIZED double linearize(const double* bulk, const double* gene_weight,
                                      const double* variance, const double* floor_share,
                                      double total, double limit, Index size, double* weight,
                                      double* target) {
  double squares = 0;
#pragma omp simd reduction(+ : squares)
  for (Index i = 0; i < size; ++i) {
    const double floor = floor_of(floor_share[i], total, limit);
    const double fitted = target[i] + floor, inverse = 1 / fitted;
    const double residual = vector_log((bulk[i] + floor) * inverse);
    const double spread = kTail * (variance[i] + limit * inverse) + residual * residual;
    weight[i] = gene_weight[i] * (kTail + 1) / spread * inverse * inverse;
    target[i] += residual * fitted;
    squares += gene_weight[i] * residual * residual;
  }
  return squares;
}

CELLTALLY_VECTORIZED double log_correlation(const double* bulk, const double* fitted,
                                            const double* weight, const double* floor_share,
                                            double total, double limit, Index size) {
  double n = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
  const double scale = 1 / total;
#pragma omp simd reduction(+ : n, x, y, xx, xy, yy)
  for (Index i = 0; i < size; ++i) {
    const double floor = floor_of(floor_share[i], total, limit), w = weight[i];
    const double a = vector_log((bulk[i] + floor) * scale);
    const double b = vector_log((fitted[i] + floor) * scale);
    n += w, x += w * a, y += w * b, xx += w * a * a, xy += w * a * b, yy += w * b * b;
  }
  const double spread = (n * xx - x * x) * (n * yy - y * y);
  return spread > 0 ? (n * xy - x * y) / std::sqrt(spread) : 0;
}

// One worker's scratch space, and the iteration on it.
class Fitter {
 public:
  explicit Fitter(const GeneModel& model)
      : model_(model), weight_(model.floor.size()), target_(model.floor.size()) {}

  void load(const Samples& samples, Index sample) {
    const auto values = samples.values.row(sample).transpose().array();
    bulk_ = (values >= 0).select(values, 0.0);
    const auto weight = model_.weight.row(model_.weight.rows() > 1 ? sample : 0).transpose();
    gene_weight_ = (values >= 0).select(weight, 0.0);
    limit_ = samples.limits[sample];
  }

  // Equal amounts, on the scale of the sample.
  Vector flat_start(const Vector& profile_sums) const {
    const double scale = gene_weight_.dot(bulk_.cwiseQuotient(profile_sums).cwiseSqrt());
    return Vector::Constant(model_.profiles.cols(), std::pow(scale / gene_weight_.sum(), 2));
  }

  NormalEquations equations_at(const Vector& amounts) {
    combine(model_.profiles, amounts, target_.data());
    squares_ =
        linearize(bulk_.data(), gene_weight_.data(), model_.variance.data(), model_.floor.data(),
                  amounts.sum(), limit_, bulk_.size(), weight_.data(), target_.data());
    NormalEquations equations(amounts.size());
    equations.add(model_.profiles, weight_.data(), target_.data());
    return equations;
  }

  // Returns whether it met the tolerance.
  bool iterate(Vector& amounts, const Stopping& stopping, bool from_afar) {
    Vector goal = amounts, last_step;
    double stride = 1;
    for (int count = 0; count < stopping.max_steps; ++count) {
      const NormalEquations equations = equations_at(amounts);
      goal = solve_nonnegative(equations, goal);
      const Vector step = goal - amounts;
      information_ = equations.gram;
      if (step.lpNorm<1>() <= stopping.tolerance * goal.sum()) {
        amounts = goal;
        return true;
      }
      if (from_afar && count < kCautiousSteps) {
        // A full step from above overshoots to zero, where a type's markers look like outliers.
        amounts = goal.cwiseMax(0.3 * amounts);
        continue;
      }
      if (last_step.size() > 0) stride = next_stride(stride, step, last_step);
      const Vector moved = (amounts + stride * step).cwiseMax(0.0);
      amounts = moved.sum() > 0.1 * amounts.sum() ? moved : Vector(0.1 * amounts);
      last_step = step;
    }
    return false;
  }

  double correlation_at(const Vector& amounts) {
    combine(model_.profiles, amounts, target_.data());
    return log_correlation(bulk_.data(), target_.data(), gene_weight_.data(), model_.floor.data(),
                           amounts.sum(), limit_, bulk_.size());
  }

  double misfit() const { return std::sqrt(squares_ / gene_weight_.sum()); }
  const Matrix& information() const { return information_; }

 private:
  // A secant rule: shorter when the steps swing back and forth, longer when they creep.
  double next_stride(double stride, const Vector& step, const Vector& last_step) const {
    const Vector pull = information_ * last_step;
    const double progress = 1 - step.dot(pull) / last_step.dot(pull);
    return progress > 0 ? std::clamp(stride / progress, 0.05, 2.0) : 1.0;
  }

  const GeneModel& model_;
  Vector bulk_, gene_weight_, weight_, target_;
  Matrix information_;
  double limit_ = 0, squares_ = 0;
};

}  // namespace

SampleFits fit_samples(const GeneModel& model, const Samples& samples, const RowMatrixView& start,
                       const Stopping& stopping, bool with_information, const Workers& workers) {
  const Index n_genes = model.profiles.rows(), n_types = model.profiles.cols();
  const Index n_samples = samples.values.rows();
  const bool from_afar = start.size() == 0;
  require(n_genes > 0 && n_types > 0 && stopping.max_steps > 0, "there is nothing to fit");
  require(model.floor.size() == n_genes && model.variance.size() == n_genes &&
              model.weight.cols() == n_genes && samples.values.cols() == n_genes,
          "the genes do not match");
  require(model.weight.rows() == 1 || model.weight.rows() == n_samples, "weights do not match");
  require(samples.limits.size() == n_samples, "each sample needs a detection limit");
  require(from_afar || (start.rows() == n_samples && start.cols() == n_types),
          "the start must be samples by types");

  constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
  SampleFits fits{RowMatrix::Constant(n_samples, n_types, kMissing), Flags::Zero(n_samples),
                  Vector::Constant(n_samples, kMissing), Vector::Constant(n_samples, kMissing),
                  RowMatrix::Zero(with_information ? n_samples : 0, n_types * n_types)};
  const Vector profile_sums = model.profiles.rowwise().sum();
  std::vector<Fitter> fitters(workers.used_for(n_samples), Fitter(model));
  workers.for_each(n_samples, [&](Index sample, int worker) {
    Fitter& fitter = fitters[worker];
    fitter.load(samples, sample);
    Vector amounts = from_afar ? fitter.flat_start(profile_sums) : start.row(sample).transpose();
    workers.advance();
    if (!(amounts.sum() > 0)) return;
    fits.converged[sample] = fitter.iterate(amounts, stopping, from_afar);
    fits.amounts.row(sample) = amounts;
    fits.misfit[sample] = fitter.misfit();
    if (from_afar) fits.correlation[sample] = fitter.correlation_at(amounts);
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
