// Picks genes and samples out of a bulk table, whatever its layout in memory.
#pragma once

#include <algorithm>

#include "parallel.hpp"

namespace celltally {

// out(s, g) = values(rows[g], columns[s]) * factors[g]
template <class Values>
void gather(const Values& values, const Indices& rows, const Indices& columns,
            const Vector& factors, Eigen::Ref<RowMatrix> out, const Workers& workers) {
  require(out.rows() == columns.size() && out.cols() == rows.size() &&
              factors.size() == rows.size() && all_within(rows, 0, values.rows()) &&
              all_within(columns, 0, values.cols()),
          "a gene or a sample is out of range");
  // A tile spans whole cache lines on both sides, so neither is fetched twice.
  constexpr Index kSamples = 64, kGenes = 32;
  workers.for_each((columns.size() + kSamples - 1) / kSamples, [&](Index task, int) {
    const Index last_sample = std::min(columns.size(), (task + 1) * kSamples);
    for (Index first = 0; first < rows.size(); first += kGenes) {
      const Index last_gene = std::min(rows.size(), first + kGenes);
      for (Index s = task * kSamples; s < last_sample; ++s) {
        for (Index g = first; g < last_gene; ++g)
          out(s, g) = values(rows[g], columns[s]) * factors[g];
      }
    }
  });
}

}  // namespace celltally
