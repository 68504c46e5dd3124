#include "methods/music.hpp"

#include "bindings.hpp"

namespace celltally {

void bind_music(py::module_& module) {
  py::class_<MusicBasis>(module, "MusicBasis")
      .def_readonly("design", &MusicBasis::design)
      .def_readonly("variance", &MusicBasis::variance)
      .def_readonly("sizes", &MusicBasis::sizes);
  module.def("build_music_basis", &build_music_basis, "moments"_a, "genes"_a, "sizes"_a,
             "covariance"_a, "workers"_a, ReleaseGil());

  py::class_<MusicFit>(module, "MusicFit")
      .def_readonly("fractions", &MusicFit::fractions)
      .def_readonly("variances", &MusicFit::variances)
      .def_readonly("weights", &MusicFit::weights)
      .def_readonly("r_squared", &MusicFit::r_squared)
      .def_readonly("rounds", &MusicFit::rounds)
      .def_readonly("converged", &MusicFit::converged);
  module.def(
      "fit_music",
      [](const MusicBasis& basis, const RowMatrixView& bulk, const Workers& workers, int max_rounds,
         double tolerance, double nu, const Indices& parents, const RowMatrix& parent_shares) {
        return fit_music(basis, bulk, {max_rounds, tolerance, nu, parents, parent_shares}, workers);
      },
      "basis"_a, "bulk"_a, "workers"_a, "max_rounds"_a, "tolerance"_a, "nu"_a,
      "parents"_a = Indices(), "parent_shares"_a = RowMatrix(), ReleaseGil());
}

}  // namespace celltally
