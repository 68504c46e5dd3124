# Describes R objects to the engine, in scalars, lists, functions and numeric vectors only.
#
# The Python package ships this same file and runs it through rpy2, so it may use nothing else
# from the R package. `share` hands a numeric vector over; it must not copy it.

refuse <- function(...) {
  stop(errorCondition(paste0(...), class = c("celltally_input_error", "celltally_error")))
}

quoted <- function(names) toString(sQuote(names, q = FALSE))

# Without its package, an S4 object has no methods and fails obscurely.
load_class_of <- function(x) {
  package <- attr(class(x), "package")
  if (isS4(x) && package != ".GlobalEnv" && !requireNamespace(package, quietly = TRUE)) {
    refuse("reading a ", class(x), " needs the R package ", package, "; install it")
  }
}

# Slots are read as attributes: that copies nothing, works on objects of Seurat 3 to 5 alike,
# and spares Python users the installation of Seurat.
slot_of <- function(x, name) attr(x, name, exact = TRUE)

is_seurat <- function(x) isS4(x) && all(c("assays", "meta.data") %in% names(attributes(x)))

describe_names <- function(names) as.list(replace(as.character(names), is.na(names), ""))

# To other languages an integer NA is a large negative number, and a double one a signalling NaN.
numbers_of <- function(x) if (anyNA(x)) replace(x, is.na(x), NaN) else x

describe_column <- function(x, share) {
  if (is.numeric(x) && !is.object(x)) {
    return(list(kind = "numbers", values = share(numbers_of(x))))
  }
  if (is.logical(x) && !anyNA(x)) {
    return(list(kind = "flags", values = share(as.integer(x))))
  }
  text <- as.character(x)
  levels <- setdiff(if (is.factor(x)) levels(x) else text, NA)
  list(
    kind = if (is.factor(x)) "factor" else "text",
    levels = as.list(levels),
    codes = share(match(text, levels, nomatch = 0L) - 1L)
  )
}

column_names <- function(x) if (is.null(colnames(x))) seq_len(ncol(x)) else colnames(x)

plain_columns <- function(table) {
  Filter(function(x) (is.atomic(x) || inherits(x, "Rle")) && NCOL(x) == 1, as.list(table))
}

describe_table <- function(x, share) {
  if (length(dim(x)) < 2) x <- matrix(x, dimnames = list(names(x), "sample"))
  if (!is.data.frame(x) && !inherits(x, "DataFrame")) x <- as.matrix(x)
  if (is.matrix(x) && is.numeric(x)) {
    axes <- describe_names(names(dimnames(x)))
    contents <- list(values = share(numbers_of(x)), names = describe_names(column_names(x)))
  } else {
    axes <- describe_names(attr(x, "index_name"))
    columns <- plain_columns(if (is.matrix(x)) as.data.frame(x) else x)
    described <- lapply(unname(columns), describe_column, share)
    contents <- list(columns = described, names = describe_names(names(columns)))
  }
  c(contents, list(rows = nrow(x), index = describe_rows(x, share), axes = axes))
}

describe_rows <- function(x, share) {
  names <- if (!is.data.frame(x)) rownames(x) else if (.row_names_info(x) > 0) attr(x, "row.names")
  if (!is.null(names)) describe_column(names, share)
}

# The usual names of a bulk's matrices, in order of preference.
count_names <- c("counts", "raw_counts", "unstranded")
tpm_names <- c("tpm", "abundance", "tpm_unstrand", "fpkm", "rpkm", "fpkm_unstrand")

first_named <- function(matrices, usual) {
  names(matrices)[order(match(tolower(names(matrices)), usual), na.last = NA)[1]]
}

# `unit` is the one that the user declared. The description's is the one that the object states.
describe_bulk <- function(x, unit, share, assay = NULL) {
  found <- bulk_contents(x)
  name <- bulk_matrix_name(found$matrices, unit, assay)
  values <- found$matrices[[if (is.null(name)) 1 else name]]
  if (length(dim(values)) < 2 && !is.numeric(values)) {
    refuse_class(x, "bulk expression", "SummarizedExperiment")
  }
  stated <- if (isTRUE(tolower(name) %in% tpm_names)) "tpm"
  if (identical(unit, "reads") && !is.null(stated)) {
    refuse("the bulk's ", quoted(name), " is not read counts; set `unit` to tpm, or give counts")
  }
  genes <- plain_columns(found$genes)
  if (identical(name, "counts") && all(c("abundance", "length") %in% names(found$matrices))) {
    values <- unscaled_counts(found$matrices, found$scaling)
    genes$effective_length <- rowMeans(as.matrix(found$matrices[["length"]]))
    stated <- "reads"
  }
  list(
    table = describe_table(values, share),
    genes = lapply(unname(genes), describe_column, share),
    gene_columns = describe_names(names(genes)),
    unit = stated,
    notes = as.list(if (length(found$matrices) > 1) paste("using the bulk's", quoted(name)))
  )
}

