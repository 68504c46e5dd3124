# Figures of a result.

composition_layers <- function(drawn) {
  samples <- unique(drawn$data$sample)
  types <- levels(in_order(drawn$data$cell_type))
  is_named <- length(samples) <= most_names
  # With more types, colour alone no longer tells them apart, so each gets a row.
  is_stacked <- length(types) <= 16
  rows <- if (!is_stacked) ggplot2::vars(cell_type = factor(.data$cell_type, types))
  groups <- if (!is.null(drawn$data[["group"]])) ggplot2::vars(group = in_order(.data$group))
  list(
    ggplot2::aes(factor(.data$sample, samples), .data$fraction),
    ggplot2::geom_col(
      ggplot2::aes(
        fill = .data$cell_type, group = factor(.data$cell_type, types),
        colour = ggplot2::after_scale(.data$fill) # hides the seams between thin bars
      ),
      width = if (is_named) 0.84 else 1, linewidth = 0.1, na.rm = TRUE
    ),
    type_scale(drawn, "fill", keyed = is_stacked),
    if (length(c(rows, groups))) ggplot2::facet_grid(rows, groups, "free_x", "free_x"),
    share_scale("y", expand = c(0, 0), breaks = if (is_stacked) 0:4 / 4 else highest_break),
    ggplot2::labs(x = if (!is_named) paste(counted(length(samples)), "samples"), y = drawn$share),
    axis_names(samples, drawn$width - 2),
    ggplot2::theme(
      axis.ticks.x = ggplot2::element_blank(),
      strip.text.y = ggplot2::element_text(angle = 0, hjust = 0),
      panel.spacing.y = ggplot2::unit(1, "pt")
    )
  )
}

highest_break <- function(limits) signif(0.6 * limits[2], 1)

intervals_layers <- function(drawn) {
  samples <- unique(drawn$data$sample)
  bounds <- ggplot2::aes(x = .data$fraction, xmin = .data$lower, xmax = .data$upper)
  sparing <- ggplot2::guide_axis(check.overlap = TRUE)
  shared <- list(bounds, share_scale("x", guide = sparing), ggplot2::expand_limits(x = 0))
  if (length(samples) > 30) {
    in_rows <- drawn$columns == 1
    some <- function(data) data[data$drawn, ]
    return(c(shared, list(
      ggplot2::aes(y = .data$rank),
      ggplot2::geom_linerange(ggplot2::aes(colour = .data$cell_type), some, na.rm = TRUE),
      ggplot2::geom_line(colour = ink, orientation = "y", linewidth = 0.4, na.rm = TRUE),
      type_scale(drawn, "colour"),
      if (in_rows) panels(drawn, "cell_type", "fixed", strip.position = "left"),
      if (!in_rows) panels(drawn, "cell_type", "free_x"),
      no_names("y"),
      ggplot2::theme(strip.text.y.left = ggplot2::element_text(angle = 0, hjust = 1)),
      axis_titles(drawn),
      if (in_rows) ggplot2::labs(y = paste(counted(length(samples)), "samples, ranked in each row"))
    )))
  }
  rows <- if (length(samples) == 1) "cell_type" else "sample"
  c(shared, list(
    ggplot2::aes(y = .data[[rows]], colour = .data$cell_type),
    ggplot2::geom_pointrange(size = 0.15, linewidth = 0.6, na.rm = TRUE),
    type_scale(drawn, "colour"),
    ggplot2::scale_y_discrete(limits = rev(levels(in_order(drawn$data[[rows]])))),
    panels(drawn, setdiff(c("cell_type", "sample"), rows), "free_x"),
    ggplot2::labs(x = drawn$x, y = NULL)
  ))
}

diagnostics_layers <- function(drawn) {
  status <- list(
    ggplot2::aes(fill = ifelse(.data$status == "ok", "ok", "flagged")),
    ggplot2::scale_fill_manual(
      NULL,
      values = c(ok = blue, flagged = alert),
      guide = if (all(drawn$data$status == "ok")) "none" else "legend"
    )
  )
  if (!NROW(drawn$measures)) {
    bars <- ggplot2::geom_bar(ggplot2::aes(y = .data$status), width = 0.6)
    return(c(status, list(bars, ggplot2::labs(x = "Samples", y = NULL))))
  }
  samples <- drawn$data$sample
  marks <- if (length(samples) > 40) {
    list(
      ggplot2::geom_histogram(ggplot2::aes(.data$value), drawn$measures, bins = 50, na.rm = TRUE),
      ggplot2::labs(x = NULL, y = "Samples")
    )
  } else {
    bars <- ggplot2::aes(.data$value, .data$sample)
    list(
      ggplot2::geom_col(bars, drawn$measures, width = 0.6, orientation = "y", na.rm = TRUE),
      ggplot2::scale_y_discrete(limits = rev(samples)),
      ggplot2::labs(x = NULL, y = NULL)
    )
  }
  by_measure <- ggplot2::vars(measure = factor(.data$measure, unique(drawn$measures$measure)))
  c(status, marks, list(
    ggplot2::geom_blank(ggplot2::aes(.data$reach), drawn$measures),
    ggplot2::expand_limits(x = 0),
    ggplot2::facet_wrap(by_measure, nrow = 1, scales = "free_x")
  ))
}
