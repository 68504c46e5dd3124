// Each type's expression, and how well the reference knows it.
#pragma once

#include "reference/moments.hpp"

namespace celltally::joint {

constexpr double kPseudocount = 0.1;

// Genes by types, as shares of a type's RNA.
struct Profiles {
  Matrix mean;
  Matrix cell_variance;
  Matrix donor_variance;  // between donors, beyond what their cells' variance explains
  Matrix cells;           // the number of equally weighted cells that the mean is worth
  Vector donors;          // per type: the number of equally weighted donors that it is worth
  Vector depth;           // per type: molecules per cell
};

// `molecules_per_unit` turns the moments' values into counts.
Profiles build_profiles(const Moments& moments, const Indices& genes, double molecules_per_unit,
                        const Workers& workers);

}  // namespace celltally::joint
