#include "clts.hpp"

#include <cmath>
#include <limits>
#include <utility>
#include <vector>

namespace celltally {
namespace {

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

Index best_baseline(const RowMatrixView& cells, double min_cells) {
  const Matrix large = (cells.array() >= min_cells).cast<double>();
  const Vector shared = large * large.colwise().sum().transpose() - large.rowwise().sum();
  const auto merit = [&](Index sample) {
    return std::pair(shared[sample], cells.row(sample).sum());
  };
  Index best = 0;
  for (Index sample = 1; sample < cells.rows(); ++sample) {
    if (merit(sample) > merit(best)) best = sample;
  }
  return best;
}

// Each type's size on the baseline's scale, over the samples linked so far; NaN if none holds it.
Vector linked_sizes(const RowMatrixView& sizes, const RowMatrixView& cells, double min_cells,
                    const CltsFit& fit) {
  Vector weighted = Vector::Zero(sizes.cols()), weight = weighted;
  for (Index sample = 0; sample < sizes.rows(); ++sample) {
    if (!(fit.slope[sample] > 0)) continue;
    for (Index type = 0; type < sizes.cols(); ++type) {
      if (cells(sample, type) < min_cells) continue;
      const double size = (sizes(sample, type) - fit.intercept[sample]) / fit.slope[sample];
      weighted[type] += cells(sample, type) * size;
      weight[type] += cells(sample, type);
    }
  }
  return weighted.cwiseQuotient(weight);
}

void fit_line(const Vector& known, const Vector& own, bool affine, Index sample, CltsFit& fit) {
  const Vector x = known.array() - known.mean(), y = own.array() - own.mean();
  if (affine && x.squaredNorm() > 0) {
    fit.slope[sample] = x.dot(y) / x.squaredNorm();
    fit.intercept[sample] = own.mean() - fit.slope[sample] * known.mean();
  } else {
    fit.slope[sample] = known.dot(own) / known.squaredNorm();
  }
  if (known.size() >= 3) fit.correlation[sample] = x.dot(y) / (x.norm() * y.norm());
  fit.shared_types[sample] = known.size();
}

// Fits every unlinked sample that shares a type with the linked ones. Returns whether any did.
bool link_samples(const RowMatrixView& sizes, const RowMatrixView& cells, double min_cells,
                  bool affine, CltsFit& fit) {
  const Vector known = linked_sizes(sizes, cells, min_cells, fit);
  bool linked_any = false;
  for (Index sample = 0; sample < sizes.rows(); ++sample) {
    if (fit.shared_types[sample] > 0) continue;
    std::vector<Index> shared;
    for (Index type = 0; type < sizes.cols(); ++type) {
      if (cells(sample, type) >= min_cells && !std::isnan(known[type])) shared.push_back(type);
    }
    if (shared.empty()) continue;
    fit_line(known(shared), sizes.row(sample)(shared).transpose(), affine, sample, fit);
    linked_any = true;
  }
  return linked_any;
}

}  // namespace

CltsFit fit_clts(const RowMatrixView& sizes, const RowMatrixView& cells,
                 const CltsOptions& options) {
  const Index n = sizes.rows();
  require(sizes.size() > 0 && cells.rows() == n && cells.cols() == sizes.cols(),
          "sizes and cell counts must have one shape");
  require(options.baseline < n, "the baseline is out of range");
  const Index baseline =
      options.baseline >= 0 ? options.baseline : best_baseline(cells, options.min_cells);
  const Vector missing = Vector::Constant(n, kMissing);
  CltsFit fit{baseline, missing, Vector::Zero(n), missing, Indices::Zero(n), {}};
  fit.slope[baseline] = fit.correlation[baseline] = 1;
  fit.shared_types[baseline] =
      std::max<Index>(1, (cells.row(baseline).array() >= options.min_cells).count());

  link_samples(sizes, cells, options.min_cells, options.affine, fit);
  fit.direct = fit.shared_types.array() > 0;
  // Small groups are the last resort, and too noisy to carry an intercept.
  while (link_samples(sizes, cells, options.min_cells, options.affine, fit) ||
         link_samples(sizes, cells, 1, false, fit)) {
  }
  return fit;
}

}  // namespace celltally
