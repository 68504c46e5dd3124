// CLTS (Lu et al. 2025): puts samples on one scale and keeps the differences in size between types.
#pragma once

#include "core/types.hpp"

namespace celltally {

struct CltsOptions {
  bool affine = false;
  Index baseline = -1;  // -1: the sample that shares most with the rest
  double min_cells = 10;
};

// Per sample: its sizes are about slope * (the baseline's) + intercept.
struct CltsFit {
  Index baseline;
  Vector slope;  // NaN for a sample that shares no type with the rest
  Vector intercept;
  Vector correlation;  // with the sizes that it was fitted to; NaN under three types
  Indices shared_types;
  Flags direct;  // fitted to the baseline itself, not through other samples or small groups
};

// `sizes` is the mean total count per cell; both inputs are samples by types.
CltsFit fit_clts(const RowMatrixView& sizes, const RowMatrixView& cells,
                 const CltsOptions& options);

}  // namespace celltally
