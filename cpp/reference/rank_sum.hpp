// Wilcoxon's rank-sum test on sparse counts. The zeros are one tie, so only the rest is sorted.
#pragma once

#include "core/parallel.hpp"

namespace celltally {

// Two-sided p-values by the normal approximation, corrected for ties. Gene g's stored values are
// those from starts[g] to starts[g + 1], and `in_first` tells each value's side.
Vector rank_sum_test(const Eigen::Ref<const Eigen::VectorXf>& values,
                     const Eigen::Ref<const Flags>& in_first, const Indices& starts, Index n_first,
                     Index n_second, const Workers& workers);

}  // namespace celltally
