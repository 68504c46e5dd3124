#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;
using namespace pybind11::literals;

namespace celltally {

using ReleaseGil = py::call_guard<py::gil_scoped_release>;

void bind_workers(py::module_& module);
void bind_accumulate(py::module_& module);
void bind_text(py::module_& module);
void bind_gather(py::module_& module);
void bind_reference(py::module_& module);
void bind_solvers(py::module_& module);
void bind_redeconv(py::module_& module);
void bind_music(py::module_& module);
void bind_rank_sum(py::module_& module);
void bind_expression(py::module_& module);
void bind_joint(py::module_& module);
void bind_spatial(py::module_& module);

}  // namespace celltally
