#include "methods/redeconv.hpp"

#include "bindings.hpp"
#include "methods/signature.hpp"

namespace celltally {

void bind_redeconv(py::module_& module) {
  py::class_<SignatureGene>(module, "SignatureGene")
      .def_readonly("gene", &SignatureGene::gene)
      .def_readonly("level", &SignatureGene::level);
  module.def(
      "select_signature",
      [](const PooledTypes& pooled, const Flags& eligible, Index genes_per_type, Index max_level,
         double max_p, double min_fold, bool against_rest, const Workers& workers) {
        const SignatureOptions options{genes_per_type, max_level, max_p, min_fold, against_rest};
        return select_signature(pooled, eligible, options, workers);
      },
      "pooled"_a, "eligible"_a, "genes_per_type"_a, "max_level"_a, "max_p"_a, "min_fold"_a,
      "against_rest"_a, "workers"_a, ReleaseGil());

  py::class_<RedeconvFit>(module, "RedeconvFit")
      .def_readonly("amounts", &RedeconvFit::amounts)
      .def_readonly("converged", &RedeconvFit::converged);
  module.def("fit_redeconv", &fit_redeconv, "mean"_a, "variance"_a, "bulk"_a,
             "maximize_likelihood"_a, "workers"_a, ReleaseGil());
}

}  // namespace celltally
