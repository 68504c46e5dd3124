#' Draw a figure
#'
#' These are the figures of the Python package, drawn by the same code. Printing one shows it on
#' the current device; `save_figure()` writes it at full quality; its `data` and `colors` let you
#' draw your own with ggplot2.
#'
#' | Source | Names | Options |
#' | --- | --- | --- |
#' | result | `composition`, `intervals`, `diagnostics` | `cell_types`, `rna`, `samples` |
#' | result | `by_group`, `by_trait` | `sheet`, and `group` or `trait`; `covariates` |
#' | result, score, validation | `against_truth` | `truth`, for a result |
#' | validation | `confusion` | `method` |
#' | association | `association` | |
#' | reference | `clts_scatter`, `clts_correlation`, `type_tree` | |
#' | reference, signature | `signature_heatmap` | `genes_per_type` |
#' | table of [differential_expression()] | `fold_changes` | |
#'
#' @param name The figure's name.
#' @param source,x What to draw. `plot(x)` draws the figure that suits it best.
#' @param ... The figure's options. Most also take `colors`, a vector named by cell type.
#' @param figure What `figure()` or `plot()` returned.
#' @param path A file whose suffix names the format: .png, .pdf, .svg, .tiff or .jpg.
#' @param dpi Dots per inch.
#' @return A list of class `celltally_figure`: `data` (a tidy data frame), `colors` (named by cell
#'   type), and `width` and `height` in inches.
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' reference <- build_reference(study$cells, "cell_type", "donor", cell_labels = study$cell_labels)
#' bars <- figure("composition", deconvolve(study$bulk, reference, unit = "tpm"))
#' bars
#' head(bars$data)
#' save_figure(bars, tempfile(fileext = ".pdf"))
#' @export
figure <- function(name, source, ...) {
  drawn <- run("celltally.r_bridge.verbs:draw", list(name, source), list(...))
  drawn$colors <- unlist(drawn$colors)
  drawn$png <- as.raw(drawn$png)
  structure(drawn, recipe = list(name, source, list(...)), class = "celltally_figure")
}

#' @rdname figure
#' @export
save_figure <- function(figure, path, dpi = 300) {
  if (!inherits(figure, "celltally_figure")) refuse("`figure` must come from figure() or plot()")
  recipe <- attr(figure, "recipe")
  data <- c(recipe[1:2], list(path, dpi))
  suppressMessages(run("celltally.r_bridge.verbs:save_figure", data, recipe[[3]]))
  invisible(path)
}

usual_figures <- c(
  celltally_result = "composition",
  celltally_reference = "clts_scatter",
  celltally_signature = "signature_heatmap",
  celltally_score = "against_truth",
  celltally_validation = "against_truth",
  celltally_association = "association"
)

#' @rdname figure
#' @export
plot.celltally_record <- function(x, name = NULL, ...) {
  if (is.null(name)) name <- unname(usual_figures[class(x)[1]])
  if (is.na(name)) refuse("a simulation has no figure; deconvolve its bulk and plot the result")
  print(figure(name, x, ...))
}

#' @export
print.celltally_figure <- function(x, ...) {
  grid::grid.newpage()
  grid::grid.raster(png::readPNG(x$png, native = TRUE))
  invisible(x)
}

#' @export
as.data.frame.celltally_figure <- function(x, ...) x$data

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
