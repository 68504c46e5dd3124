# Calls the engine. Nothing here knows a function's options, so a new one needs no change in R.

run <- function(name, data = list(), options = list()) {
  options <- with_assay_as_layer(options)
  sheets <- intersect(names(options), c("sheet", "sample_sheet"))
  options[sheets] <- lapply(options[sheets], as_sheet)
  arguments <- list(data = to_engine(data), options = to_engine(given_options(options)))
  bar <- progress_line()
  on.exit(bar$close())
  name <- if (grepl(":", name, fixed = TRUE)) name else paste0("celltally:", name)
  answer <- engine()$call(name, arguments, bar$update)
  bar$close()
  for (text in answer$decisions) {
    message(structure(
      list(message = paste0(text, "\n"), call = NULL),
      class = c("celltally_decision", "message", "condition")
    ))
  }
  for (text in answer$warnings) warning(warningCondition(text, class = "celltally_warning"))
  if (!is.null(fault <- answer$error)) {
    class <- c(if (fault$is_input) "celltally_input_error", "celltally_error")
    stop(errorCondition(fault$message, engine_trace = fault$trace, class = class))
  }
  in_type_order(from_engine(answer$value), declared_types(data, options))
}

lists_of_names <- c(
  "against", "categorical", "cell_types", "covariates", "donors", "drop_types", "exclude_genes",
  "genes", "group", "methods", "missing", "relative_to", "samples"
)

given_options <- function(options) {
  options <- Filter(Negate(is.null), options)
  if (!all(nzchar(rlang::names2(options)))) refuse("give each option by its name")
  for (name in names(Filter(rlang::is_na, options))) refuse("`", name, "` is NA; leave it out")
  # Lookups leave names on a vector, which would make it a mapping.
  lists <- intersect(names(options), lists_of_names)
  replace(options, lists, lapply(options[lists], unname))
}

# What AnnData calls a layer, R calls an assay. A Seurat assay has its own layer of counts.
with_assay_as_layer <- function(options) {
  if (is.null(options[["assay"]])) {
    return(options)
  }
  if (!all(options[["layer"]] == "counts")) {
    refuse("the raw counts of `assay` are read; leave out `layer`")
  }
  replace(options, c("layer", "assay"), list(options[["assay"]], NULL))
}

# Work under a second shows nothing.
progress_line <- function(shown = interactive()) {
  last <- proc.time()[["elapsed"]] + 1
  width <- 0
  update <- function(label, share) {
    if (proc.time()[["elapsed"]] < last) {
      return(NULL)
    }
    last <<- proc.time()[["elapsed"]] + 0.1
    text <- sprintf("%s %3.0f%%", label, 100 * share)
    width <<- max(width, nchar(text))
    cat("\r", formatC(text, width = -width), sep = "", file = stderr())
  }
  close <- function() {
    if (width) cat("\r", strrep(" ", width), "\r", sep = "", file = stderr())
    width <<- 0
  }
  list(update = if (shown) update, close = close)
}

share <- function(x) {
  stopifnot(typeof(x) %in% c("integer", "double"))
  engine()$view(rlang::obj_address(x), function() x, is.integer(x), length(x))
}

# Marks an argument that holds cells or bulk expression. It stays in R until the engine reads it.
as_source <- function(x, assay = NULL) {
  if (is_rds(x)) x <- read_rds(x)
  is_paths <- is.character(x) && is.null(dim(x))
  if (is_paths || (is.list(x) && !is.object(x) && is.null(x[["countsFromAbundance"]]))) {
    if (!is.null(assay)) refuse("`assay` chooses among the matrices of one R object; leave it out")
    return(if (rlang::is_string(x)) unname(x) else lapply(unname(x), as_source))
  }
  structure(list(x), assay = assay, class = "celltally_source")
}

as_sheet <- function(x) {
  if (is_rds(x)) x <- read_rds(x)
  if ("DGEList" %in% class(x)) {
    return(unclass(x)[["samples"]])
  }
  load_class_of(x)
  if (is.null(own <- own_labels(x))) x else own
}

is_rds <- function(x) {
  is.character(x) && length(x) == 1 && grepl("\\.rds$", x, ignore.case = TRUE)
}

