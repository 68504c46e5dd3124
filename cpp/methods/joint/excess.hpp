// The RNA of genes that lie far above their fit.
#pragma once

#include "core/parallel.hpp"

namespace celltally::joint {

using IndexMatrix = Eigen::Matrix<std::int64_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// One row per sample. Shares are of the sample's total.
struct Excess {
  Vector share;
  IndexMatrix genes;  // those with the most, in order
  RowMatrix gene_shares;
};

// What `bulk`, samples by genes, holds above ceilings * amounts + allowances.
Excess find_excess(const MatrixView& ceilings, const RowMatrixView& amounts,
                   const VectorView& allowances, const RowMatrixView& bulk, Index n_listed,
                   const Workers& workers);

}  // namespace celltally::joint
