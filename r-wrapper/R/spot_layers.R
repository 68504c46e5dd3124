# Maps of a tissue section.

# What both maps share. `inches` is the room for one map.
section_layers <- function(drawn, inches) {
  box <- unlist(drawn$box) # left, right, bottom and top, with y growing downward
  tissue <- if (!is.null(drawn[["tissue"]])) {
    edges <- unlist(drawn$tissue_box)
    ggplot2::annotation_raster(drawn$tissue, edges[1], edges[2], -edges[3], -edges[4])
  }
  # A point of size 1 is about 0.03 inches across.
  size <- drawn$dot * inches / max(box[2] - box[1], box[3] - box[4]) / 0.03
  list(
    ggplot2::aes(.data$x, -.data$y),
    tissue,
    ggplot2::geom_point(size = size, shape = 16, stroke = 0),
    ggplot2::coord_fixed(xlim = box[1:2], ylim = -box[3:4], expand = FALSE),
    ggplot2::labs(x = drawn$x, y = NULL),
    no_names("x"),
    no_names("y"),
    ggplot2::theme(axis.line = ggplot2::element_blank())
  )
}

spot_fractions_layers <- function(drawn) {
  to_highest <- function(shares) shares / max(shares, 0.01)
  steps <- seq(0, 1, length.out = 9)
  # The tissue shows through where a type is scarce.
  alpha <- pmin(0.25 + 3 * steps, 1)
  list(
    section_layers(drawn, drawn$width / drawn$columns - 0.2),
    ggplot2::aes(colour = stats::ave(.data$fraction, .data$cell_type, FUN = to_highest)),
    ggplot2::scale_colour_gradientn(
      drawn$share,
      colours = grDevices::hcl.colors(9, "YlOrRd", rev(alpha), rev = TRUE),
      limits = 0:1, breaks = 0:1, labels = c("0", "highest")
    ),
    panels(drawn, "cell_type", scales = "fixed"),
    ggplot2::theme(legend.position = "bottom")
  )
}

spot_types_layers <- function(drawn) {
  list(
    section_layers(drawn, 3.6),
    ggplot2::aes(colour = .data$cell_type),
    type_scale(drawn, "colour", keyed = TRUE),
    ggplot2::guides(colour = ggplot2::guide_legend(override.aes = list(size = 3)))
  )
}
