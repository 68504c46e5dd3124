// Checked reading of a block of counts, line by line.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "core/types.hpp"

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

namespace detail {

template <class Value>
CELLTALLY_VECTORIZED bool are_counts(const Value* values, Index size) {
  int faults = 0;
  for (Index i = 0; i < size; ++i) {
    faults |= !(values[i] >= Value{0}) | !(values[i] <= std::numeric_limits<Value>::max());
  }
  return faults == 0;
}

template <class Value>
CELLTALLY_VECTORIZED double sum_of(const Value* values, Index size) {
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (Index i = 0; i < size; ++i) total += static_cast<double>(values[i]);
  return total;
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

inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

// Calls visit(position, value) for a line's entries and returns their total. Meanwhile the line
// that comes `next` is fetched, since the processor cannot guess where it lies.
template <class Value, class Visit>
double visit_line(const DenseLines<Value>& lines, Index line, Index, std::vector<double>&,
                  Visit visit) {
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
double visit_line(const SparseLines<Value, Position>& lines, Index line, Index next,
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
    constexpr Index kRun = 8;
    for (Index first = 0; first < size; first += kRun) {
      const Index ahead = std::min<Index>(lines.starts[next] + first, lines.stored - 1);
      prefetch(lines.values + ahead);
      prefetch(lines.positions + ahead);
      for (Index i = first; i < std::min(first + kRun, size); ++i) {
        visit(positions[i], static_cast<double>(values[i]));
      }
    }
    return sum_of(values, size);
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

}  // namespace detail
}  // namespace celltally
