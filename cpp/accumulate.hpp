// The one pass from cells to moments.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "parallel.hpp"

namespace celltally {

// A line is the part of a block that is contiguous in memory: one cell, or one gene.
template <class Value>
struct DenseLines {
  const Value* values;
  Index count, length;
};

template <class Value, class Position>
struct SparseLines {
  const Value* values;
  const Position* positions;
  const std::int64_t* starts;  // count + 1 of them
  Index count, length, stored;
};

// The part of the moments that a block adds to.
struct Accumulators {
  Eigen::Ref<RowMatrix> sums, squares;  // groups by the block's genes
  Eigen::Ref<Vector> totals;            // of the block's cells
};

namespace detail {

template <class Value>
CELLTALLY_VECTORIZED bool are_counts(const Value* values, Index size) {
  int faults = 0;
  for (Index i = 0; i < size; ++i) {
    faults |= !(values[i] >= Value{0}) | !(values[i] <= std::numeric_limits<Value>::max());
  }
  return faults == 0;
}

template <class Position>
CELLTALLY_VECTORIZED bool is_strictly_monotone(const Position* positions, Index size) {
  int not_rising = 0, not_falling = 0;
  for (Index i = 1; i < size; ++i) {
    not_rising |= positions[i] <= positions[i - 1];
    not_falling |= positions[i] >= positions[i - 1];
  }
  return !(not_rising && not_falling);
}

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

constexpr const char* kNotCounts = "it holds negative, missing or infinite counts";
constexpr const char* kBadIndices = "its sparse indices are out of range";

template <class Value>
void check_layout(const DenseLines<Value>&) {}

template <class Value, class Position>
void check_layout(const SparseLines<Value, Position>& lines) {
  require(lines.starts[0] >= 0 && lines.starts[lines.count] <= lines.stored &&
              std::is_sorted(lines.starts, lines.starts + lines.count + 1),
          kBadIndices);
}

// Calls visit(position, value) for a line's entries and returns their total.
template <class Value, class Visit>
double visit_line(const DenseLines<Value>& lines, Index line, std::vector<double>&, Visit visit) {
  const Value* values = lines.values + line * lines.length;
  require(are_counts(values, lines.length), kNotCounts);
  double total = 0;
  for (Index position = 0; position < lines.length; ++position) {
    if (values[position] == 0) continue;
    const auto value = static_cast<double>(values[position]);
    visit(position, value);
    total += value;
  }
  return total;
}

template <class Value, class Position, class Visit>
double visit_line(const SparseLines<Value, Position>& lines, Index line,
                  std::vector<double>& scratch, Visit visit) {
  const Index size = lines.starts[line + 1] - lines.starts[line];
  if (size == 0) return 0;
  const Value* values = lines.values + lines.starts[line];
  const Position* positions = lines.positions + lines.starts[line];
  const auto in_range = [&](Index position) { return position >= 0 && position < lines.length; };
  require(are_counts(values, size), kNotCounts);

  double total = 0;
  if (is_strictly_monotone(positions, size)) {
    require(in_range(positions[0]) && in_range(positions[size - 1]), kBadIndices);
    for (Index i = 0; i < size; ++i) {
      const auto value = static_cast<double>(values[i]);
      visit(positions[i], value);
      total += value;
    }
    return total;
  }
  // A position may repeat, and its entries must be added before they are squared.
  scratch.resize(lines.length);
  for (Index i = 0; i < size; ++i) {
    require(in_range(positions[i]), kBadIndices);
    scratch[positions[i]] += static_cast<double>(values[i]);
  }
  for (Index i = 0; i < size; ++i) {
    double& value = scratch[positions[i]];
    visit(positions[i], value);
    total += value;
    value = 0;
  }
  return total;
}

template <class Lines>
double add_cell(const Lines& lines, Index cell, std::vector<double>& scratch, double* sums,
                double* squares) {
  return visit_line(lines, cell, scratch, [=](Index gene, double value) {
    sums[gene] += value;
    squares[gene] += value * value;
  });
}

template <class Value>
double add_cell(const DenseLines<Value>& lines, Index cell, std::vector<double>&, double* sums,
                double* squares) {
  const Value* values = lines.values + cell * lines.length;
  require(are_counts(values, lines.length), kNotCounts);
  return add_dense_cell(values, lines.length, sums, squares);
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
    for (const Index cell : members[group]) {
      out.totals[cell] += add_cell(lines, cell, scratch[worker], out.sums.row(group).data(),
                                   out.squares.row(group).data());
    }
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
      visit_line(lines, gene, scratch[worker], [&](Index cell, double value) {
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
