// How all the genes of a sample compare with its fit.
#pragma once

#include "core/parallel.hpp"

namespace celltally::joint {

using IndexMatrix = Eigen::Matrix<std::int64_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A fit of some samples, extended to all their genes. Amounts to folds have a row per sample.
struct WholeFit {
  MatrixView profiles;    // genes by the types and, last, the unexplained RNA
  MatrixView covariates;  // genes by covariates
  RowMatrixView amounts;
  RowMatrixView effects;
  VectorView floors;  // added to the fit of every gene
  VectorView folds;   // how far above its fit a gene must lie to be an outlier
  bool with_ratios;   // or else they are all one
};

// One row per sample. Shares are of the sample's total, once the effects are removed.
struct Excess {
  Vector outlying;    // the share that outliers hold above their fold
  IndexMatrix genes;  // those farthest above the types' part of the fit, in order
  RowMatrix gene_folds;
  RowMatrix gene_shares;  // what each holds beyond that part
  RowMatrix ratios;       // per type: the mean ratio of the bulk to the fit, over the type's RNA
};

// `bulk` is samples by genes, with NaN where a value is missing.
Excess find_excess(const WholeFit& fit, const RowMatrixView& bulk, Index n_listed,
                   const Workers& workers);

}  // namespace celltally::joint
