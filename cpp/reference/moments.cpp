#include "moments.hpp"

namespace celltally {

std::vector<Index> Moments::groups_of(Index type) const {
  std::vector<Index> groups;
  for (Index group = 0; group < n_groups(); ++group) {
    if (types[group] == type) groups.push_back(group);
  }
  return groups;
}

void Moments::check() const {
  const Index n = n_groups();
  require(n > 0 && n_genes() > 0, "the moments are empty");
  require(squares.rows() == n && squares.cols() == n_genes() && cells.size() == n &&
              totals.size() == n && samples.size() == n && types.size() == n,
          "the moments differ in shape");
  require(n_samples <= n && n_types <= n && all_within(samples, 0, n_samples) &&
              all_within(types, 0, n_types),
          "a group's sample or type is out of range");
  require((cells.array() >= 1).all() && (totals.array() > 0).all(), "a group is empty");
  for (Index type = 0; type < n_types; ++type) {
    require((types.array() == type).any(), "a type has no group");
  }
}

PooledTypes pool_types(const Moments& moments, const VectorView& scale, const VectorView& offset,
                       const Workers& workers) {
  require(scale.size() == moments.n_groups() && offset.size() == moments.n_groups(),
          "each group needs a scale and an offset");
  const RowMatrix zeros = RowMatrix::Zero(moments.n_types, moments.n_genes());
  PooledTypes pooled{zeros, zeros, zeros};
  workers.for_each(moments.n_types, [&](Index type, int) {
    auto cells = pooled.cells.row(type).array();
    auto mean = pooled.mean.row(type).array();
    auto variance = pooled.variance.row(type).array();
    for (const Index group : moments.groups_of(type)) {
      const double n = moments.cells[group], a = scale[group], b = offset[group];
      for (Index gene = 0; gene < moments.n_genes(); ++gene) {
        if (!moments.has(group, gene)) continue;
        const double sum = a * moments.sums(group, gene);
        cells[gene] += n;
        mean[gene] += sum + n * b;
        variance[gene] += a * a * moments.squares(group, gene) + 2 * b * sum + n * b * b;
      }
    }
    mean /= cells.max(1.0);
    variance = variance / cells.max(1.0) - mean.square();
    // One cell, or a few equal ones, would claim perfect certainty; they get Poisson noise.
    variance = (variance > 1e-12 * mean.square()).select(variance, mean);
  });
  return pooled;
}

}  // namespace celltally
