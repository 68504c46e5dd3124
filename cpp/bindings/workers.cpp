#include "bindings.hpp"
#include "core/parallel.hpp"

namespace celltally {

void bind_workers(py::module_& module) {
  const auto make = [](int threads, const py::object& advance) {
    return std::make_unique<Workers>(threads, [advance](Index done) {
      const py::gil_scoped_acquire gil;
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();  // Ctrl-C
      if (!advance.is_none()) advance(done);
    });
  };
  py::class_<Workers>(module, "Workers").def(py::init(make), "threads"_a, "advance"_a = py::none());
}

}  // namespace celltally
