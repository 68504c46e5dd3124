// Each gene's counts across a cohort, as a sum over cell types:
//   log count[i] = log(sum over k of amounts[i, k] exp(levels[k])) + design[i] . effects + error[i]
// docs/expression.md states the priors and the variance of the error.
#pragma once

#include "core/parallel.hpp"
#include "core/types.hpp"

namespace celltally::expression {

using FloatRows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

struct GeneModel {
  RowMatrix log_counts;   // genes by samples; NaN where missing
  Matrix amounts;         // samples by types: RNA, in proportion to the sample's depth
  Matrix design;          // samples by terms, centred
  Vector sample_weights;  // per sample: a factor on its precision

  RowMatrix levels;   // genes by types, as logarithms
  RowMatrix effects;  // genes by terms
  Vector variance;    // per gene: the factor on the variance of its errors

  RowMatrix prior_levels;       // genes by types
  Matrix prior_covariance;      // of the levels around those, alike for all genes
  RowMatrix sampling_variance;  // genes by types: added to that covariance's diagonal
  Vector prior_variance;        // per gene
  double prior_df;

  double dispersion;   // the variance of a type's log expression between samples
  Index known_types;   // the first so many are the reference's; one more is the unexplained RNA
  double correlation;  // of that variation between two types of one sample

  Index genes() const { return log_counts.rows(); }
  Index samples() const { return amounts.rows(); }
  Index types() const { return amounts.cols(); }
  Index terms() const { return design.cols(); }

  void check() const;
  Matrix prior_precision(Index gene) const;
};

// One gene's model, to first order around given levels and effects.
struct Linearization {
  Matrix columns;    // samples by (each type's share of the gene, then the caller's own columns)
  Vector residuals;  // zero where missing
  Vector weights;    // the errors' precisions if the gene's variance factor were 1; 0 where missing
  Index observed = 0;

  Linearization(const GeneModel& model, Index more_columns);
  void set(const GeneModel& model, Index gene, const VectorView& levels, const VectorView& effects);
};

// Runs task(gene, linearization) for every gene, with one Linearization for each block of genes.
void for_each_gene(const GeneModel& model, Index more_columns, const Workers& workers,
                   const std::function<void(Index, Linearization&)>& task);

// The inverse of a positive definite matrix, and the logarithm of that matrix's determinant.
struct Inverse {
  Matrix matrix;
  double log_determinant;

  explicit Inverse(const MatrixView& positive_definite);
};

struct GeneEstimates {
  RowMatrix levels, effects;  // the posterior mode
  Vector variance;            // moderated by the prior
  Vector own_variance, df;    // from the gene's residuals alone
  RowMatrix shares;           // genes by types: the mean share of the gene's RNA
  RowMatrix level_variance;   // genes by types
  RowMatrix data_share;       // genes by types: how far the estimate follows the true level
  Vector precision;           // per gene: of one sample's log count, on average

  // Only if `for_cohort`: what the parameters that all genes share are learned from.
  RowMatrix residuals, weights;  // genes by samples
  // The gradient and information of a gene's marginal likelihood in its prior levels.
  RowMatrix gradient, information;  // genes by types, and by types squared
};

// At most `steps` Gauss-Newton steps for each gene, from the model's own levels and effects.
GeneEstimates fit_type_levels(const GeneModel& model, int steps, bool for_cohort,
                              const Workers& workers);

}  // namespace celltally::expression
