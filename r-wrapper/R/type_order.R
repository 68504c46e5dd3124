# The engine sorts cell types by name. Where the labels were a factor, what comes back is put in the
# order of its levels, and keeps them as the attribute `type_levels` for the calls that follow.

declared_types <- function(data, options) {
  kept <- Find(length, lapply(data, attr, "type_levels"))
  sources <- Filter(function(x) inherits(x, c("celltally_source", "list")), data)
  labels <- list(options[["cell_labels"]], sources)
  levels <- if (is.null(kept)) label_levels(labels, options[["cell_type"]]) else kept
  # Pooled types take the place of their first member.
  merges <- c(options[["merge_types"]], options[["groups"]])
  for (name in if (length(levels)) setdiff(names(merges), levels)) {
    place <- min(which(levels %in% as.character(merges[[name]])), length(levels) + 1)
    levels <- append(levels, name, place - 1)
  }
  levels
}

# `x` holds labels in some form, or is a list of such. Several studies' levels follow each other.
label_levels <- function(x, columns) {
  if (is.factor(x)) {
    return(setdiff(levels(x), NA))
  }
  if (inherits(x, "celltally_source")) x <- own_labels(x[[1]])
  if (length(dim(x)) == 2) {
    if (is.null(columns)) columns <- if (ncol(x) == 1) colnames(x) else "cell_type"
    x <- lapply(intersect(columns, colnames(x)), function(column) x[, column, drop = TRUE])
  }
  if (is.list(x) && !is.object(x)) unique(unlist(lapply(x, label_levels, columns)))
}

own_labels <- function(x) {
  if (is_seurat(x)) {
    labels <- slot_of(x, "meta.data")
    if (is.null(labels[["ident"]])) labels$ident <- slot_of(x, "active.ident")
    labels
  } else if (inherits(x, "SummarizedExperiment")) {
    SummarizedExperiment::colData(x)
  } else if (inherits(x, "ExpressionSet")) {
    Biobase::pData(x)
  }
}

in_type_order <- function(x, levels) {
  if (!length(levels)) {
    return(x)
  }
  if (is.data.frame(x)) {
    return(table_in_type_order(x, levels))
  }
  if (is.matrix(x)) {
    return(matrix_in_type_order(x, levels))
  }
  if (is.list(x)) {
    # The rows of the moments' groups stand for the columns of their sums.
    ordered <- !rlang::names2(x) %in% c("moments", "run")
    x[ordered] <- lapply(unclass(x)[ordered], in_type_order, levels)
    if (inherits(x, "celltally_record")) attr(x, "type_levels") <- levels
  }
  x
}

# The places from which to take `types`. Names that are no level, such as sums, stay where they are.
type_places <- function(types, levels) {
  known <- which(types %in% levels)
  replace(seq_along(types), known, known[order(match(types[known], levels))])
}

ordered_types <- function(column, levels) {
  types <- unique(column)
  types[type_places(types, levels)]
}

matrix_in_type_order <- function(x, levels) {
  axis <- match("cell_type", names(dimnames(x)), 0)
  if (!axis) {
    return(x)
  }
  places <- type_places(dimnames(x)[[axis]], levels)
  if (axis == 1) x[places, , drop = FALSE] else x[, places, drop = FALSE]
}

table_in_type_order <- function(x, levels) {
  if (identical(attr(x, "index_name"), "cell_type")) {
    return(x[type_places(rownames(x), levels), , drop = FALSE])
  }
  if (identical(names(x)[1], "sample") && all(names(x)[-1] %in% levels)) {
    return(x[c(1, 1 + type_places(names(x)[-1], levels))])
  }
  if (is.null(x[["cell_type"]])) {
    return(x)
  }
  ranks <- match(x$cell_type, ordered_types(x$cell_type, levels))
  # Rows move only within a block that the columns before the type, such as the sample, define.
  leading <- x[seq_len(match("cell_type", names(x)) - 1)]
  starts <- Reduce(`|`, lapply(leading, changes), seq_len(nrow(x)) == 1)
  blocks <- cumsum(starts)
  keys <- blocks * (max(ranks, 0) + 1) + ranks
  is_sorted_otherwise <- anyDuplicated(keys[changes(keys)]) > 0
  if (is_sorted_otherwise || !is.unsorted(keys)) {
    return(x)
  }
  `rownames<-`(x[order(keys), , drop = FALSE], NULL)
}

changes <- function(x) diff(c(0, match(x, x))) != 0

with_type_factor <- function(table, record) {
  levels <- attr(record, "type_levels")
  if (length(levels) && !is.null(table[["cell_type"]])) {
    table$cell_type <- factor(table$cell_type, ordered_types(table$cell_type, levels))
  }
  table
}
