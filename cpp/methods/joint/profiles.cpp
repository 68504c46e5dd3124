#include "profiles.hpp"

namespace celltally::joint {
namespace {

using Array = Eigen::ArrayXd;

// Sums over one type's donors, gene by gene, each over the donors that measured the gene.
struct DonorSums {
  Array weight, share, inverse_cells, cells, totals, counts, squares;

  explicit DonorSums(Index n_genes) {
    for (Array* sum : {&weight, &share, &inverse_cells, &cells, &totals, &counts, &squares}) {
      sum->setZero(n_genes);
    }
  }

  void add(const Moments& moments, Index group, const Indices& genes, double ample_cells) {
    const double n = moments.cells[group], total = moments.totals[group];
    const double w = n / (1 + n / ample_cells);
    for (Index row = 0; row < genes.size(); ++row) {
      if (!moments.has(group, genes[row])) continue;
      const double count = moments.sums(group, genes[row]);
      weight[row] += w;
      share[row] += w * count / total;
      inverse_cells[row] += w * w / n;
      cells[row] += n;
      totals[row] += total;
      counts[row] += count;
      squares[row] += moments.squares(group, genes[row]);
    }
  }
};

}  // namespace

Profiles build_profiles(const Moments& moments, const Indices& genes, double ample_cells,
                        double molecules_per_unit, const Workers& workers) {
  require(genes.size() > 0 && all_within(genes, 0, moments.n_genes()), "a gene is out of range");
  require(ample_cells > 0 && molecules_per_unit > 0, "the constants must be positive");
  const Matrix blank(genes.size(), moments.n_types);
  Profiles profiles{blank, blank, blank};
  workers.for_each(moments.n_types, [&](Index type, int) {
    DonorSums sums(genes.size());
    for (const Index group : moments.groups_of(type)) sums.add(moments, group, genes, ample_cells);
    require((sums.cells > 0).all(), "every type must have measured every gene");

    const Array worth = sums.weight.square() / sums.inverse_cells;  // in equally weighted cells
    const Array cell_variance =
        (sums.squares * sums.cells - sums.counts.square()).max(0.0) / sums.totals.square();
    profiles.mean.col(type) = sums.share / sums.weight;
    profiles.sampling_variance.col(type) = cell_variance / worth;
    profiles.molecules.col(type) = molecules_per_unit * worth * sums.totals / sums.cells;
  });
  return profiles;
}

}  // namespace celltally::joint
