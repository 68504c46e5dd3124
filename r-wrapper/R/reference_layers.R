# Figures of a reference or a signature.

clts_scatter_layers <- function(drawn) {
  thousands <- function(counts) counts / 1000
  fits <- unique(drawn$data[c("sample", "slope", "intercept")])
  line <- ggplot2::aes(slope = .data$slope, intercept = .data$intercept)
  list(
    ggplot2::aes(.data$baseline_size, .data$size),
    ggplot2::geom_abline(line, fits, colour = muted, linewidth = 0.3),
    ggplot2::geom_point(
      ggplot2::aes(colour = .data$cell_type, shape = I(ifelse(.data$few_cells, 1, 16))),
      size = 1.8
    ),
    type_scale(drawn, "colour", keyed = TRUE),
    ggplot2::scale_x_continuous(labels = thousands, limits = c(0, NA), n.breaks = 4),
    ggplot2::scale_y_continuous(labels = thousands, limits = c(0, NA), n.breaks = 4),
    panels(drawn, "sample"),
    axis_titles(drawn)
  )
}

clts_correlation_layers <- function(drawn) {
  two_digits <- function(values) sprintf("%.2f", values)
  title <- "Correlation of cell sizes"
  heatmap_layers(drawn, "other", "sample", "correlation", title, unlist(drawn$limits), two_digits)
}

signature_heatmap_layers <- function(drawn) {
  title <- "% of the gene's highest"
  heatmap_layers(drawn, "gene", "cell_type", "relative", title, 0:1, whole_percent)
}

type_tree_layers <- function(drawn) {
  leaves <- drawn$data[!is.na(drawn$data$cell_type), ]
  leaves$y <- ifelse(leaves$x == 0, leaves$y, leaves$yend)
  leaves <- unique(leaves[c("cell_type", "y")])
  list(
    ggplot2::geom_segment(
      ggplot2::aes(.data$x, .data$y, xend = .data$xend, yend = .data$yend),
      colour = ink, linewidth = 0.35, lineend = "square"
    ),
    ggplot2::geom_point(ggplot2::aes(0, .data$y, colour = .data$cell_type), leaves, size = 2.2),
    type_scale(drawn, "colour"),
    ggplot2::scale_x_reverse(),
    ggplot2::scale_y_reverse(breaks = leaves$y, labels = leaves$cell_type, position = "right"),
    axis_titles(drawn),
    ggplot2::theme(axis.line.y = ggplot2::element_blank(), axis.ticks.y = ggplot2::element_blank())
  )
}
