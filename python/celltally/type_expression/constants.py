"""The model's constants that are neither learned from the cohort nor only a starting point."""

# What counts as a change, as in edgeR's glmTreat, and the false discovery rate of a call.
SMALLEST_FOLD = 1.2
CALL_RATE = 0.05

# The correlation of a gene's variation between two types of one donor. Sorted blood cells (Linsley
# 2014) and single cells of eight donors (Kang 2018) give medians of 0.38 and 0.34.
TYPE_CORRELATION = 0.4

# The error of a sample's unexplained share: about its scatter where no cell type is missing.
UNEXPLAINED_ERROR = 0.03

# scripts/choose_expression_constants.py tries other values of the rest, leaving each study out.
# It sees only simulations. Where it leans to a bolder value, real blood or the rate of false calls
# on other seeds decided.

# How far the fractions may be corrected: the standard deviation of the log of one sample's
# fraction, and the precision, for each gene in the fit, of the corrections to a whole type.
FRACTION_SD = 0.2
TYPE_PRECISION = 0.02

# The standard deviation of an unchanged gene's apparent log change in a type: a constant, and a
# part of the type's own shift with the trait, which may be an error in its fractions.
APPARENT_CHANGE = 0.05
COMPOSITION_ERROR = 0.1

# The least standard deviation between the types of a change in all of them, relative to its size.
TYPE_SPREAD = 0.33

# The model takes the corrected fractions as exact, so a call's odds of being wrong are multiplied
# by this.
CAUTION = 1.4
