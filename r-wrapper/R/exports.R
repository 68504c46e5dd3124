#' Write a report
#'
#' One self-contained web page with the result, what was decided about the inputs, what to
#' distrust, and a methods paragraph with citations.
#'
#' @param result A result of [deconvolve()], or its folder.
#' @param path The file to write, ending in .html.
#' @return The path, invisibly.
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' reference <- build_reference(study$cells, "cell_type", "donor", cell_labels = study$cell_labels)
#' write_report(deconvolve(study$bulk, reference, unit = "tpm"), tempfile(fileext = ".html"))
#' @export
write_report <- function(result, path) {
  run("write_report", list(result, path))
  invisible(path)
}

#' Write a result as one workbook
#'
#' Names such as `01` or `SEPT2` stay text in it. This is Python's `to_excel`.
#'
#' @inheritParams save_result
#' @param path The file to write, ending in .xlsx.
#' @return The path, invisibly.
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' write_workbook(score_fractions(study$truth, study$truth), tempfile(fileext = ".xlsx"))
#' @export
write_workbook <- function(result, path) {
  if (rlang::is_string(result)) result <- load_result(result)
  run("celltally.r_bridge.verbs:write_workbook", list(result, path))
  invisible(path)
}

#' A result as a SummarizedExperiment
#'
#' The twin of Python's `to_anndata`.
#'
#' @param result A result of [deconvolve()] or [deconvolve_spots()].
#' @return A SummarizedExperiment of types by samples, with `samples` as its `colData` and `run` as
#'   its metadata. Its assays are the shares (`fractions`, `rna_fractions`, `total_rna_fractions`)
#'   and the bounds (`lower`, `upper`, `rna_lower`, `rna_upper`) that the result has.
#' @examples
#' \donttest{
#' # Loading Bioconductor takes several seconds.
#' if (has_engine() && requireNamespace("SummarizedExperiment", quietly = TRUE)) {
#'   study <- toy_study(n_cells = 600)
#'   reference <- build_reference(study$cells, "cell_type", "donor", study$cell_labels)
#'   as_summarized_experiment(deconvolve(study$bulk, reference, unit = "tpm"))
#' }
#' }
#' @export
as_summarized_experiment <- function(result) {
  if (!inherits(result, "celltally_result")) refuse("`result` must come from deconvolve()")
  rlang::check_installed("SummarizedExperiment")
  names <- rev(unname(dimnames(result$rna_fractions)))
  shares <- Filter(length, result[c("fractions", "rna_fractions", "total_rna_fractions")])
  shares <- lapply(shares, function(table) t(table[, seq_along(names[[1]]), drop = FALSE]))
  long <- as.data.frame(result)
  bounds <- long[intersect(c("lower", "upper", "rna_lower", "rna_upper"), names(long))]
  SummarizedExperiment::SummarizedExperiment(
    lapply(c(shares, bounds), matrix, length(names[[1]]), dimnames = names),
    colData = result$samples, metadata = result$run
  )
}
