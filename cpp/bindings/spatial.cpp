#include "bindings.hpp"
#include "spatial/gene_sums.hpp"
#include "spatial/spot_fit.hpp"

namespace celltally {

void bind_spatial(py::module_& module) {
  using spatial::SpotTiles;
  py::class_<SpotTiles>(module, "SpotTiles")
      .def(py::init([](const Indices& offsets, const Eigen::Ref<const spatial::Indices32>& columns,
                       const Eigen::Ref<const Eigen::VectorXf>& values,
                       const Indices& gene_of_column, Index genes, const Workers& workers) {
             const py::gil_scoped_release released;
             return SpotTiles({offsets, columns, values}, gene_of_column, genes, workers);
           }),
           "offsets"_a, "columns"_a, "values"_a, "gene_of_column"_a, "genes"_a, "workers"_a)
      .def_property_readonly("totals", &SpotTiles::totals)
      .def_property_readonly("gene_totals", &SpotTiles::gene_totals);

  module.def(
      "fit_spots",
      [](const SpotTiles& spots, const RowMatrixView& profiles, double dispersion,
         const RowMatrixView& prior, const RowMatrixView& start, int max_steps, double tolerance,
         const Workers& workers) {
        auto fits = spatial::fit_spots(spots, {spots, profiles, dispersion}, prior, start,
                                       {max_steps, tolerance}, workers);
        return std::pair(std::move(fits.amounts), std::move(fits.converged));
      },
      "spots"_a, "profiles"_a, "dispersion"_a, "prior"_a, "start"_a, "max_steps"_a, "tolerance"_a,
      "workers"_a, ReleaseGil());

  module.def(
      "sum_spots_by_gene",
      [](const SpotTiles& spots, const RowMatrixView& profiles, double dispersion,
         const RowMatrixView& amounts, const Workers& workers) {
        auto sums = spatial::sum_by_gene(spots, {spots, profiles, dispersion}, amounts, workers);
        return std::pair(std::move(sums.counts), std::move(sums.exposure));
      },
      "spots"_a, "profiles"_a, "dispersion"_a, "amounts"_a, "workers"_a, ReleaseGil());
}

}  // namespace celltally