bulk_matrix_name <- function(matrices, unit, assay) {
  offered <- quoted(names(matrices))
  if (!is.null(assay)) {
    if (is.null(names(matrices))) refuse("the bulk has no named assays; leave out `assay`")
    if (!isTRUE(assay %in% names(matrices))) refuse("`assay` must be one of the bulk's: ", offered)
    return(assay)
  }
  if (length(matrices) == 1) {
    return(names(matrices))
  }
  # A quantifier's TPM allows for each sample's own transcript lengths.
  is_quantified <- all(c("abundance", "length") %in% names(matrices))
  wants_tpm <- if (is.null(unit)) is_quantified else unit == "tpm"
  name <- first_named(matrices, c(if (wants_tpm) tpm_names, count_names, tpm_names))
  if (!isTRUE(nzchar(name, keepNA = TRUE))) {
    refuse(
      "the bulk holds ", length(matrices), " matrices (", offered,
      "); give the one with counts or TPM, or in R name it as `assay`"
    )
  }
  name
}

# tximport may have replaced the counts by scaled abundances of the same totals.
unscaled_counts <- function(matrices, scaling) {
  if (identical(scaling, "no")) {
    return(matrices[["counts"]])
  }
  reads <- as.matrix(matrices[["abundance"]]) * as.matrix(matrices[["length"]])
  totals <- colSums(as.matrix(matrices[["counts"]]), na.rm = TRUE)
  t(t(reads) * ifelse(totals > 0, totals / colSums(reads, na.rm = TRUE), 0))
}

bulk_contents <- function(x) {
  if (holds_spots(x)) {
    refuse(
      "the object holds spatial spots; use deconvolve_spots() or celltally spots, ",
      "or give its counts as a matrix if they are as deep as bulk"
    )
  }
  if (is_seurat(x)) refuse("the bulk is a Seurat object; give its counts as a matrix")
  if ("DGEList" %in% class(x)) {
    return(list(matrices = list(unclass(x)[["counts"]]), genes = unclass(x)[["genes"]]))
  }
  load_class_of(x)
  if (inherits(x, "ExpressionSet")) {
    list(matrices = list(Biobase::exprs(x)), genes = Biobase::fData(x))
  } else if (inherits(x, "SummarizedExperiment")) {
    list(
      matrices = as.list(SummarizedExperiment::assays(x)),
      genes = SummarizedExperiment::rowData(x),
      scaling = slot_of(x, "metadata")[["countsFromAbundance"]]
    )
  } else if (is.list(x) && !is.null(x[["countsFromAbundance"]])) {
    list(matrices = Filter(is.matrix, x), scaling = x[["countsFromAbundance"]])
  } else {
    list(matrices = list(x))
  }
}

refuse_class <- function(x, wanted, accepted) {
  way_out <- if (inherits(x, "celltally_reference")) {
    "to use a reference outside R, write it with save_reference()"
  } else {
    paste0("give a ", accepted, ", ExpressionSet, matrix or data frame")
  }
  refuse("cannot read ", wanted, " from an R object of class ", class(x)[1], "; ", way_out)
}

# `layer` names a Seurat object's assay. The engine chooses among the assays of other classes.
describe_cells <- function(x, layer, share) {
  found <- if (is_seurat(x)) seurat_contents(x, layer) else matrix_contents(x)
  layers <- lapply(found$layers, function(parts) lapply(unname(parts), describe_part, share))
  columns <- lapply(plain_columns(found$labels), function(column) {
    function() describe_column(column, share)
  })
  list(
    kind = class(x)[1],
    cell_names = function() describe_names(found$cell_names),
    layout = function() describe_layout(x, found$cell_names, share),
    is_table = is.null(found$labels),
    notes = as.list(found$notes),
    layers = unname(layers),
    layer_names = describe_names(names(layers)),
    columns = unname(columns),
    column_names = describe_names(names(columns))
  )
}

# A part is a matrix of genes by cells. A layer's parts hold different cells.
part <- function(values, genes = rownames(values), identifiers = NULL) {
  if (is.null(genes)) refuse("the cells have no gene names; set them as the row names")
  list(values = values, genes = genes, identifiers = identifiers)
}

matrix_contents <- function(x) {
  load_class_of(x)
  if (inherits(x, "SummarizedExperiment")) {
    assays <- as.list(SummarizedExperiment::assays(x, withDimnames = FALSE))
    layers <- lapply(assays, function(values) {
      list(part(values, rownames(x), SummarizedExperiment::rowData(x)))
    })
    labels <- SummarizedExperiment::colData(x)
  } else if (inherits(x, "ExpressionSet")) {
    layers <- list(list(part(Biobase::exprs(x), identifiers = Biobase::fData(x))))
    labels <- Biobase::pData(x)
  } else if (length(dim(x)) == 2) {
    genes <- rownames(x)
    if (is.data.frame(x) && ncol(x) && !is.numeric(x[[1]])) {
      genes <- x[[1]]
      x <- as.data.frame(x)[-1]
    }
    layers <- list(list(part(x, genes)))
    labels <- NULL
  } else {
    refuse_class(x, "cells", "Seurat object, SingleCellExperiment")
  }
  list(cell_names = column_names(x), layers = layers, labels = labels)
}

