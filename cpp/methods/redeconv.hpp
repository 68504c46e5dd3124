// ReDeconv's model (Lu et al. 2025, equation 5): x ~ Normal(mean * f, c * variance * f).
#pragma once

#include "core/parallel.hpp"

namespace celltally {

struct RedeconvFit {
  RowMatrix amounts;  // samples by types, on each sample's own scale
  Flags converged;
};

// `mean` and `variance` are genes by types. `bulk` is samples by genes, with NaN where missing.
// The reweighted solver always runs; with `maximize_likelihood` its answer is only the start.
RedeconvFit fit_redeconv(const MatrixView& mean, const MatrixView& variance,
                         const RowMatrixView& bulk, bool maximize_likelihood,
                         const Workers& workers);

}  // namespace celltally
