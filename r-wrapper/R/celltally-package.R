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
