// L-BFGS-B, after Byrd, Lu, Nocedal and Zhu (1995).
#pragma once

#include <functional>

#include "core/types.hpp"

namespace celltally {

// Returns the value at x and fills the gradient.
using Objective = std::function<double(const Vector& x, Vector& gradient)>;

struct LbfgsbOptions {
  Index memory = 10;
  int max_iterations = 2000;
  double gradient_tolerance = 1e-8;  // on the largest entry of the projected gradient
};

struct LbfgsbResult {
  Vector x;
  double value;
  int iterations;
  bool converged;
};

// Bounds may be infinite.
LbfgsbResult minimize_lbfgsb(const Objective& objective, const Vector& start, const Vector& lower,
                             const Vector& upper, const LbfgsbOptions& options = {});

}  // namespace celltally
