#include "core/gather.hpp"

#include <cstring>

#include "bindings.hpp"

namespace celltally {
namespace {

// Reads a NumPy matrix in place, with any strides, also negative or unaligned ones.
template <class Value>
struct StridedTable {
  const char* data;
  Index shape[2], strides[2];

  Index rows() const { return shape[0]; }
  Index cols() const { return shape[1]; }
  Value operator()(Index row, Index column) const {
    Value value;
    std::memcpy(&value, data + row * strides[0] + column * strides[1], sizeof value);
    return value;
  }
};

template <class Value>
void bind_gather_of(py::module_& module) {
  module.def(
      "gather",
      [](const py::array_t<Value>& values, const Indices& rows, const Indices& columns,
         const Vector& factors, Eigen::Ref<RowMatrix> out, const Workers& workers) {
        require(values.ndim() == 2, "the bulk is not a matrix");
        const StridedTable<Value> table{static_cast<const char*>(values.py::array::data()),
                                        {values.shape(0), values.shape(1)},
                                        {values.strides(0), values.strides(1)}};
        const py::gil_scoped_release released;
        gather(table, rows, columns, factors, out, workers);
      },
      "values"_a.noconvert(), "rows"_a, "columns"_a, "factors"_a, "out"_a, "workers"_a);
}

}  // namespace

void bind_gather(py::module_& module) {
  bind_gather_of<float>(module);
  bind_gather_of<double>(module);
}

}  // namespace celltally
