#include "least_squares.hpp"

#include <Eigen/Cholesky>
#include <vector>

namespace celltally {
namespace {

constexpr double kRidge = 1e-12;

// The problem with columns of unit length; its solution times `scale` solves the original.
struct Balanced {
  Vector scale;
  Matrix gram;
  Vector moment;

  explicit Balanced(const NormalEquations& equations) {
    const auto diagonal = equations.gram.diagonal().array();
    scale = (diagonal > 0).select(diagonal.rsqrt(), 0.0);
    gram = scale.asDiagonal() * equations.gram * scale.asDiagonal();
    gram.diagonal().array() += kRidge;
    moment = scale.cwiseProduct(equations.moment);
  }

  // The minimum with all but the `free` unknowns held at zero.
  Vector solve_on(const Flags& free) const {
    std::vector<Index> chosen;
    for (Index k = 0; k < free.size(); ++k) {
      if (free[k]) chosen.push_back(k);
    }
    Vector solution = Vector::Zero(free.size());
    if (chosen.empty()) return solution;
    const Matrix part = gram(chosen, chosen);
    const Vector right = moment(chosen);
    const Vector found = part.ldlt().solve(right);
    solution(chosen) = found;
    return solution;
  }

  // Walks x towards the minimum on the free set, fixing at zero each unknown that gets there first.
  void descend(Vector& x, Flags& free) const {
    while (true) {
      const Vector goal = solve_on(free);
      double step = 1;
      Index blocking = -1;
      for (Index k = 0; k < x.size(); ++k) {
        if (goal[k] < 0 && x[k] / (x[k] - goal[k]) < step) {
          step = x[k] / (x[k] - goal[k]);
          blocking = k;
        }
      }
      x = (x + step * (goal - x)).cwiseMax(0.0);
      if (blocking < 0 || !free[blocking]) return;
      x[blocking] = 0;
      free[blocking] = false;
    }
  }
};

}  // namespace

Vector solve_unconstrained(const NormalEquations& equations) {
  const Balanced problem(equations);
  return problem.scale.cwiseProduct(problem.solve_on(Flags::Constant(problem.scale.size(), true)));
}

Vector solve_nonnegative(const NormalEquations& equations, const Vector& start, bool* converged) {
  const Balanced problem(equations);
  const Index n = problem.scale.size();
  Vector x = Vector::Zero(n);
  Flags free = problem.scale.array() > 0;
  if (start.size() == n) {
    free = free.array() && start.array() > 0;
    x = free.select(start.cwiseQuotient(problem.scale), 0.0);
  }
  const double tolerance = 1e-13 * problem.moment.lpNorm<Eigen::Infinity>();
  for (Index round = 0; round < 5 * n; ++round) {
    problem.descend(x, free);
    const Vector pull = free.select(0.0, problem.moment - problem.gram * x);
    Index entering = 0;
    if (!(pull.maxCoeff(&entering) > tolerance)) return problem.scale.cwiseProduct(x);
    free[entering] = true;
  }
  if (converged) *converged = false;
  return problem.scale.cwiseProduct(x);
}

// The method of multipliers: each round cuts the violation by about the penalty's factor.
Vector solve_constrained(const NormalEquations& equations, const Matrix& constraints,
                         bool* converged) {
  constexpr double kPenalty = 1e3;
  constexpr int kMaxRounds = 30;
  const double penalty = kPenalty * equations.gram.diagonal().maxCoeff();
  NormalEquations penalized = equations;
  penalized.gram += penalty * constraints.transpose() * constraints;
  Vector x;
  for (int round = 0; round < kMaxRounds; ++round) {
    x = solve_nonnegative(penalized, x, converged);
    const Vector violation = constraints * x;
    if (violation.norm() <= 1e-11 * x.norm()) return x;
    penalized.moment -= penalty * constraints.transpose() * violation;
  }
  if (converged) *converged = false;
  return x;
}

Vector inverse_diagonal(const NormalEquations& equations) {
  const Balanced problem(equations);
  const Index n = problem.scale.size();
  const Matrix inverse = problem.gram.ldlt().solve(Matrix::Identity(n, n));
  return inverse.diagonal().cwiseProduct(problem.scale.cwiseAbs2());
}

}  // namespace celltally
