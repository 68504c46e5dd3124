#' celltally: cell type fractions in bulk RNA-seq
#'
#' [build_reference()] reads labelled single cells once, and [deconvolve()] estimates the share of
#' each cell type in bulk samples. `vignette("celltally")` walks through both.
#'
#' @section Conditions:
#' Each decision taken about the inputs is a message of class `celltally_decision`. Something to
#' distrust is a warning of class `celltally_warning`. Errors have the class `celltally_error`, and
#' also `celltally_input_error` if an input is at fault or `celltally_missing_engine` if
#' [install_engine()] has yet to be run.
#'
#' @section Names:
#' Functions and arguments are named as in the Python package, except where that would mask a
#' common R function: [normalize_clts()], [build_signature()], [score_fractions()] and
#' [validate_reference()] are Python's `normalize`, `signature`, `score` and `validate`.
#'
#' @importFrom rlang .data
#' @keywords internal
"_PACKAGE"

#' A small simulated study
#'
#' Five cell types with a fivefold range of sizes, in donors of unequal depth, and bulk samples
#' from other donors on another platform.
#'
#' @param ... The study's size and seed:
#'   \toyStudyOptions
#' @return A list: `cells` (a sparse matrix of UMI counts, genes by cells), `cell_labels` (a data
#'   frame with the columns `cell_type` and `donor`), `bulk` (TPM, genes by samples), `truth`
#'   (samples by types) and `sheet` (each sample's `group` and `age`).
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' head(study$cell_labels)
#' @export
toy_study <- function(...) {
  study <- run("celltally.r_bridge.verbs:toy", options = list(...))
  slots <- lapply(study$cells, as.vector)
  names <- list(rownames(study$bulk), rownames(study$cell_labels))
  study$cells <- Matrix::sparseMatrix(
    i = slots$i, p = slots$p, x = slots$x, dims = lengths(names), dimnames = names, index1 = FALSE
  )
  study
}
