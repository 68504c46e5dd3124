#include "reference/accumulate.hpp"

#include "bindings.hpp"

namespace celltally {
namespace {

template <class Number>
using Array = py::array_t<Number, py::array::c_style>;
using Sums = py::EigenDRef<RowMatrix>;  // takes a range of columns, which a plain Ref refuses

Eigen::Ref<RowMatrix> with_whole_rows(Sums& sums) {
  require(sums.innerStride() == 1 || sums.cols() <= 1, "the moments must be stored row by row");
  Eigen::Map<RowMatrix, 0, Eigen::OuterStride<>> rows(sums.data(), sums.rows(), sums.cols(),
                                                      Eigen::OuterStride<>(sums.outerStride()));
  return rows;
}

template <class Lines>
void run(const Lines& lines, bool by_cell, const Indices& groups, Accumulators out,
         const Workers& workers) {
  const py::gil_scoped_release released;
  accumulate(lines, by_cell, groups, out, workers);
}

template <class Value, class Position>
void bind_sparse(py::module_& module) {
  module.def(
      "accumulate_sparse",
      [](const Array<Value>& values, const Array<Position>& positions,
         const Array<std::int64_t>& starts, Index length, bool by_cell, const Indices& groups,
         Sums sums, Sums squares, Eigen::Ref<Vector> totals, const Workers& workers) {
        require(starts.size() >= 1 && values.size() == positions.size(),
                "its sparse arrays differ in length");
        const SparseLines<Value, Position> lines{values.data(), positions.data(),
                                                 starts.data(), starts.size() - 1,
                                                 length,        values.size()};
        run(lines, by_cell, groups, {with_whole_rows(sums), with_whole_rows(squares), totals},
            workers);
      },
      "values"_a.noconvert(), "positions"_a.noconvert(), "starts"_a, "length"_a, "by_cell"_a,
      "groups"_a, "sums"_a, "squares"_a, "totals"_a, "workers"_a);
}

template <class Value>
void bind_layouts(py::module_& module) {
  bind_sparse<Value, std::int32_t>(module);
  bind_sparse<Value, std::int64_t>(module);
  module.def(
      "accumulate_dense",
      [](const Array<Value>& values, bool by_cell, const Indices& groups, Sums sums, Sums squares,
         Eigen::Ref<Vector> totals, const Workers& workers) {
        require(values.ndim() == 2, "its counts are not a matrix");
        const DenseLines<Value> lines{values.data(), values.shape(0), values.shape(1)};
        run(lines, by_cell, groups, {with_whole_rows(sums), with_whole_rows(squares), totals},
            workers);
      },
      "values"_a.noconvert(), "by_cell"_a, "groups"_a, "sums"_a, "squares"_a, "totals"_a,
      "workers"_a);
}

}  // namespace

void bind_accumulate(py::module_& module) {
  bind_layouts<float>(module);
  bind_layouts<double>(module);
  bind_layouts<std::int32_t>(module);
  bind_layouts<std::int64_t>(module);
}

}  // namespace celltally
