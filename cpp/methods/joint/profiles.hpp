// Each type's expression, and how well the reference knows it.
#pragma once

#include "reference/moments.hpp"

namespace celltally::joint {

// Genes by types, as shares of a type's RNA.
struct Profiles {
  Matrix mean;
  Matrix sampling_variance;  // of the mean, from the variance between cells
  Matrix molecules;          // the number behind each mean, were the cells to differ only by chance
};

// A donor's weight is n / (1 + n / ample_cells) for n cells, so that large donors count alike.
// `molecules_per_unit` turns the moments' values into counts.
Profiles build_profiles(const Moments& moments, const Indices& genes, double ample_cells,
                        double molecules_per_unit, const Workers& workers);

}  // namespace celltally::joint
