#include "lbfgsb.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

namespace celltally {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

struct Box {
  const Vector &lower, &upper;

  Vector project(const Vector& x) const { return x.cwiseMax(lower).cwiseMin(upper); }

  // How far entry i can go along `direction` before it meets a bound.
  double room(const Vector& x, const Vector& direction, Index i) const {
    if (direction[i] > 0) return (upper[i] - x[i]) / direction[i];
    if (direction[i] < 0) return (lower[i] - x[i]) / direction[i];
    return kInfinity;
  }

  double room(const Vector& x, const Vector& direction) const {
    double least = kInfinity;
    for (Index i = 0; i < x.size(); ++i) least = std::min(least, room(x, direction, i));
    return least;
  }
};

struct Point {
  Vector x, gradient;
  double value;
};

Point evaluate(const Objective& objective, const Vector& x) {
  Point point{x, Vector(x.size()), 0};
  point.value = objective(point.x, point.gradient);
  require(point.gradient.size() == x.size(), "the gradient has the wrong length");
  return point;
}

// The limited-memory Hessian in compact form: theta * I - w * m * w' (the paper's section 3).
struct Hessian {
  Matrix steps, changes, w, m;
  double theta = 1;

  explicit Hessian(Index n) : steps(n, 0), changes(n, 0), w(n, 0) {}

  bool is_empty() const { return steps.cols() == 0; }

  void update(const Vector& step, const Vector& change, Index memory) {
    if (!(step.dot(change) > kEpsilon * step.norm() * change.norm())) return;
    const Index kept = std::min(steps.cols(), memory - 1), pairs = kept + 1;
    steps = (Matrix(step.size(), pairs) << steps.rightCols(kept), step).finished();
    changes = (Matrix(step.size(), pairs) << changes.rightCols(kept), change).finished();
    theta = change.squaredNorm() / step.dot(change);
    w = (Matrix(step.size(), 2 * pairs) << changes, theta * steps).finished();

    const Matrix products = steps.transpose() * changes;
    const Matrix below = products.triangularView<Eigen::StrictlyLower>();
    Matrix middle(2 * pairs, 2 * pairs);
    middle << Matrix((-products.diagonal()).asDiagonal()), below.transpose(), below,
        theta * steps.transpose() * steps;
    m = middle.partialPivLu().inverse();
  }

