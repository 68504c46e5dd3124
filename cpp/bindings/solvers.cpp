// The general solvers, exposed so that tests can hold them against SciPy.
#include "bindings.hpp"
#include "solvers/lbfgsb.hpp"
#include "solvers/least_squares.hpp"

namespace celltally {

void bind_solvers(py::module_& module) {
  module.def(
      "nnls",
      [](const MatrixView& design, const VectorView& target, const Matrix& constraints) {
        require(design.size() > 0 && design.rows() == target.size() &&
                    (constraints.size() == 0 || constraints.cols() == design.cols()),
                "the design, target and constraints differ in shape");
        const Vector weights = Vector::Ones(target.size());
        NormalEquations equations(design.cols());
        equations.add(design, weights.data(), target.data());
        bool converged = true;
        Vector x = constraints.size() > 0 ? solve_constrained(equations, constraints, &converged)
                                          : solve_nonnegative(equations, {}, &converged);
        require(converged, "the solver stopped at its limit of rounds");
        return x;
      },
      "design"_a, "target"_a, "constraints"_a = Matrix(), ReleaseGil());

  module.def(
      "minimize_lbfgsb",
      [](const py::function& function, const Vector& start, const Vector& lower,
         const Vector& upper) {
        const auto objective = [&](const Vector& x, Vector& gradient) {
          const auto answer = function(Vector(x)).cast<std::pair<double, Vector>>();
          gradient = answer.second;
          return answer.first;
        };
        const LbfgsbResult result = minimize_lbfgsb(objective, start, lower, upper);
        return py::make_tuple(result.x, result.value, result.converged);
      },
      "function"_a, "start"_a, "lower"_a, "upper"_a);
}

}  // namespace celltally
