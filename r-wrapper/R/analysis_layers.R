# Figures of associations, scores, validations and fold changes.

association_layers <- function(drawn) {
  count <- length(unique(drawn$data$sample))
  filled <- ggplot2::aes(
    fill = .data$cell_type,
    shape = I(ifelse(.data$adjusted < 0, 25, ifelse(.data$adjusted > 1, 24, 21)))
  )
  marks <- if (is.numeric(drawn$data$value)) {
    list(
      dots(count, filled),
      if (!is.null(drawn[["band"]])) {
        bounds <- ggplot2::aes(.data$value, ymin = .data$lower, ymax = .data$upper)
        ggplot2::geom_ribbon(bounds, drawn[["band"]], alpha = 0.2, inherit.aes = FALSE)
      },
      ggplot2::geom_line(data = drawn$fit, colour = ink, linewidth = 0.4)
    )
  } else {
    spread <- ggplot2::position_jitter(0.22, 0, seed = 1)
    list(
      dots(count, filled, position = spread),
      ggplot2::geom_boxplot(fill = NA, colour = ink, outliers = FALSE, width = 0.6, lwd = 0.25),
      group_names(levels(drawn$data$value), drawn$width / drawn$columns - 0.4)
    )
  }
  c(marks, list(
    ggplot2::aes(.data$value, pmin(pmax(.data$adjusted, 0), 1)),
    type_scale(drawn, "fill"),
    share_scale("y"),
    panels(drawn, "cell_type"),
    axis_titles(drawn)
  ))
}

against_truth_layers <- function(drawn) {
  count <- length(unique(drawn$data$sample))
  is_alone <- count == 1 && length(unique(drawn$data$cell_type)) <= most_keyed
  list(
    ggplot2::aes(.data$truth, .data$estimate),
    ggplot2::geom_abline(colour = muted, linetype = "dashed", linewidth = 0.3),
    dots(count, ggplot2::aes(fill = .data$cell_type), shape = 21),
    ggplot2::geom_blank(ggplot2::aes(.data$estimate, .data$truth)), # one range on both axes
    ggplot2::expand_limits(x = 0, y = 0),
    type_scale(drawn, "fill", keyed = is_alone),
    share_scale("x"),
    share_scale("y"),
    panels(drawn, if (is_alone) "sample" else "cell_type"),
    axis_titles(drawn)
  )
}

confusion_layers <- function(drawn) {
  heatmap_layers(drawn, "read_as", "cell_type", "share", "% of cells", 0:1, whole_percent)
}

# ggplot2 puts an infinite value on the panel's edge.
fold_changes_layers <- function(drawn) {
  counts <- table(drawn$data$kind)
  is_infinite <- function(x) is.infinite(x$log2_fold_cp10k) | is.infinite(x$log2_fold_clts)
  list(
    ggplot2::aes(.data$log2_fold_cp10k, .data$log2_fold_clts),
    ggplot2::geom_hline(yintercept = 0, colour = muted, linewidth = 0.2),
    ggplot2::geom_vline(xintercept = 0, colour = muted, linewidth = 0.2),
    dots(nrow(drawn$data) / 10, ggplot2::aes(
      colour = .data$kind,
      shape = I(ifelse(is_infinite(.data), 17, 16))
    )),
    ggplot2::geom_abline(colour = ink, linetype = "dashed", linewidth = 0.3),
    ggplot2::scale_colour_manual(
      NULL,
      values = unlist(drawn$kinds), labels = function(x) paste0(x, " (", counts[x], ")")
    ),
    ggplot2::coord_cartesian(clip = "off"),
    if (any(is_infinite(drawn$data))) ggplot2::labs(caption = "triangles: infinite fold changes"),
    axis_titles(drawn),
    ggplot2::theme(legend.position = "top")
  )
}
