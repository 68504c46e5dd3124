#include "bindings.hpp"
#include "methods/joint/excess.hpp"
#include "methods/joint/profiles.hpp"
#include "methods/joint/sample_fit.hpp"

namespace celltally {

using namespace joint;

void bind_joint(py::module_& module) {
  py::class_<Profiles>(module, "JointProfiles")
      .def_readonly("mean", &Profiles::mean)
      .def_readonly("sampling_variance", &Profiles::sampling_variance)
      .def_readonly("molecules", &Profiles::molecules);
  module.def("build_profiles", &build_profiles, "moments"_a, "genes"_a, "ample_cells"_a,
             "molecules_per_unit"_a, "workers"_a, ReleaseGil());
  module.def("detection_limits", &detection_limits, "bulk"_a, "workers"_a, ReleaseGil());

  py::class_<SampleFits>(module, "SampleFits")
      .def_readonly("amounts", &SampleFits::amounts)
      .def_readonly("effects", &SampleFits::effects)
      .def_readonly("converged", &SampleFits::converged)
      .def_readonly("sd", &SampleFits::sd)
      .def_readonly("misfit", &SampleFits::misfit)
      .def_readonly("correlation", &SampleFits::correlation)
      .def_readonly("information", &SampleFits::information);
  module.def(
      "fit_samples",
      [](const MatrixView& profiles, const MatrixView& covariates, const VectorView& weight,
         const VectorView& variance, double degrees_of_freedom, double floor, double least_sd,
         double explained_prior, const RowMatrixView& bulk, const VectorView& limits,
         const VectorView& unexplained, const RowMatrixView& start, int max_steps, double tolerance,
         bool with_information, const Workers& workers) {
        return fit_samples({profiles, covariates, weight, variance},
                           {degrees_of_freedom, floor, least_sd, explained_prior},
                           {bulk, limits, unexplained}, start, {max_steps, tolerance},
                           with_information, workers);
      },
      "profiles"_a, "covariates"_a, "weight"_a, "variance"_a, "degrees_of_freedom"_a, "floor"_a,
      "least_sd"_a, "explained_prior"_a, "bulk"_a, "limits"_a, "unexplained"_a, "start"_a,
      "max_steps"_a, "tolerance"_a, "with_information"_a, "workers"_a, ReleaseGil());

  py::class_<Excess>(module, "Excess")
      .def_readonly("outlying", &Excess::outlying)
      .def_readonly("genes", &Excess::genes)
      .def_readonly("gene_folds", &Excess::gene_folds)
      .def_readonly("gene_shares", &Excess::gene_shares)
      .def_readonly("ratios", &Excess::ratios);
  module.def(
      "find_excess",
      [](const MatrixView& profiles, const MatrixView& covariates, const RowMatrixView& amounts,
         const RowMatrixView& effects, const VectorView& floors, const VectorView& folds,
         bool with_ratios, const RowMatrixView& bulk, Index n_listed, const Workers& workers) {
        return find_excess({profiles, covariates, amounts, effects, floors, folds, with_ratios},
                           bulk, n_listed, workers);
      },
      "profiles"_a, "covariates"_a, "amounts"_a, "effects"_a, "floors"_a, "folds"_a,
      "with_ratios"_a, "bulk"_a, "n_listed"_a, "workers"_a, ReleaseGil());
}

}  // namespace celltally
