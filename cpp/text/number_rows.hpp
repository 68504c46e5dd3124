// Delimited lines of plain numbers. Single-cell matrices are nearly all "0", and a general reader
// spends on each of those what it spends on any number.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/parallel.hpp"

namespace celltally {

// Fills `values`, lines by columns of numbers, and returns the other columns' cells, line by line.
// Returns nothing if any line has too few or too many cells, or a cell that is not plain.
std::optional<std::vector<std::string_view>> parse_number_rows(
    const std::vector<std::string_view>& lines, char delimiter, const std::vector<bool>& is_number,
    Eigen::Ref<RowMatrix> values, const Workers& workers);

}  // namespace celltally
