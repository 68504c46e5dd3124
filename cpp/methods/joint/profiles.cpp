#include "profiles.hpp"

namespace celltally::joint {
namespace {

using Array = Eigen::ArrayXd;

constexpr double kAmpleCells = 100;  // donors count alike once they hold well over this many

// Sums over one type's donors, gene by gene, each over the donors that measured the gene.
struct DonorSums {
  Array weight, weight_squared, share, share_squared, inverse_cells, sampling;
  Array cells, totals, counts, squares;

  explicit DonorSums(Index n_genes) {
    for (Array* sum : {&weight, &weight_squared, &share, &share_squared, &inverse_cells, &sampling,
                       &cells, &totals, &counts, &squares}) {
      sum->setZero(n_genes);
    }
  }

  void add(const Moments& moments, Index group, const Indices& genes) {
    const double n = moments.cells[group], total = moments.totals[group];
    const double w = n / (1 + n / kAmpleCells);
    for (Index row = 0; row < genes.size(); ++row) {
      if (!moments.has(group, genes[row])) continue;
      const double count = moments.sums(group, genes[row]), value = count / total;
      weight[row] += w;
      weight_squared[row] += w * w;
      share[row] += w * value;
      share_squared[row] += w * value * value;
      inverse_cells[row] += w * w / n;
      sampling[row] += w / n;
      cells[row] += n;
      totals[row] += total;
      counts[row] += count;
      squares[row] += moments.squares(group, genes[row]);
    }
  }
};

}  // namespace

Profiles build_profiles(const Moments& moments, const Indices& genes, double molecules_per_unit,
                        const Workers& workers) {
  require(genes.size() > 0 && all_within(genes, 0, moments.n_genes()), "a gene is out of range");
  require(molecules_per_unit > 0, "the molecules per unit must be positive");
  const Matrix blank(genes.size(), moments.n_types);
  Profiles profiles{blank, blank, blank, blank, Vector(moments.n_types), Vector(moments.n_types)};
  workers.for_each(moments.n_types, [&](Index type, int) {
    DonorSums sums(genes.size());
    double total = 0, n_cells = 0;
    for (const Index group : moments.groups_of(type)) {
      sums.add(moments, group, genes);
      total += moments.totals[group];
      n_cells += moments.cells[group];
    }
    require((sums.cells > 0).all(), "every type must have measured every gene");

    const Array mean = sums.share / sums.weight;
    const Array cells = sums.weight.square() / sums.inverse_cells;
    const Array cell_variance =
        (sums.squares * sums.cells - sums.counts.square()).max(0.0) / sums.totals.square();
    const Array by_chance = cell_variance * (sums.sampling / sums.weight - cells.inverse());
    const Array spread = sums.share_squared / sums.weight - mean.square() - by_chance;
    const Array freedom = (1 - sums.weight_squared / sums.weight.square()).max(0.05);
    profiles.mean.col(type) = mean;
    profiles.cell_variance.col(type) = cell_variance;
    profiles.donor_variance.col(type) = spread.max(0.0) / freedom;
    profiles.cells.col(type) = cells;
    profiles.donors[type] = (sums.weight.square() / sums.weight_squared).mean();
    profiles.depth[type] = molecules_per_unit * total / n_cells;
  });
  return profiles;
}

}  // namespace celltally::joint