  Vector times(const Vector& v) const { return theta * v - w * (m * (w.transpose() * v)); }
};

// The first minimum of the model along the projected path of steepest descent (section 4).
Vector cauchy_point(const Point& at, const Box& box, const Hessian& hessian) {
  Vector direction = -at.gradient, x = at.x;
  std::vector<std::pair<double, Index>> breaks;
  for (Index i = 0; i < x.size(); ++i) {
    const double time = box.room(at.x, direction, i);
    if (time > 0) {
      breaks.emplace_back(time, i);
    } else {
      direction[i] = 0;
    }
  }
  std::sort(breaks.begin(), breaks.end());

  double elapsed = 0;
  for (const auto& [time, i] : breaks) {
    const Vector bent = hessian.times(direction);
    const double slope = at.gradient.dot(direction) + bent.dot(x - at.x);
    const double to_minimum = -slope / direction.dot(bent);
    if (!(to_minimum > 0)) break;
    if (to_minimum < time - elapsed || time == kInfinity) {
      return box.project(x + to_minimum * direction);
    }
    x += (time - elapsed) * direction;
    x[i] = direction[i] > 0 ? box.upper[i] : box.lower[i];
    direction[i] = 0;
    elapsed = time;
  }
  return box.project(x);
}

// The model's minimum over the entries that are free at the Cauchy point (section 5.1).
Vector subspace_minimum(const Point& at, const Vector& cauchy, const Box& box,
                        const Hessian& hessian) {
  if (hessian.is_empty()) return cauchy;
  const Vector free =
      (cauchy.array() > box.lower.array() && cauchy.array() < box.upper.array()).cast<double>();
  const Vector slope = free.cwiseProduct(at.gradient + hessian.times(cauchy - at.x));
  const Matrix w = free.asDiagonal() * hessian.w;
  const Matrix inner =
      Matrix::Identity(w.cols(), w.cols()) - hessian.m * (w.transpose() * w) / hessian.theta;
  const Vector correction = inner.partialPivLu().solve(hessian.m * (w.transpose() * slope));
  const Vector step = -(slope + w * correction / hessian.theta) / hessian.theta;

  // Projecting frees the step from the nearest bound (Morales and Nocedal 2011).
  const Vector projected = box.project(cauchy + step);
  if (at.gradient.dot(projected - at.x) < 0) return projected;
  return box.project(cauchy + std::min(1.0, box.room(cauchy, step)) * step);
}

// A step that meets the Wolfe conditions or ends on a bound; nothing if no step makes progress.
std::optional<Point> line_search(const Objective& objective, const Point& from, const Box& box,
                                 const Vector& direction, double step) {
  constexpr double kDecrease = 1e-4, kCurvature = 0.9;
  constexpr int kMaxTrials = 60;
  const double slope = from.gradient.dot(direction);
  if (!(slope < 0)) return std::nullopt;
  const double longest = std::max(1.0, box.room(from.x, direction));
  const double rounding = 100 * kEpsilon * std::abs(from.value);

  std::optional<Point> best;
  double too_short = 0, too_long = kInfinity;
  for (int trial = 0; trial < kMaxTrials; ++trial) {
    Point point = evaluate(objective, box.project(from.x + step * direction));
    if (point.x == from.x) break;
    const double new_slope = point.gradient.dot(direction);
    // Near the minimum the values differ by rounding alone, and only the slope can judge a step.
    const bool decreased =
        point.value < from.value + kDecrease * step * slope ||
        (std::abs(point.value - from.value) <= rounding && new_slope < -kCurvature * slope);
    if (decreased && point.gradient.allFinite()) {
      best = std::move(point);
      if (new_slope >= kCurvature * slope || step >= longest) break;
      too_short = step;
    } else {
      too_long = step;
    }
    step = too_long < kInfinity ? (too_short + too_long) / 2 : std::min(4 * step, longest);
  }
  return best;
}

}  // namespace

LbfgsbResult minimize_lbfgsb(const Objective& objective, const Vector& start, const Vector& lower,
                             const Vector& upper, const LbfgsbOptions& options) {
  const Index n = start.size();
  require(n > 0 && lower.size() == n && upper.size() == n, "each unknown needs two bounds");
  require((lower.array() <= upper.array()).all(), "a lower bound is above its upper bound");
  require(options.memory >= 1, "the memory must hold at least one step");
  const Box box{lower, upper};
  Point at = evaluate(objective, box.project(start));
  Hessian hessian(n);

  int iteration = 0;
  for (; iteration < options.max_iterations && at.gradient.allFinite(); ++iteration) {
    const Vector projected_gradient = (-at.gradient).cwiseMax(lower - at.x).cwiseMin(upper - at.x);
    if (projected_gradient.lpNorm<Eigen::Infinity>() <= options.gradient_tolerance) {
      return {at.x, at.value, iteration, true};
    }
    const Vector cauchy = cauchy_point(at, box, hessian);
    const Vector direction = subspace_minimum(at, cauchy, box, hessian) - at.x;
    const double first_step = hessian.is_empty() ? std::min(1.0, 1 / direction.norm()) : 1;
    if (auto next = line_search(objective, at, box, direction, first_step)) {
      hessian.update(next->x - at.x, next->gradient - at.gradient, options.memory);
      at = std::move(*next);
    } else if (hessian.is_empty()) {
      break;
    } else {
      hessian = Hessian(n);
    }
  }
  return {at.x, at.value, iteration, false};
}

}  // namespace celltally
