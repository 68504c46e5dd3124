#pragma once

#include "profiles.hpp"

namespace celltally::joint {

// The means, with thinly counted values pulled toward what the other types predict. Without this,
// chance counts in a type with few cells pass for its markers, the bulk lacks them, and the type
// is underestimated severalfold.
Matrix shrunken_means(const Profiles& profiles, const Workers& workers);

}  // namespace celltally::joint
