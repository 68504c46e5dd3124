#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <stdexcept>

// Compiles a plain loop once per instruction set. Such a function must not throw, and gains
// nothing from the Eigen expressions in it.
#ifdef CELLTALLY_HAS_TARGET_CLONES
#define CELLTALLY_VECTORIZED __attribute__((target_clones("arch=x86-64-v3", "default")))
// For the few loops that do little but multiply, and so gain from AVX-512.
#define CELLTALLY_WIDELY_VECTORIZED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define CELLTALLY_VECTORIZED
#define CELLTALLY_WIDELY_VECTORIZED
#endif

namespace celltally {

using Index = Eigen::Index;
using Vector = Eigen::VectorXd;
using Indices = Eigen::Matrix<std::int64_t, Eigen::Dynamic, 1>;
using Flags = Eigen::Matrix<bool, Eigen::Dynamic, 1>;
using Matrix = Eigen::MatrixXd;
using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using VectorView = Eigen::Ref<const Vector>;
using MatrixView = Eigen::Ref<const Matrix>;
using RowMatrixView = Eigen::Ref<const RowMatrix>;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

inline bool all_within(const Indices& values, Index lowest, Index end) {
  return (values.array() >= lowest).all() && (values.array() < end).all();
}

}  // namespace celltally
