#include "excess.hpp"

#include <vector>

#include "core/kernels.hpp"
#include "vector_math.hpp"

namespace celltally::joint {
namespace {

// Turns the shifts in `values` into the bulk without them, and returns its total.
CELLTALLY_VECTORIZED double remove_effects(const double* bulk, Index size, double* values) {
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (Index i = 0; i < size; ++i) {
    values[i] = (bulk[i] > 0 ? bulk[i] : 0) * vector_exp(-values[i]);
    total += values[i];
  }
  return total;
}

CELLTALLY_VECTORIZED double sum_outliers(const double* values, const double* explained,
                                         const double* unexplained, double amount, double floor,
                                         double fold, Index size) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (Index i = 0; i < size; ++i) {
    const double above = values[i] - fold * (explained[i] + amount * unexplained[i] + floor);
    sum += above > 0 ? above : 0;
  }
  return sum;
}

// Turns `values` into their ratios to the fit, less what outliers hold above their fold.
CELLTALLY_VECTORIZED void to_ratios(const double* bulk, const double* explained,
                                    const double* unexplained, double amount, double floor,
                                    double fold, Index size, double* values) {
#pragma omp simd
  for (Index i = 0; i < size; ++i) {
    const double ratio = (values[i] + floor) / (explained[i] + amount * unexplained[i] + floor);
    values[i] = bulk[i] >= 0 ? (ratio > fold ? fold : ratio) : 1;
  }
}

}  // namespace

Excess find_excess(const WholeFit& fit, const RowMatrixView& bulk, Index n_listed,
                   const Workers& workers) {
  const Index n_samples = bulk.rows(), n_genes = bulk.cols(), n_types = fit.profiles.cols() - 1;
  require(n_types > 0 && fit.profiles.rows() == n_genes && fit.covariates.rows() == n_genes &&
              fit.amounts.cols() == n_types + 1 && fit.effects.cols() == fit.covariates.cols(),
          "shapes do not match");
  require(fit.amounts.rows() == n_samples && fit.effects.rows() == n_samples &&
              fit.floors.size() == n_samples && fit.folds.size() == n_samples,
          "samples do not match");
  require(n_listed > 0 && n_listed <= n_genes, "the number of genes to list is out of range");
  const RowMatrix zeros = RowMatrix::Zero(n_samples, n_listed);
  Excess found{Vector(n_samples), IndexMatrix::Zero(n_samples, n_listed), zeros, zeros,
               RowMatrix::Ones(n_samples, n_types)};
  const Vector totals = fit.profiles.leftCols(n_types).colwise().sum();
  std::vector<Matrix> scratch(workers.used_for(n_samples), Matrix(n_genes, 2));
  workers.for_each(n_samples, [&](Index sample, int worker) {
    double *values = scratch[worker].col(0).data(), *explained = scratch[worker].col(1).data();
    const Vector amounts = fit.amounts.row(sample);
    const double floor = fit.floors[sample];
    combine(fit.covariates, fit.effects.row(sample).transpose(), values);
    combine(fit.profiles.leftCols(n_types), amounts.head(n_types), explained);
    const double total = remove_effects(bulk.row(sample).data(), n_genes, values);
    found.outlying[sample] = sum_outliers(values, explained, fit.profiles.col(n_types).data(),
                                          amounts[n_types], floor, fit.folds[sample], n_genes) /
                             total;

    double* folds = found.gene_folds.row(sample).data();
    std::int64_t* genes = found.genes.row(sample).data();
    for (Index gene = 0; gene < n_genes; ++gene) {
      Index place = n_listed - 1;
      if (!(values[gene] > folds[place] * (explained[gene] + floor))) continue;
      const double fold = values[gene] / (explained[gene] + floor);
      for (; place > 0 && fold > folds[place - 1]; --place) {
        folds[place] = folds[place - 1];
        genes[place] = genes[place - 1];
      }
      folds[place] = fold;
      genes[place] = gene;
    }
    for (Index place = 0; place < n_listed; ++place) {
      found.gene_shares(sample, place) = (values[genes[place]] - explained[genes[place]]) / total;
    }
    if (fit.with_ratios) {
      to_ratios(bulk.row(sample).data(), explained, fit.profiles.col(n_types).data(),
                amounts[n_types], floor, fit.folds[sample], n_genes, values);
      found.ratios.row(sample) =
          (fit.profiles.leftCols(n_types).transpose() * scratch[worker].col(0))
              .cwiseQuotient(totals);
    }
    workers.advance();
  });
  return found;
}

}  // namespace celltally::joint
