// Each type's expression in each sample: its conditional mean, given the bulk.
#pragma once

#include "gene_model.hpp"

namespace celltally::expression {

// Variation that many genes share. Variances are for residuals scaled to a variance of one.
struct SharedVariation {
  Matrix axes;       // samples by factors, orthonormal
  Matrix variances;  // factors by (the part that all types share, then each type's own)
  double noise;      // the variance along any axis that is the gene's own
};

// Rows run over the types and, within each, the samples. Columns are genes. The unit is that of
// exp(levels).
FloatRows sample_values(const GeneModel& model, const SharedVariation& shared,
                        const Workers& workers);

}  // namespace celltally::expression
