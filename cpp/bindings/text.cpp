#include "bindings.hpp"
#include "text/number_rows.hpp"

namespace celltally {

void bind_text(py::module_& module) {
  module.def("parse_number_rows", &parse_number_rows, "lines"_a, "delimiter"_a, "is_number"_a,
             "values"_a, "workers"_a, ReleaseGil());
}

}  // namespace celltally
