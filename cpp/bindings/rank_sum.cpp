#include "reference/rank_sum.hpp"

#include "bindings.hpp"

namespace celltally {

void bind_rank_sum(py::module_& module) {
  module.def("rank_sum_test", &rank_sum_test, "values"_a, "in_first"_a, "starts"_a, "n_first"_a,
             "n_second"_a, "workers"_a, ReleaseGil());
}

}  // namespace celltally
