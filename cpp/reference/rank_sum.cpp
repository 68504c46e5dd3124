#include "rank_sum.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace celltally {
namespace {

// `first` and `second` hold each side's positive values, sorted; its other cells are zero.
double p_value(const std::vector<float>& first, const std::vector<float>& second, double n_first,
               double n_second) {
  double wins = 0, ties = 0, second_below = 0;
  const auto add_tie = [&](double of_first, double of_second) {
    const double size = of_first + of_second;
    wins += of_first * (second_below + of_second / 2);
    second_below += of_second;
    ties += size * size * size - size;
  };
  add_tie(n_first - first.size(), n_second - second.size());
  for (auto a = first.begin(), b = second.begin(); a != first.end() || b != second.end();) {
    const float value = a == first.end() ? *b : b == second.end() ? *a : std::min(*a, *b);
    const auto is_larger = [&](float other) { return other > value; };
    const auto next_a = std::find_if(a, first.end(), is_larger);
    const auto next_b = std::find_if(b, second.end(), is_larger);
    add_tie(next_a - a, next_b - b);
    a = next_a;
    b = next_b;
  }
  const double n = n_first + n_second;
  const double variance = n_first * n_second / 12 * (n + 1 - ties / (n * (n - 1)));
  if (!(variance > 0)) return 1;
  return std::erfc(std::abs(wins - n_first * n_second / 2) / std::sqrt(2 * variance));
}

}  // namespace

Vector rank_sum_test(const Eigen::Ref<const Eigen::VectorXf>& values,
                     const Eigen::Ref<const Flags>& in_first, const Indices& starts, Index n_first,
                     Index n_second, const Workers& workers) {
  require(starts.size() > 0 && in_first.size() == values.size() &&
              all_within(starts, 0, values.size() + 1) &&
              std::is_sorted(starts.begin(), starts.end()),
          "the sparse indices are out of range");
  Vector p(starts.size() - 1);
  workers.for_each(p.size(), [&](Index gene, int) {
    std::vector<float> sides[2];
    for (Index i = starts[gene]; i < starts[gene + 1]; ++i) {
      if (values[i] > 0) sides[in_first[i] ? 0 : 1].push_back(values[i]);
    }
    for (auto& side : sides) std::sort(side.begin(), side.end());
    p[gene] = p_value(sides[0], sides[1], n_first, n_second);
    workers.advance();
  });
  return p;
}

}  // namespace celltally
