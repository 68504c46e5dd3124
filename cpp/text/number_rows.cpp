#include "number_rows.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <string>

namespace celltally {
namespace {

struct Run {
  bool of_numbers;
  Index cells;
};

// Reads the cells of one line in turn. After the last, it stands one past the line's end.
class Line {
 public:
  Line(std::string_view text, char delimiter) : text_(text), delimiter_(delimiter) {
    if (!text_.empty() && text_.back() == '\n') text_.remove_suffix(1);
  }

  bool is_finished() const { return at_ > text_.size(); }

  bool read_text(std::string_view& cell) {
    if (is_finished()) return false;
    const bool quoted = at_ < text_.size() && text_[at_] == '"';
    const std::size_t end = quoted ? text_.find('"', at_ + 1) : cell_end();
    if (end == text_.npos) return false;
    cell = text_.substr(at_ + quoted, end - at_ - quoted);
    return step_past(end + quoted);
  }

  bool read_numbers(double* values, Index count) {
    const char zeros[] = {'0', delimiter_, '0', delimiter_, '0', delimiter_, '0', delimiter_};
    std::fill_n(values, count, 0.0);
    for (Index i = 0; i < count;) {
      if (i + 4 <= count && at_ + 8 <= text_.size() && !std::memcmp(&text_[at_], zeros, 8)) {
        i += 4;
        at_ += 8;
      } else if (!read_number(values[i++])) {
        return false;
      }
    }
    return true;
  }

 private:
  static constexpr std::size_t kExactDigits = 15;

  std::size_t cell_end() const { return std::min(text_.find(delimiter_, at_), text_.size()); }

  bool ends_cell(std::size_t end) const { return end == text_.size() || text_[end] == delimiter_; }

  bool step_past(std::size_t end) {
    at_ = end + 1;
    return ends_cell(end);
  }

  bool read_number(double& value) {
    if (at_ >= text_.size()) return false;
    const std::size_t limit = std::min(text_.size(), at_ + kExactDigits);
    std::size_t end = at_;
    std::int64_t whole = 0;
    for (; end < limit && text_[end] >= '0' && text_[end] <= '9'; ++end) {
      whole = 10 * whole + (text_[end] - '0');
    }
    if (end > at_) {
      if (end + 2 <= text_.size() && text_[end] == '.' && text_[end + 1] == '0') end += 2;
      value = static_cast<double>(whole);
      if (ends_cell(end)) return step_past(end);
    }
    return read_decimal(value);
  }

  bool read_decimal(double& value) {
    while (at_ + 1 < text_.size() && text_[at_] == ' ' && delimiter_ != ' ') ++at_;
#ifdef __cpp_lib_to_chars
    const auto [end, fault] = std::from_chars(&text_[at_], text_.data() + text_.size(), value);
    return fault == std::errc{} && step_past(end - text_.data());
#else  // Apple's library has no from_chars for doubles
    const std::string cell(text_.substr(at_, cell_end() - at_));
    char* end = nullptr;
    value = std::strtod(cell.c_str(), &end);
    return end != cell.c_str() && step_past(at_ + (end - cell.c_str()));
#endif
  }

  std::string_view text_;
  char delimiter_;
  std::size_t at_ = 0;
};

bool parse_line(Line line, const std::vector<Run>& runs, double* values, std::string_view* texts) {
  for (const Run& run : runs) {
    if (run.of_numbers) {
      if (!line.read_numbers(values, run.cells)) return false;
      values += run.cells;
    } else if (!line.read_text(*texts++)) {
      return false;
    }
  }
  return line.is_finished();
}

}  // namespace

std::optional<std::vector<std::string_view>> parse_number_rows(
    const std::vector<std::string_view>& lines, char delimiter, const std::vector<bool>& is_number,
    Eigen::Ref<RowMatrix> values, const Workers& workers) {
  const auto rows = static_cast<Index>(lines.size());
  require(values.rows() == rows &&
              values.cols() == std::count(is_number.begin(), is_number.end(), true),
          "the values must be lines by columns of numbers");
  std::vector<Run> runs;
  for (const bool number : is_number) {
    if (!number || runs.empty() || !runs.back().of_numbers) runs.push_back({number, 0});
    ++runs.back().cells;
  }

  constexpr Index kLinesPerTask = 16;
  const Index text_columns = static_cast<Index>(is_number.size()) - values.cols();
  std::vector<std::string_view> texts(rows * text_columns);
  std::atomic<bool> plain{true};
  workers.for_each((rows + kLinesPerTask - 1) / kLinesPerTask, [&](Index task, int) {
    const Index end = std::min(rows, (task + 1) * kLinesPerTask);
    for (Index row = task * kLinesPerTask; row < end && plain; ++row) {
      if (!parse_line({lines[row], delimiter}, runs, values.data() + row * values.outerStride(),
                      texts.data() + row * text_columns)) {
        plain = false;
      }
    }
  });
  if (!plain) return std::nullopt;
  return texts;
}

}  // namespace celltally
