// Where a gene changes with the trait, which is the first term of the design: nowhere, in one cell
// type, or in all. Each such hypothesis has a size, and is weighed by its marginal likelihood.
#pragma once

#include <optional>

#include "gene_model.hpp"

namespace celltally::expression {

// Changes are in natural logarithms, for one unit of the trait.
struct Hypotheses {
  Vector sizes;         // positive; each is tried upward and downward
  double size_spread;   // of a change in one type around its size, relative to that size
  Vector type_spreads;  // the same for a change in all types, each tried in turn
  // The control group's value of the trait, if the prior levels hold there and not on average.
  std::optional<double> baseline;
  Vector composition_error;  // per type: the deviation of a change that is only apparent
  Matrix factors;            // samples by factors: variation that many genes share
  // A change in all known types says nothing of the unexplained RNA: its change has mean zero, and
  // so many times the spread.
  double unknown_spread;

  // Sizes vary fastest: one type (types by sizes), all types (spreads by sizes), and then none.
  Index count(Index types) const { return (types + type_spreads.size()) * sizes.size() + 1; }
};

// Genes by hypotheses: the likelihoods, with both directions averaged, up to a factor per gene.
FloatRows change_likelihoods(const GeneModel& model, const Hypotheses& hypotheses,
                             const Workers& workers);

// The posterior of changes in one direction.
struct Direction {
  // Genes by types: the probability, and that times the change's mean and mean square.
  RowMatrix mass, sum, squares;
  RowMatrix beyond;  // genes by types: the probability of a change past the threshold
  Vector anywhere;   // per gene: the same for a change in any type
};

struct Changes {
  Direction up, down;
};

Changes change_posteriors(const GeneModel& model, const Hypotheses& hypotheses,
                          const VectorView& prior, double threshold, const Workers& workers);

}  // namespace celltally::expression
