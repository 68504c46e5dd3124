"""From a bulk cohort and a reference to a result."""
