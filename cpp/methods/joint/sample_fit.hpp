// The fit of one bulk sample:
// log bulk ~ Student's t around log(profiles * amounts) + covariates * effects.
#pragma once

#include "core/parallel.hpp"

namespace celltally::joint {

// One row per gene. The last profile is that of the unexplained RNA.
struct GeneModel {
  MatrixView profiles;
  MatrixView covariates;  // their effects have standard normal priors
  VectorView weight;
  VectorView variance;  // of the log residual; empty to estimate one for all genes in each sample
};

struct Likelihood {
  double degrees_of_freedom;
  double floor;            // the share of the RNA that is added inside both logarithms
  double least_sd;         // of the log residual, where it is estimated
  double explained_prior;  // the log prior is this times log(1 - the unexplained share)
};

// One row per sample, with NaN for what is missing or unknown.
struct Samples {
  RowMatrixView values;
  VectorView limits;       // half of one read's worth, or zero if the sample is deep
  VectorView unexplained;  // the share at which the unexplained RNA is held
};

struct Stopping {
  int max_steps;
  double tolerance;  // of a step's summed change, as a share of the RNA
};

struct SampleFits {
  RowMatrix amounts;  // of RNA, one for each profile
  RowMatrix effects;
  Flags converged;
  Vector sd;              // the scale of the t distribution
  Vector misfit;          // the weighted root mean square of the log residuals
  Vector correlation;     // weighted, between the logarithms of the bulk and its fit
  RowMatrix information;  // of the amounts: a square matrix in each row; only if asked for
};

// `start` holds each sample's amounts and then its effects to begin from, or is empty.
SampleFits fit_samples(const GeneModel& model, const Likelihood& likelihood, const Samples& samples,
                       const RowMatrixView& start, const Stopping& stopping, bool with_information,
                       const Workers& workers);

// Per sample: about half of one read's worth if it is shallow enough to hold zeros, else zero.
Vector detection_limits(const RowMatrixView& values, const Workers& workers);

}  // namespace celltally::joint
