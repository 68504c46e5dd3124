// What a cohort tells of each gene, given its samples' amounts.
#pragma once

#include "sample_fit.hpp"

namespace celltally::joint {

// Prior standard deviations, all on the log scale.
struct GenePriors {
  double bias;   // shared by the types: how differently the two protocols capture the gene
  double shift;  // of one type's value
  double noise;  // between the samples
};

struct GeneFits {
  Matrix profiles;  // as the bulk's protocol and donors show them
  Vector bias;
  Vector noise;  // the variance of the log residual between samples
};

GeneFits fit_genes(const MatrixView& profiles, double floor_share, const Samples& samples,
                   const MatrixView& amounts, const GenePriors& priors, const Workers& workers);

}  // namespace celltally::joint
