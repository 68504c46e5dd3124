#include "bindings.hpp"
#include "methods/joint/excess.hpp"
#include "methods/joint/gene_fit.hpp"
#include "methods/joint/grouping.hpp"
#include "methods/joint/sample_fit.hpp"
#include "methods/joint/shrinkage.hpp"

namespace celltally {

using namespace joint;

void bind_joint(py::module_& module) {
  py::class_<Profiles>(module, "JointProfiles")
      .def_readonly("mean", &Profiles::mean)
      .def_readonly("cell_variance", &Profiles::cell_variance)
      .def_readonly("donor_variance", &Profiles::donor_variance)
      .def_readonly("cells", &Profiles::cells)
      .def_readonly("donors", &Profiles::donors)
      .def_readonly("depth", &Profiles::depth);
  module.def("build_profiles", &build_profiles, "moments"_a, "genes"_a, "molecules_per_unit"_a,
             "workers"_a, ReleaseGil());
  module.def("shrunken_means", &shrunken_means, "profiles"_a, "workers"_a, ReleaseGil());
  module.def("group_types", &group_types, "mean"_a, "noise"_a, "cells"_a, "molecules"_a,
             "thin_cells"_a, "heights"_a, "workers"_a, ReleaseGil());
  module.def("detection_limits", &detection_limits, "bulk"_a, "workers"_a, ReleaseGil());

  py::class_<SampleFits>(module, "SampleFits")
      .def_readonly("amounts", &SampleFits::amounts)
      .def_readonly("converged", &SampleFits::converged)
      .def_readonly("misfit", &SampleFits::misfit)
      .def_readonly("correlation", &SampleFits::correlation)
      .def_readonly("information", &SampleFits::information);
  module.def(
      "fit_samples",
      [](const MatrixView& profiles, const VectorView& floor, const VectorView& variance,
         const RowMatrixView& weight, const RowMatrixView& bulk, const VectorView& limits,
         const RowMatrixView& start, int max_steps, double tolerance, bool with_information,
         const Workers& workers) {
        return fit_samples({profiles, floor, variance, weight}, {bulk, limits}, start,
                           {max_steps, tolerance}, with_information, workers);
      },
      "profiles"_a, "floor"_a, "variance"_a, "weight"_a, "bulk"_a, "limits"_a, "start"_a,
      "max_steps"_a, "tolerance"_a, "with_information"_a, "workers"_a, ReleaseGil());

  py::class_<GeneFits>(module, "GeneFits")
      .def_readonly("profiles", &GeneFits::profiles)
      .def_readonly("bias", &GeneFits::bias)
      .def_readonly("noise", &GeneFits::noise);
  module.def(
      "fit_genes",
      [](const MatrixView& profiles, double floor, const RowMatrixView& bulk,
         const VectorView& limits, const MatrixView& amounts, double bias_sd, double shift_sd,
         double noise_sd, const Workers& workers) {
        return fit_genes(profiles, floor, {bulk, limits}, amounts, {bias_sd, shift_sd, noise_sd},
                         workers);
      },
      "profiles"_a, "floor"_a, "bulk"_a, "limits"_a, "amounts"_a, "bias_sd"_a, "shift_sd"_a,
      "noise_sd"_a, "workers"_a, ReleaseGil());

  py::class_<Excess>(module, "Excess")
      .def_readonly("share", &Excess::share)
      .def_readonly("genes", &Excess::genes)
      .def_readonly("gene_shares", &Excess::gene_shares);
  module.def("find_excess", &find_excess, "ceilings"_a, "amounts"_a, "allowances"_a, "bulk"_a,
             "n_listed"_a, "workers"_a, ReleaseGil());
}

}  // namespace celltally
