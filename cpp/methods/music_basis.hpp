// MuSiC's view of a reference (Wang et al. 2019): means and variances across donors.
#pragma once

#include <vector>

#include "reference/moments.hpp"

namespace celltally {

// One donor's departure from the mean shares of the types that it holds.
struct DonorDeviation {
  std::vector<Index> types;
  Matrix shares;  // genes by those types; summed over donors, its outer products give covariances
};

// Genes by types.
struct MusicBasis {
  Matrix design;    // mean share times size: counts per cell
  Matrix variance;  // of the share between donors, less whatever `deviations` accounts for
  std::vector<DonorDeviation> deviations;  // empty unless the covariance was asked for
  Vector sizes;
};

// `sizes` may be empty, for the mean over donors of the mean total per cell.
MusicBasis build_music_basis(const Moments& moments, const Indices& genes, const Vector& sizes,
                             bool covariance, const Workers& workers);

}  // namespace celltally
