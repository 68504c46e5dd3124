#include "excess.hpp"

#include <vector>

#include "core/kernels.hpp"

namespace celltally::joint {
namespace {

// Turns the ceilings in `excess` into the excess over them, and returns its share of the total.
CELLTALLY_VECTORIZED double subtract(const double* bulk, double allowance, Index size,
                                     double* excess, double& total) {
  double sum = 0, all = 0;
#pragma omp simd reduction(+ : sum, all)
  for (Index i = 0; i < size; ++i) {
    const double above = bulk[i] - excess[i] - allowance;
    excess[i] = above > 0 ? above : 0;
    sum += excess[i];
    all += bulk[i] > 0 ? bulk[i] : 0;
  }
  total = all;
  return sum / all;
}

}  // namespace

Excess find_excess(const MatrixView& ceilings, const RowMatrixView& amounts,
                   const VectorView& allowances, const RowMatrixView& bulk, Index n_listed,
                   const Workers& workers) {
  const Index n_samples = bulk.rows(), n_genes = bulk.cols();
  require(ceilings.rows() == n_genes && amounts.cols() == ceilings.cols(), "shapes do not match");
  require(amounts.rows() == n_samples && allowances.size() == n_samples, "samples do not match");
  require(n_listed > 0 && n_listed <= n_genes, "the number of genes to list is out of range");
  Excess found{Vector(n_samples), IndexMatrix::Zero(n_samples, n_listed),
               RowMatrix::Zero(n_samples, n_listed)};
  std::vector<Vector> scratch(workers.used_for(n_samples), Vector(n_genes));
  workers.for_each(n_samples, [&](Index sample, int worker) {
    double *excess = scratch[worker].data(), total = 0;
    combine(ceilings, amounts.row(sample).transpose(), excess);
    found.share[sample] =
        subtract(bulk.row(sample).data(), allowances[sample], n_genes, excess, total);
    double* most = found.gene_shares.row(sample).data();
    std::int64_t* genes = found.genes.row(sample).data();
    for (Index gene = 0; gene < n_genes; ++gene) {
      Index place = n_listed - 1;
      if (excess[gene] <= most[place]) continue;
      for (; place > 0 && excess[gene] > most[place - 1]; --place) {
        most[place] = most[place - 1];
        genes[place] = genes[place - 1];
      }
      most[place] = excess[gene];
      genes[place] = gene;
    }
    found.gene_shares.row(sample) /= total;
    workers.advance();
  });
  return found;
}

}  // namespace celltally::joint