# Cells come in the order of the assay's layers, so that each layer is read straight through.
seurat_contents <- function(x, layer) {
  name <- seurat_assay_name(x, layer)
  parts <- seurat_parts(slot_of(x, "assays")[[name]], name)
  cells <- unlist(lapply(parts, `[[`, "cells"), use.names = FALSE)
  labels <- slot_of(x, "meta.data")
  rows <- match(cells, rownames(labels))
  labels <- lapply(plain_columns(labels), `[`, rows)
  if (is.null(labels[["ident"]])) labels$ident <- slot_of(x, "active.ident")[cells]
  default <- slot_of(x, "active.assay")
  notes <- if (is.null(layer) && name != default) {
    paste0("using the raw counts of the assay ", quoted(name), ", not ", quoted(default))
  }
  layers <- structure(list(parts), names = layer)
  list(cell_names = cells, layers = layers, labels = labels, notes = notes)
}

seurat_assay_name <- function(x, layer) {
  assays <- slot_of(x, "assays")
  if (identical(layer, "counts") && !layer %in% names(assays)) layer <- NULL # Seurat's own sense
  corrected <- names(assays) == "SCT" | vapply(assays, function(a) class(a) == "SCTAssay", NA)
  raw <- setdiff(names(assays)[!corrected], "integrated")
  if (!length(raw)) {
    refuse(
      "the Seurat object has only ", quoted(names(assays)),
      ", from which the cells' transcriptome sizes are lost; give one with its RNA assay"
    )
  }
  if (is.null(layer)) {
    raw <- if (length(raw) > 1) setdiff(raw, c("CLTS", "sketch")) else raw
    layer <- intersect(c("RNA", slot_of(x, "active.assay"), if (length(raw) == 1) raw), raw)[1]
  }
  if (!isTRUE(layer %in% raw)) {
    refuse("`assay` or `layer` must name an assay of raw counts, among ", quoted(raw))
  }
  layer
}

# Converters sometimes leave the counts in `data`; the engine tells counts from log values.
seurat_parts <- function(assay, name) {
  layers <- slot_of(assay, "layers")
  if (is.null(layers)) {
    values <- slot_of(assay, "counts")
    load_class_of(values)
    if (!nrow(values)) values <- slot_of(assay, "data")
    found <- part(values, identifiers = slot_of(assay, "meta.features"))
    return(list(c(found, list(cells = colnames(values)))))
  }
  patterns <- c("^counts\\.Gene Expression", "^counts($|\\.)", "^data($|\\.)")
  chosen <- Find(length, lapply(patterns, grep, names(layers), value = TRUE))
  if (is.null(chosen)) refuse("the assay ", quoted(name), " has no counts; give the raw counts")
  cells <- lapply(chosen, held_by, map = slot_of(assay, "cells"))
  if ("counts" %in% chosen && all(cells[[match("counts", chosen)]])) chosen <- "counts"
  parts <- lapply(chosen, seurat_layer, assay)
  if (anyDuplicated(unlist(lapply(parts, `[[`, "cells")))) {
    refuse("the layers ", quoted(chosen), " hold the same cells; remove all but the raw counts")
  }
  parts
}

held_by <- function(layer, map) .subset(map, TRUE, match(layer, slot_of(map, "dimnames")[[2]]))

seurat_layer <- function(layer, assay) {
  genes <- held_by(layer, slot_of(assay, "features"))
  cells <- held_by(layer, slot_of(assay, "cells"))
  identifiers <- lapply(plain_columns(slot_of(assay, "meta.data")), `[`, genes)
  found <- part(slot_of(assay, "layers")[[layer]], names(which(genes)), identifiers)
  c(found, list(name = layer, cells = names(which(cells))))
}

describe_part <- function(part, share) {
  values <- part$values
  load_class_of(values)
  identifiers <- Filter(Negate(is.numeric), plain_columns(part$identifiers))
  list(
    genes = describe_names(part$genes),
    identifiers = lapply(unname(identifiers), describe_column, share),
    identifier_names = describe_names(names(identifiers)),
    name = part$name,
    cells = ncol(values),
    is_sparse = is_sparse(values),
    in_memory = is.matrix(values) || inherits(values, "dgCMatrix"),
    read = function(start, stop) {
      is_whole <- stop - start == ncol(values)
      describe_block(if (is_whole) values else values[, (start + 1):stop, drop = FALSE], share)
    }
  )
}

is_sparse <- function(x) {
  inherits(x, c("sparseMatrix", "IterableMatrix")) ||
    (inherits(x, "DelayedArray") && DelayedArray::is_sparse(x))
}

describe_block <- function(block, share) {
  if (!is_sparse(block)) {
    block <- as.matrix(block)
    if (!is.numeric(block)) refuse("the cells' matrix holds ", typeof(block), ", not counts")
    return(list(values = share(numbers_of(block))))
  }
  if (inherits(block, "sparseMatrix")) {
    for (class in c("dMatrix", "generalMatrix", "CsparseMatrix")) block <- methods::as(block, class)
  } else {
    block <- methods::as(block, "dgCMatrix")
  }
  list(values = share(block@x), indices = share(block@i), offsets = share(block@p))
}
