// MuSiC's weighted non-negative least squares (Wang et al. 2019).
#pragma once

#include "music_basis.hpp"

namespace celltally {

struct MusicOptions {
  int max_rounds = 1000;  // of reweighting; 0 gives plain non-negative least squares
  double tolerance = 0.01;
  double nu = 1e-4;  // bounds a gene's weight
  // For a stage of the tree: each type's parent, and the share that each parent's types must sum
  // to, samples by parents. Both empty for a free fit.
  Indices parents;
  RowMatrix parent_shares;
};

// One row per sample; NaN for a sample without counts.
struct MusicFit {
  RowMatrix fractions, variances, weights;
  Vector r_squared;
  Indices rounds;
  Flags converged;
};

// `bulk` is samples by the basis's genes. Zeros and missing values are left out.
MusicFit fit_music(const MusicBasis& basis, const RowMatrixView& bulk, const MusicOptions& options,
                   const Workers& workers);

}  // namespace celltally
