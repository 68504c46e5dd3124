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
