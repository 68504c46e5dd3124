// The amount of each type's RNA in each spot, given the profiles.
#pragma once

#include "count_model.hpp"

namespace celltally::spatial {

struct Stopping {
  int max_steps;
  double tolerance;  // of the largest change of a share in one step
};

struct SpotFits {
  RowMatrix amounts;  // spots by types; zero for a spot without counts
  Flags converged;
};

// Maximizes the log likelihood plus the sum of prior * log(share), by Newton steps from `start`.
// A spot's answer does not depend on the others in its tile.
SpotFits fit_spots(const SpotTiles& spots, const CountModel& model, const RowMatrixView& prior,
                   const RowMatrixView& start, Stopping stopping, const Workers& workers);

}  // namespace celltally::spatial
