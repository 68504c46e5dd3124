// Families of similar types, which choose the genes together.
#pragma once

#include <vector>

#include "core/parallel.hpp"

namespace celltally::joint {

// Joins the two closest groups, again and again, and returns each type's group (named by its first
// member) at each of the ascending `heights`. The distance is a chi-squared one between the means,
// genes by types, less their `noise`. It is shortened for groups with few more than `thin_cells`,
// whose differences are less sure to recur.
std::vector<Indices> group_types(Matrix mean, Matrix noise, Vector cells, Vector molecules,
                                 double thin_cells, const Vector& heights, const Workers& workers);

}  // namespace celltally::joint
