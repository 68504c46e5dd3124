// What the spots say of the profiles, given the amounts: the sums of one EM step.
#pragma once

#include "count_model.hpp"

namespace celltally::spatial {

// Both are types by genes, summed over spots with the weight 1 / (1 + dispersion * mean).
struct GeneSums {
  RowMatrix counts;    // of the gene, shared out among the types by their parts of its mean
  RowMatrix exposure;  // the type's amount
};

// The sums are the same for any number of threads.
GeneSums sum_by_gene(const SpotTiles& spots, const CountModel& model, const RowMatrixView& amounts,
                     const Workers& workers);

}  // namespace celltally::spatial