read_rds <- function(path) {
  if (!file.exists(path)) refuse(path, " does not exist")
  tryCatch(readRDS(path), error = function(error) {
    refuse(path, " is damaged, or was not written by saveRDS: ", conditionMessage(error))
  })
}

describe_source <- function(x, assay) {
  refusing <- function(description) {
    tryCatch(description, celltally_error = function(error) list(refusal = conditionMessage(error)))
  }
  list(
    kind = "object",
    class = class(x)[1],
    cells = function(layer) refusing(describe_cells(x, layer, share)),
    bulk = function(unit) refusing(describe_bulk(x, unit, share, assay))
  )
}

to_engine <- function(x) {
  if (inherits(x, "celltally_source")) {
    describe_source(x[[1]], attr(x, "assay"))
  } else if (inherits(x, "celltally_record")) {
    list(kind = "record", tag = tag_of(x), fields = to_engine(c(unclass(x))))
  } else if (inherits(x, "formula")) {
    deparse1(x)
  } else if (is.raw(x)) {
    x
  } else if (length(dim(x)) == 2) {
    c(list(kind = "table"), describe_table(x, share))
  } else if (is.null(x) || is.atomic(x) || is.list(x)) {
    vector_to_engine(x)
  } else {
    refuse("an object of class ", class(x)[1], " cannot be used as an option")
  }
}

# Saved objects are known by this alone. Users may have put classes of their own before it.
tag_of <- function(record) {
  sub("^celltally_", "", class(record)[match("celltally_record", class(record)) - 1])
}

# I() keeps a vector of one element a list, as in jsonlite.
vector_to_engine <- function(x) {
  if (is.null(x)) {
    return(NULL)
  }
  keys <- names(x)
  if (is.atomic(x) && length(x) == 1 && is.null(keys) && !inherits(x, "AsIs")) {
    return(scalar_to_engine(x))
  }
  items <- lapply(unname(as.list(if (is.factor(x)) as.character(x) else unclass(x))), to_engine)
  if (is.null(keys)) {
    return(items)
  }
  if (anyDuplicated(keys)) refuse("the name ", quoted(keys[anyDuplicated(keys)]), " is given twice")
  list(kind = "mapping", names = describe_names(keys), items = items)
}

scalar_to_engine <- function(x) {
  if (is.na(x)) {
    NaN
  } else if (is.object(x)) {
    as.character(x)
  } else if (is.character(x)) {
    if (startsWith(x, "~/")) path.expand(x) else x
  } else if (is.double(x) && x == round(x) && abs(x) <= .Machine$integer.max) {
    as.integer(x)
  } else {
    as.vector(x)
  }
}

from_engine <- function(x) {
  if (!is.list(x)) {
    return(x)
  }
  switch(x$kind,
    mapping = stats::setNames(lapply(x$items, from_engine), as.character(x$names)),
    sequence = sequence_from_engine(lapply(x$items, from_engine)),
    table = table_from_engine(x),
    record = structure(
      from_engine(x$fields),
      text = x$text,
      class = c(paste0("celltally_", x$tag), "celltally_record")
    )
  )
}

sequence_from_engine <- function(items) {
  if (length(items) && all(vapply(items, rlang::is_string, NA))) {
    if (length(items) == 1) I(items[[1]]) else unlist(items)
  } else {
    items
  }
}

table_from_engine <- function(x) {
  names <- as.character(x$names)
  index <- if (!is.null(x$index)) as.character(x$index)
  if (!is.null(x$values)) {
    values <- x$values
    if (anyNA(values)) values[is.nan(values)] <- NA
    dimnames(values) <- stats::setNames(list(index, names), x$axes)
    return(values)
  }
  structure(
    stats::setNames(lapply(x$columns, column_from_engine), names),
    row.names = if (is.null(index)) .set_row_names(x$rows) else index,
    index_name = if (nzchar(x$axes[1])) x$axes[1],
    class = "data.frame"
  )
}

column_from_engine <- function(column) {
  values <- as.vector(column$values)
  if (anyNA(values)) values[is.nan(values)] <- NA
  levels <- as.character(column$levels)
  switch(column$kind,
    numbers = values,
    flags = as.logical(values),
    integers = if (all(abs(values) < 2^31, na.rm = TRUE)) as.integer(values) else values,
    text = c(NA, levels)[values + 1],
    factor = factor(c(NA, levels)[values + 1], levels)
  )
}
