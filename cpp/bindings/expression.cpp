#include "bindings.hpp"
#include "expression/changes.hpp"
#include "expression/values.hpp"

namespace celltally {

void bind_expression(py::module_& module) {
  using namespace expression;

  py::class_<GeneModel>(module, "GeneModel")
      .def(py::init<RowMatrix, Matrix, Matrix, Vector, RowMatrix, RowMatrix, Vector, RowMatrix,
                    Matrix, RowMatrix, Vector, double, double, Index, double>(),
           "log_counts"_a, "amounts"_a, "design"_a, "sample_weights"_a, "levels"_a, "effects"_a,
           "variance"_a, "prior_levels"_a, "prior_covariance"_a, "sampling_variance"_a,
           "prior_variance"_a, "prior_df"_a, "dispersion"_a, "known_types"_a, "correlation"_a);
  py::class_<GeneEstimates>(module, "GeneEstimates")
      .def_readonly("levels", &GeneEstimates::levels)
      .def_readonly("effects", &GeneEstimates::effects)
      .def_readonly("variance", &GeneEstimates::variance)
      .def_readonly("own_variance", &GeneEstimates::own_variance)
      .def_readonly("df", &GeneEstimates::df)
      .def_readonly("shares", &GeneEstimates::shares)
      .def_readonly("level_variance", &GeneEstimates::level_variance)
      .def_readonly("data_share", &GeneEstimates::data_share)
      .def_readonly("precision", &GeneEstimates::precision)
      .def_readonly("residuals", &GeneEstimates::residuals)
      .def_readonly("weights", &GeneEstimates::weights)
      .def_readonly("gradient", &GeneEstimates::gradient)
      .def_readonly("information", &GeneEstimates::information);
  module.def("fit_type_levels", &fit_type_levels, "model"_a, "steps"_a, "for_cohort"_a, "workers"_a,
             ReleaseGil());

  py::class_<Hypotheses>(module, "Hypotheses")
      .def(py::init<Vector, double, Vector, std::optional<double>, Vector, Matrix, double>(),
           "sizes"_a, "size_spread"_a, "type_spreads"_a, "baseline"_a, "composition_error"_a,
           "factors"_a, "unknown_spread"_a);
  py::class_<Direction>(module, "Direction")
      .def_readonly("mass", &Direction::mass)
      .def_readonly("sum", &Direction::sum)
      .def_readonly("squares", &Direction::squares)
      .def_readonly("beyond", &Direction::beyond)
      .def_readonly("anywhere", &Direction::anywhere);
  py::class_<Changes>(module, "Changes")
      .def_readonly("up", &Changes::up)
      .def_readonly("down", &Changes::down);
  module.def("change_likelihoods", &change_likelihoods, "model"_a, "hypotheses"_a, "workers"_a,
             ReleaseGil());
  module.def("change_posteriors", &change_posteriors, "model"_a, "hypotheses"_a, "prior"_a,
             "threshold"_a, "workers"_a, ReleaseGil());

  module.def(
      "sample_values",
      [](const GeneModel& model, const Matrix& axes, const Matrix& variances, double noise,
         const Workers& workers) {
        return sample_values(model, {axes, variances, noise}, workers);
      },
      "model"_a, "axes"_a, "variances"_a, "noise"_a, "workers"_a, ReleaseGil());
}

}  // namespace celltally
