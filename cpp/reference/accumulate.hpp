// The one pass from cells to moments.
#pragma once

#include <algorithm>
#include <vector>

#include "core/parallel.hpp"
#include "lines.hpp"

namespace celltally {

// The part of the moments that a block adds to.
struct Accumulators {
  Eigen::Ref<RowMatrix> sums, squares;  // groups by the block's genes
  Eigen::Ref<Vector> totals;            // of the block's cells
};

namespace detail {

template <class Value>
CELLTALLY_VECTORIZED double add_dense_cell(const Value* values, Index size, double* sums,
                                           double* squares) {
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (Index gene = 0; gene < size; ++gene) {
    const auto value = static_cast<double>(values[gene]);
    sums[gene] += value;
    squares[gene] += value * value;
    total += value;
  }
  return total;
}

template <class Value>
void add_group(const DenseLines<Value>& lines, const std::vector<Index>& cells, Index group,
               std::vector<double>&, Accumulators& out) {
  for (const Index cell : cells) {
    const Value* values = lines.values + cell * lines.length;
    require(are_counts(values, lines.length), kNotCounts);
    out.totals[cell] += add_dense_cell(values, lines.length, out.sums.row(group).data(),
                                       out.squares.row(group).data());
  }
}

template <class Value, class Position>
void add_group(const SparseLines<Value, Position>& lines, const std::vector<Index>& cells,
               Index group, std::vector<double>& scratch, Accumulators& out) {
  const auto visit_cells = [&](auto visit) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const Index next = cells[std::min(i + 1, cells.size() - 1)];
      out.totals[cells[i]] += visit_line(lines, cells[i], next, scratch, visit);
    }
  };
  const Index entries = static_cast<Index>(cells.size()) * (lines.stored / lines.count);
  if (entries < 2 * lines.length) {
    double *sums = out.sums.row(group).data(), *squares = out.squares.row(group).data();
    visit_cells([=](Index gene, double value) {
      sums[gene] += value;
      squares[gene] += value * value;
    });
    return;
  }
  // Side by side, a gene's two moments cost one cache line, which repays a sweep over all genes.
  Eigen::Matrix2Xd moments = Eigen::Matrix2Xd::Zero(2, lines.length);
  visit_cells([pairs = moments.data()](Index gene, double value) {
    Eigen::Vector2d::Map(pairs + 2 * gene) += Eigen::Vector2d(value, value * value);
  });
  out.sums.row(group) += moments.row(0);
  out.squares.row(group) += moments.row(1);
}

// Group by group, so that one row of the moments stays in cache and belongs to one thread.
template <class Lines>
void add_cells(const Lines& lines, const Indices& groups, Accumulators& out,
               const Workers& workers) {
  std::vector<std::vector<Index>> members(out.sums.rows());
  for (Index cell = 0; cell < groups.size(); ++cell) {
    if (groups[cell] >= 0) members[groups[cell]].push_back(cell);
  }
  std::vector<Index> largest_first;
  for (Index group = 0; group < out.sums.rows(); ++group) {
    if (!members[group].empty()) largest_first.push_back(group);
  }
  std::sort(largest_first.begin(), largest_first.end(),
            [&](Index a, Index b) { return members[a].size() > members[b].size(); });

  const auto tasks = static_cast<Index>(largest_first.size());
  std::vector<std::vector<double>> scratch(workers.used_for(tasks));
  workers.for_each(tasks, [&](Index task, int worker) {
    const Index group = largest_first[task];
    add_group(lines, members[group], group, scratch[worker], out);
  });
}

template <class Lines>
void add_genes(const Lines& lines, const Indices& groups, Accumulators& out,
               const Workers& workers) {
  constexpr Index kGenesPerTask = 64;
  const Index tasks = (lines.count + kGenesPerTask - 1) / kGenesPerTask;
  const Index n_groups = out.sums.rows();
  std::vector<std::vector<double>> scratch(workers.used_for(tasks));
  Matrix totals = Matrix::Zero(groups.size(), workers.used_for(tasks));
  workers.for_each(tasks, [&](Index task, int worker) {
    double* cell_totals = totals.col(worker).data();
    Eigen::Matrix2Xd moments(2, n_groups + 1);  // the first column takes the unlabelled cells
    const Index end = std::min(lines.count, (task + 1) * kGenesPerTask);
    for (Index gene = task * kGenesPerTask; gene < end; ++gene) {
      moments.setZero();
      visit_line(lines, gene, gene + 1, scratch[worker], [&](Index cell, double value) {
        moments.col(groups[cell] + 1) += Eigen::Vector2d(value, value * value);
        cell_totals[cell] += value;
      });
      out.sums.col(gene) += moments.row(0).tail(n_groups).transpose();
      out.squares.col(gene) += moments.row(1).tail(n_groups).transpose();
    }
  });
  out.totals += (groups.array() >= 0).select(totals.rowwise().sum(), 0.0);
}

}  // namespace detail

// Adds a block to the moments. `groups` gives each cell's row of them, or -1 to leave it out.
template <class Lines>
void accumulate(const Lines& lines, bool lines_are_cells, const Indices& groups, Accumulators& out,
                const Workers& workers) {
  const Index cells = lines_are_cells ? lines.count : lines.length;
  const Index genes = lines_are_cells ? lines.length : lines.count;
  require(groups.size() == cells && out.totals.size() == cells && out.sums.cols() == genes &&
              out.squares.cols() == genes && out.squares.rows() == out.sums.rows(),
          "its matrix does not match its lists of cells and genes");
  require(all_within(groups, -1, out.sums.rows()), "a cell's group is out of range");
  detail::check_layout(lines);
  if (cells == 0 || genes == 0) return;
  if (lines_are_cells) {
    detail::add_cells(lines, groups, out, workers);
  } else {
    detail::add_genes(lines, groups, out, workers);
  }
}

}  // namespace celltally
