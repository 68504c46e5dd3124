#' Draw a figure
#'
#' These are the figures of the Python package, as ggplot objects: add layers, scales and themes
#' with `+`. The engine prepares their numbers. `figure()` and `autoplot()` return the figure;
#' `plot()` also draws it at once.
#'
#' | Source | Names | Options |
#' | --- | --- | --- |
#' | result | `composition`, `intervals`, `diagnostics` | `cell_types`, `rna`, `samples` |
#' | result | `by_group`, `by_trait` | `sheet`, and `group` or `trait`; `covariates` |
#' | result of spots | `spot_fractions`, `spot_types` | `section`; `cell_types` for the first |
#' | result, score, validation | `against_truth` | `truth`, for a result |
#' | validation | `confusion` | `method` |
#' | association | `association` | |
#' | expression | `volcano`, `gene_by_type` | `level`; `gene` for the second |
#' | reference | `clts_scatter`, `clts_correlation`, `type_tree` | |
#' | reference, signature | `signature_heatmap` | `genes_per_type` |
#' | table of [differential_expression()] | `fold_changes` | |
#'
#' @param name The figure's name. For `plot()` and `autoplot()`, by default the one that suits best.
#' @param source,x,object What to draw.
#' @param ... The figure's options. Most also take `colors`, a vector named by cell type.
#' @param figure What `figure()`, `autoplot()` or `plot()` returned, with any additions.
#' @param path A file whose suffix names the format: .png, .pdf, .svg, .tiff or .jpg.
#' @param dpi Dots per inch.
#' @param width,height In inches. By default a size that fits the figure's panels and names.
#' @return A ggplot that also has the class `celltally_figure`, with the elements `data` (a tidy
#'   data frame, with shares from 0 to 1), `colors` (named by cell type), `width` and `height`.
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' reference <- build_reference(study$cells, "cell_type", "donor", cell_labels = study$cell_labels)
#' bars <- figure("composition", deconvolve(study$bulk, reference, unit = "tpm"))
#' bars + ggplot2::labs(title = "A simulated study")
#' head(bars$data)
#' save_figure(bars, tempfile(fileext = ".pdf"))
#' @export
figure <- function(name, source, ...) {
  options <- list(...)
  options$colors <- hex_colors(options[["colors"]])
  drawn <- run("celltally.r_bridge.figures:prepare", list(name, source), options)
  drawn$data <- with_type_factor(drawn$data, source)
  drawn$colors <- unlist(drawn$colors)
  plot <- ggplot2::ggplot(drawn$data) + figure_theme() + figure_layers(name)(drawn)
  for (part in c("colors", "width", "height")) plot[[part]] <- drawn[[part]]
  class(plot) <- c("celltally_figure", class(plot))
  plot
}

figure_layers <- function(name) {
  shared <- c(by_group = "association", by_trait = "association")
  get(paste0(if (name %in% names(shared)) shared[[name]] else name, "_layers"), mode = "function")
}

# R and Matplotlib give some names, such as "green", to different colours.
hex_colors <- function(colors) {
  is_named <- colors %in% grDevices::colors()
  if (any(is_named)) {
    channels <- grDevices::col2rgb(unlist(colors[is_named]))
    colors[is_named] <- grDevices::rgb(t(channels), maxColorValue = 255)
  }
  colors
}

# A figure that version 0.1.0 saved holds a picture, and the call that made it.
as_ggplot <- function(x) {
  recipe <- attr(x, "recipe")
  if (is.null(recipe)) x else suppressMessages(do.call(figure, c(recipe[1:2], recipe[[3]])))
}

#' @rdname figure
#' @export
save_figure <- function(figure, path, dpi = 300, width = figure$width, height = figure$height) {
  if (!inherits(figure, "celltally_figure")) refuse("`figure` must come from figure() or plot()")
  format <- tolower(tools::file_ext(path))
  # Cairo writes letters of any script, which pdf() cannot.
  device <- switch(format,
    pdf = if (capabilities("cairo")) grDevices::cairo_pdf else "pdf",
    svg = grDevices::svg,
    png = , jpg = , jpeg = , tif = , tiff = format,
    refuse("cannot tell the format of ", path, "; end it in .png, .pdf or .svg")
  )
  draft <- tempfile(fileext = paste0(".", format))
  on.exit(unlink(draft))
  ggplot2::ggsave(
    draft, as_ggplot(figure), device,
    width = width, height = height, dpi = dpi, bg = "white", limitsize = FALSE
  )
  run("celltally.r_bridge.figures:put_in_place", list(draft, path))
  invisible(path)
}

usual_figures <- c(
  celltally_result = "composition",
  celltally_reference = "clts_scatter",
  celltally_signature = "signature_heatmap",
  celltally_expression = "volcano",
  celltally_score = "against_truth",
  celltally_validation = "against_truth",
  celltally_association = "association"
)

#' @rdname figure
#' @exportS3Method ggplot2::autoplot
autoplot.celltally_record <- function(object, name = NULL, ...) { # nolint: object_name_linter.
  has_map <- identical(object[["run"]][["command"]], "spots")
  if (is.null(name) && has_map) name <- "spot_fractions"
  if (is.null(name)) name <- unname(usual_figures[paste0("celltally_", tag_of(object))])
  if (is.na(name)) refuse("a ", tag_of(object), " has no figure of its own; see ?figure")
  figure(name, object, ...)
}

#' @rdname figure
#' @export
plot.celltally_record <- function(x, name = NULL, ...) {
  drawn <- autoplot.celltally_record(x, name, ...)
  print(drawn)
  invisible(drawn)
}

#' @export
print.celltally_figure <- function(x, ...) {
  if (inherits(x, "ggplot")) NextMethod() else print(as_ggplot(x), ...)
  invisible(x)
}

#' @export
as.data.frame.celltally_figure <- function(x, ...) x$data
