#include "bindings.hpp"

PYBIND11_MODULE(_core, module) {
  module.doc() = "The numerical engine of celltally.";
  celltally::bind_workers(module);
  celltally::bind_accumulate(module);
  celltally::bind_text(module);
  celltally::bind_gather(module);
  celltally::bind_reference(module);
  celltally::bind_solvers(module);
  celltally::bind_redeconv(module);
  celltally::bind_music(module);
  celltally::bind_rank_sum(module);
  celltally::bind_expression(module);
  celltally::bind_joint(module);
  celltally::bind_spatial(module);
}
