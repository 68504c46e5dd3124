// The fit of one bulk sample: log bulk ~ Student's t around log(profiles * amounts).
#pragma once

#include "core/parallel.hpp"

namespace celltally::joint {

constexpr double kTail = 5;  // the degrees of freedom of the t distribution

// One row per gene.
struct GeneModel {
  MatrixView profiles;   // by types
  VectorView floor;      // a share of the RNA that is added inside both logarithms
  VectorView variance;   // of the log residual
  RowMatrixView weight;  // one row for all samples, or one for each
};

// Samples by genes, with NaN where a value is missing.
struct Samples {
  RowMatrixView values;
  VectorView limits;  // per sample: half of one read's worth, or zero if it is deep
};

struct Stopping {
  int max_steps;
  double tolerance;  // of a step's summed change, as a share of the RNA
};

struct SampleFits {
  RowMatrix amounts;  // of RNA: samples by types
  Flags converged;
  Vector misfit;          // the weighted root mean square of the log residuals
  Vector correlation;     // weighted, between the logarithms of bulk and fit; only without a start
  RowMatrix information;  // each row a types-by-types matrix; only if asked for
};

// `start` holds amounts to begin from, or is empty.
SampleFits fit_samples(const GeneModel& model, const Samples& samples, const RowMatrixView& start,
                       const Stopping& stopping, bool with_information, const Workers& workers);

// Per sample: about half of one read's worth if it is shallow enough to hold zeros, else zero.
Vector detection_limits(const RowMatrixView& values, const Workers& workers);

}  // namespace celltally::joint
