#include "values.hpp"

#include "core/kernels.hpp"

namespace celltally::expression {

FloatRows sample_values(const GeneModel& model, const SharedVariation& shared,
                        const Workers& workers) {
  model.check();
  const Index samples = model.samples(), types = model.types();
  require(shared.axes.rows() == samples, "the axes must be samples by factors");
  require(shared.variances.rows() == shared.axes.cols() && shared.variances.cols() == types + 1,
          "the variances must be factors by types and one more");
  const auto common = shared.variances.col(0).array();
  const auto own = shared.variances.rightCols(types);

  const Eigen::ArrayXd depths = model.amounts.rowwise().sum();

  FloatRows values(types * samples, model.genes());
  for_each_gene(model, 0, workers, [&](Index gene, Linearization& linear) {
    linear.set(model, gene, model.levels.row(gene), model.effects.row(gene));
    const Vector shares = linear.columns.colwise().mean();
    const Eigen::ArrayXd scores = shared.axes.transpose() * linear.residuals;
    const double scale = linear.weights.mean();
    const Eigen::ArrayXd total =
        scale * (common + (own * shares.cwiseAbs2()).array()) + shared.noise;
    // Of each residual's variance, the part that is not from counting.
    const auto alike = model.correlation, apart = 1 - model.correlation;
    const Eigen::ArrayXd mixed = alike + apart * linear.columns.rowwise().squaredNorm().array();
    const Eigen::ArrayXd usual =
        model.dispersion * linear.weights.array() * mixed / model.sample_weights.array();
    const Eigen::ArrayXd biological = usual.max(1 - (1 - usual) / model.variance[gene]);

    // A small cohort cannot tell the cells' states from their numbers, which move together in real
    // tissue. So the fewer samples there are for each type, the more of the bulk's variation stays.
    const Vector means = model.levels.row(gene).array().exp();
    const Eigen::ArrayXd by_numbers = ((model.amounts * means).array() / depths).log();
    const double kept = static_cast<double>(types) / static_cast<double>(types + samples);
    linear.residuals.array() += kept * (by_numbers - by_numbers.mean());

    Vector from_design(samples), from_factors(samples);
    combine(model.design, model.effects.row(gene), from_design.data());
    for (Index k = 0; k < types; ++k) {
      // The regression of the type's own deviation on the residual.
      const Eigen::ArrayXd slopes =
          biological * (alike + apart * linear.columns.col(k).array()) / mixed;
      // Along a factor, more of the residual goes to the types that the factor lies in.
      const auto covariance = scale * (common + shares[k] * own.col(k).array()) + shared.noise;
      combine(shared.axes, (slopes.mean() * (covariance / total - 1) * scores).matrix(),
              from_factors.data());
      const Eigen::ArrayXd logs = model.levels(gene, k) + (from_design + from_factors).array() +
                                  slopes * linear.residuals.array();
      Eigen::ArrayXf single = logs.cast<float>();
      single = single.exp();
      values.col(gene).segment(k * samples, samples) = single;
    }
  });
  return values;
}

}  // namespace celltally::expression
