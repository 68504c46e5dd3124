# What the figures share. Each `*_layers` function takes what the engine prepared, and returns the
# layers, scales and labels to add to a ggplot of its `data`.

ink <- "#1f2933"
muted <- "#616e7c"
faint <- "#d9dee3"
blue <- "#0072b2"
alert <- "#d55e00"
most_names <- 64 # along one axis
most_keyed <- 20 # types in a legend

figure_theme <- function() {
  ggplot2::theme_classic(base_size = 9, base_line_size = 0.3) + ggplot2::theme(
    strip.background = ggplot2::element_blank(),
    strip.text = ggplot2::element_text(size = ggplot2::rel(0.85)),
    strip.clip = "off",
    legend.key.size = ggplot2::unit(0.8, "lines")
  )
}

# The engine's order, where ggplot2 would sort text.
in_order <- function(x) if (is.factor(x)) x else factor(x, unique(x))

as_percent <- function(shares) format(100 * shares, trim = TRUE, drop0trailing = TRUE)

share_scale <- function(axis, ..., breaks = function(limits) pretty(limits, 4)) {
  scale <- switch(axis, x = ggplot2::scale_x_continuous, y = ggplot2::scale_y_continuous)
  scale(labels = as_percent, breaks = breaks, ...)
}

wrapped <- function(names, width = 28) {
  vapply(strwrap(names, width, simplify = FALSE), paste, "", collapse = "\n")
}

type_scale <- function(drawn, aesthetics, keyed = FALSE) {
  types <- levels(in_order(drawn$data$cell_type))
  ggplot2::scale_discrete_manual(
    aesthetics,
    values = drawn$colors, name = NULL, breaks = types, labels = function(x) wrapped(x, 40),
    guide = if (keyed && length(types) <= most_keyed) "legend" else "none"
  )
}

# A panel for each value of a column, under its name and the engine's statistics.
panels <- function(drawn, column, scales = "free", ...) {
  names <- levels(in_order(drawn$data[[column]]))
  titles <- stats::setNames(wrapped(names, 22), names)
  remarks <- unlist(drawn$remarks)
  titles[names(remarks)] <- paste0(titles[names(remarks)], "\n", remarks)
  ggplot2::facet_wrap(
    stats::setNames(ggplot2::vars(factor(.data[[column]], names)), column),
    ncol = drawn$columns, scales = scales, labeller = ggplot2::as_labeller(titles), ...
  )
}

# Marks shrink and fade as they multiply.
dots <- function(count, ..., position = "identity") {
  size <- if (count > 500) 0.5 else if (count > 100) 1 else 1.6
  ggplot2::geom_point(..., size = size, alpha = size / 2, stroke = 0.2, position = position)
}

axis_titles <- function(drawn) ggplot2::labs(x = drawn$x, y = drawn$y)

# Names on the x axis: upright if they fit in `inches`, turned if not, and none if too many.
axis_names <- function(names, inches) {
  if (length(names) > most_names) {
    return(no_names("x"))
  }
  if (length(names) * max(nchar(names), 0) > 13 * inches) ggplot2::guides(x = turned_axis())
}

# The same, but wrapped on two lines if that lets them stand upright.
group_names <- function(names, inches) {
  room <- floor(13 * inches / length(names))
  lines <- strwrap(names, room + 1, simplify = FALSE)
  if (any(lengths(lines) > 2) || any(nchar(unlist(lines)) > room)) {
    return(axis_names(names, inches))
  }
  ggplot2::scale_x_discrete(labels = function(x) wrapped(x, room + 1))
}

turned_axis <- function() ggplot2::guide_axis(angle = 90)

no_names <- function(axis) {
  parts <- rep(list(ggplot2::element_blank()), 2)
  do.call(ggplot2::theme, stats::setNames(parts, paste0(c("axis.text.", "axis.ticks."), axis)))
}

heatmap_layers <- function(drawn, columns, rows, value, title, limits, labels) {
  x <- levels(in_order(drawn$data[[columns]]))
  y <- levels(in_order(drawn$data[[rows]]))
  if (setequal(x, y)) x <- y
  numbers <- ggplot2::geom_text(
    ggplot2::aes(
      label = ifelse(is.na(.data[[value]]), "", labels(.data[[value]])),
      colour = I(ifelse(.data[[value]] > limits[1] + 0.6 * diff(limits), "white", ink))
    ),
    size = 2.3, na.rm = TRUE
  )
  list(
    ggplot2::aes(.data[[columns]], .data[[rows]]),
    ggplot2::geom_tile(ggplot2::aes(fill = .data[[value]])),
    if (max(length(x), length(y)) <= 14) numbers,
    ggplot2::scale_fill_distiller(
      wrapped(title, 14),
      direction = 1, limits = limits + c(-1e-9, 1e-9), labels = labels, na.value = "#b8b2aa"
    ),
    ggplot2::scale_x_discrete(limits = x, expand = c(0, 0)),
    ggplot2::scale_y_discrete(limits = rev(y), expand = c(0, 0)),
    axis_titles(drawn),
    axis_names(x, drawn$width - 2),
    if (length(y) > most_names) no_names("y"),
    ggplot2::theme(axis.line = ggplot2::element_blank())
  )
}

whole_percent <- function(shares) sprintf("%.0f", 100 * shares)
