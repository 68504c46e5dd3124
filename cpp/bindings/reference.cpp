#include "bindings.hpp"
#include "reference/clts.hpp"
#include "reference/moments.hpp"

namespace celltally {
namespace {

using Table = py::array_t<double, py::array::c_style>;
using Mask = py::array_t<bool, py::array::c_style>;

Moments borrow_moments(const Table& sums, const Table& squares, const std::optional<Mask>& measured,
                       const Vector& cells, const Vector& totals, const Indices& samples,
                       const Indices& types, Index n_samples, Index n_types) {
  require(sums.ndim() == 2 && squares.ndim() == 2 && (!measured || measured->size() == sums.size()),
          "the moments differ in shape");
  const Moments moments{{sums.data(), sums.shape(0), sums.shape(1)},
                        {squares.data(), squares.shape(0), squares.shape(1)},
                        measured ? measured->data() : nullptr,
                        cells,
                        totals,
                        samples,
                        types,
                        n_samples,
                        n_types};
  moments.check();
  return moments;
}

}  // namespace

void bind_reference(py::module_& module) {
  py::class_<Moments>(module, "Moments")
      .def(py::init(&borrow_moments), "sums"_a.noconvert(), "squares"_a.noconvert(),
           "measured"_a.noconvert(), "cells"_a, "totals"_a, "samples"_a, "types"_a, "n_samples"_a,
           "n_types"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>());

  py::class_<PooledTypes>(module, "PooledTypes")
      .def_readonly("cells", &PooledTypes::cells)
      .def_readonly("mean", &PooledTypes::mean)
      .def_readonly("variance", &PooledTypes::variance);
  module.def("pool_types", &pool_types, "moments"_a, "scale"_a, "offset"_a, "workers"_a,
             ReleaseGil());

  py::class_<CltsFit>(module, "CltsFit")
      .def_readonly("baseline", &CltsFit::baseline)
      .def_readonly("slope", &CltsFit::slope)
      .def_readonly("intercept", &CltsFit::intercept)
      .def_readonly("correlation", &CltsFit::correlation)
      .def_readonly("shared_types", &CltsFit::shared_types)
      .def_readonly("direct", &CltsFit::direct);
  module.def(
      "fit_clts",
      [](const RowMatrixView& sizes, const RowMatrixView& cells, bool affine, Index baseline,
         double min_cells) { return fit_clts(sizes, cells, {affine, baseline, min_cells}); },
      "sizes"_a, "cells"_a, "affine"_a, "baseline"_a, "min_cells"_a, ReleaseGil());
}

}  // namespace celltally
