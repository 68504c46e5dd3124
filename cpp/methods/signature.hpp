// ReDeconv's signature genes (Lu et al. 2025): high in one type, and stable there.
#pragma once

#include <vector>

#include "reference/moments.hpp"

namespace celltally {

struct SignatureOptions {
  Index genes_per_type = 133;
  Index max_level = 2;
  double max_p = 0.05;
  double min_fold = 2;
  bool against_rest = false;  // test a type once against all other cells pooled
};

struct SignatureGene {
  Index gene;
  Index level;  // the number of types that it fails to separate
};

// Each type's genes among the `eligible` ones, best first.
std::vector<std::vector<SignatureGene>> select_signature(const PooledTypes& pooled,
                                                         const Flags& eligible,
                                                         const SignatureOptions& options,
                                                         const Workers& workers);

}  // namespace celltally
