#' Expression within each cell type of bulk samples
#'
#' Which genes change with a trait, and in which cells. This is Python's `expression`, whose name
#' base R has taken. To compare cell types with each other in single cells, use
#' [differential_expression()].
#'
#' @inheritParams deconvolve
#' @param reference A reference from [build_reference()], or the file that one was saved to.
#' @param sheet A data frame or file with a row per sample. Without it nothing is tested.
#' @param trait The sheet's column to test: groups or numbers. A factor is always groups.
#' @param covariates The sheet's columns to adjust for.
#' @param ... Further options, as in Python:
#'   \cellTypeExpressionOptions
#' @return A list of class `celltally_expression`:
#' * `differential`: each gene's `log2_fold_change` in each type, with its 95% interval and
#'   `p_adjusted`. [summary()] and [as.data.frame()] give it too, or `means` if nothing was tested.
#' * `unassigned`: the genes that change where the data do not tell in which type.
#' * `means`: each gene's mean in each type, its interval, the share of the estimate that comes
#'   from the data, and whether it is `unknowable`.
#' * `values`: for each type, a matrix of samples by genes. Do not test these: a change in one type
#'   shows in the values of all.
#' * `result`: the fractions, as from [deconvolve()].
#'
#' The [figure()]s `volcano` and `gene_by_type` draw it.
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' reference <- build_reference(study$cells, "cell_type", "donor", cell_labels = study$cell_labels)
#' found <- cell_type_expression(study$bulk, reference, study$sheet, "group", unit = "tpm")
#' found
#' head(found$means)
#' @export
cell_type_expression <- function(bulk, reference, sheet = NULL, trait = NULL, covariates = NULL,
                                 ..., assay = NULL) {
  options <- list(sheet = sheet, trait = trait, covariates = covariates, ...)
  run("expression", list(as_source(bulk, assay), as_reference(reference)), options)
}

#' @export
as.data.frame.celltally_expression <- function(x, ...) {
  if (is.null(x$differential)) x$means else x$differential
}

#' @export
summary.celltally_expression <- function(object, ...) as.data.frame(object)

volcano_layers <- function(drawn) {
  marks <- function(called, ...) {
    ggplot2::geom_point(..., data = drawn$data[drawn$data$called == called, ], size = 0.5)
  }
  list(
    ggplot2::aes(.data$log2_fold_change, .data$evidence),
    marks(FALSE, colour = "#9aa3ac"),
    marks(TRUE, ggplot2::aes(colour = .data$cell_type)),
    ggplot2::geom_hline(yintercept = drawn$line, colour = muted, linetype = 2, linewidth = 0.3),
    type_scale(drawn, "colour"),
    panels(drawn, "cell_type", scales = "fixed"),
    axis_titles(drawn)
  )
}

gene_by_type_layers <- function(drawn) {
  # One scale cannot be logarithmic in one panel alone, so the means are drawn as logarithms.
  data <- drawn$data
  is_mean <- data$measure == data$measure[1]
  ends <- c("estimate", "lower", "upper")
  data[is_mean, ends] <- log10(data[is_mean, ends])
  data$panel <- in_order(ifelse(is_mean, "log10 mean per million", drawn$change))
  list(
    ggplot2::aes(.data$estimate, .data$cell_type, colour = .data$cell_type),
    ggplot2::geom_vline(
      ggplot2::aes(xintercept = 0), utils::head(data[!is_mean, ], 1),
      colour = ink, linewidth = 0.3
    ),
    ggplot2::geom_linerange(ggplot2::aes(xmin = .data$lower, xmax = .data$upper), data),
    ggplot2::geom_point(
      ggplot2::aes(shape = I(ifelse(.data$unknowable, 21, 19))), data,
      fill = "white"
    ),
    type_scale(drawn, "colour"),
    ggplot2::scale_y_discrete(limits = rev(names(drawn$colors))),
    ggplot2::facet_wrap(
      ggplot2::vars(.data$panel),
      scales = "free_x", strip.position = "bottom"
    ),
    ggplot2::labs(x = NULL, y = NULL, title = drawn$title),
    ggplot2::theme(strip.placement = "outside")
  )
}
