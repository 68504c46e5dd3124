#' Simulate bulk samples from single cells
#'
#' Sums raw cells, each mixture from one donor, as the ReDeconv and MuSiC papers do.
#'
#' @inheritParams build_reference
#' @param ... Further options, as in Python:
#'   \simulateBulkOptions
#' @return A list of class `celltally_simulation`: `bulk` (genes by mixtures), `truth` and
#'   `rna_truth` (mixtures by types), `samples` and `unit`.
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' simulate_bulk(study$cells, "cell_type", "donor", study$cell_labels, n_mixtures = 10)
#' @export
simulate_bulk <- function(cells, cell_type = NULL, sample = NULL, cell_labels = NULL,
                          layer = NULL, ..., assay = NULL) {
  options <- list(assay = assay, ...)
  run_on_cells("simulate_bulk", cells, cell_type, sample, cell_labels, layer, options)
}

#' Can these cells resolve these types?
#'
#' Leaves each donor out in turn, and deconvolves random mixtures of its cells with the rest. This
#' is Python's `validate`.
#'
#' @inheritParams build_reference
#' @param ... Further options, as in Python:
#'   \validateReferenceOptions
#' @return A list of class `celltally_validation`: the `verdict` in a few sentences, and the data
#'   frames `types` (errors per type, also given by [summary()]), `overall`, `confusion` and `pairs`
#'   (each estimate beside its truth, also given by [as.data.frame()]).
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' validate_reference(study$cells, "cell_type", "donor", study$cell_labels, n_mixtures = 12)
#' @export
validate_reference <- function(cells, cell_type = NULL, sample = NULL, cell_labels = NULL,
                               layer = NULL, ..., assay = NULL) {
  options <- list(assay = assay, ...)
  run_on_cells("validate", cells, cell_type, sample, cell_labels, layer, options)
}

#' Compare estimated with known fractions
#'
#' This is Python's `score`.
#'
#' @param estimate A result of [deconvolve()], its folder, or a matrix of samples by types.
#' @param truth A matrix, data frame or file of samples by types: fractions, percentages or numbers
#'   of cells.
#' @param ... Further options, as in Python:
#'   \scoreFractionsOptions
#' @return A list of class `celltally_score`: the data frames `types` (errors per type, also given
#'   by [summary()]), `overall` and `pairs` (also given by [as.data.frame()]).
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' reference <- build_reference(study$cells, "cell_type", "donor", cell_labels = study$cell_labels)
#' score_fractions(deconvolve(study$bulk, reference, unit = "tpm"), study$truth)
#' @export
score_fractions <- function(estimate, truth, ...) run("score", list(estimate, truth), list(...))

#' Test fractions against a group or a number
#'
#' Fits one linear model for each cell type, and corrects the p-values for their number.
#'
#' @inheritParams score_fractions
#' @param sheet A data frame or file with a row per sample, or a SummarizedExperiment, ExpressionSet
#'   or DGEList that describes its samples. They may be named in the row names or in any column.
#' @param trait The sheet's column to test: groups or numbers. A factor is always groups. A formula
#'   here stands for `formula`.
#' @param formula The model, such as `~ group * time + log(age) + (1 | donor)`. Its first term is
#'   tested, and a type's name on the left tests that type alone. Its variables are the sheet's
#'   columns, never objects of the session.
#' @param covariates The sheet's columns to adjust for.
#' @param ... Further options, as in Python:
#'   \associateOptions
#' @return A list of class `celltally_association`: `table` (each type's effect on the scale 0 to 1,
#'   with its 95% interval and p-values, also given by [summary()] and [as.data.frame()]) and `data`
#'   (the fractions beside the trait).
#' @examplesIf has_engine()
#' beta <- c(a = 0.52, b = 0.47, c = 0.55, d = 0.38, e = 0.41, f = 0.33)
#' sheet <- data.frame(
#'   sample = names(beta), group = rep(c("control", "T2D"), each = 3),
#'   age = c(44, 61, 52, 58, 49, 66)
#' )
#' associate(cbind(beta, other = 1 - beta), sheet, ~ group + age)
#' @export
associate <- function(estimate, sheet, trait = NULL, covariates = NULL, ..., formula = NULL) {
  if (inherits(trait, "formula")) {
    if (!is.null(formula)) refuse("give one formula, not two")
    formula <- trait
    trait <- NULL
  }
  options <- list(trait = trait, covariates = covariates, formula = formula, ...)
  run("associate", list(estimate, as_sheet(sheet)), options)
}

#' Differential expression between cell types, under CLTS and under CP10K
#'
#' Runs a Wilcoxon test under both normalizations, and marks the log fold changes that change sign.
#' `compare_normalizations()` does the marking for two results of Seurat's own `FindMarkers`.
#'
#' @inheritParams build_reference
#' @param group The type, or types, in which a gene with a positive log fold change is higher.
#' @param against The type or types to compare with. By default all the others.
#' @param ... Further options, of which `compare_normalizations()` takes the first two:
#'   \differentialExpressionOptions
#' @param clts,cp10k The results of `FindMarkers` on the assay that [normalize_clts()] adds, and on
#'   log-normalized counts.
#' @return A data frame with a row per gene: `log2_fold`, `p`, `p_adjusted` and `call`, each ending
#'   in `_clts` and in `_cp10k`, and `flipped`.
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' genes <- differential_expression(
#'   study$cells, "cell_type", "donor", study$cell_labels,
#'   group = "Epithelial", against = "T cell"
#' )
#' table(genes$flipped)
#' @export
differential_expression <- function(cells, cell_type = NULL, sample = NULL, cell_labels = NULL,
                                    layer = NULL, group, against = NULL, ..., assay = NULL) {
  options <- list(group = group, against = against, assay = assay, ...)
  run_on_cells("differential_expression", cells, cell_type, sample, cell_labels, layer, options)
}

#' @rdname differential_expression
#' @export
compare_normalizations <- function(clts, cp10k, ...) {
  run("compare_normalizations", list(clts, cp10k), list(...))
}

#' @export
print.celltally_record <- function(x, ...) {
  cat(attr(x, "text"), "\n", sep = "")
  invisible(x)
}

#' @export
summary.celltally_record <- function(object, ...) {
  object[[intersect(c("types", "table", "samples"), names(object))[1]]]
}

#' @export
as.data.frame.celltally_record <- function(x, ...) {
  with_type_factor(x[[intersect(c("pairs", "table"), names(x))]], x)
}

#' @export
as.data.frame.celltally_simulation <- function(x, ...) {
  with_type_factor(long_table(x[c("truth", "rna_truth")], "sample"), x)
}
