#' Put all samples on one scale, keeping differences in cell size (CLTS)
#'
#' Scaling each cell to the same total hides that some cell types hold several times the RNA of
#' others, and can reverse fold changes between types. CLTS removes only the differences in depth
#' between samples. This is Python's `normalize`.
#'
#' @inheritParams build_reference
#' @param cells A Seurat object, a SingleCellExperiment, an ExpressionSet, or a matrix or data frame
#'   of genes by cells. With `out`, also a path.
#' @param ... Further options, as in Python. The affine model makes the values dense.
#'   \normalizeCltsOptions
#' @param out An .h5ad, .tsv or .csv file to stream the values to, in place of returning them.
#' @return
#' * A Seurat object gains the assay `CLTS`, with the values as its counts and their `log1p` as its
#'   data, in joined layers: ready for `FindMarkers(assay = "CLTS")`. Do not run `NormalizeData` on
#'   that assay, which would undo CLTS.
#' * A SingleCellExperiment gains the assays `clts` and `logclts` (`log2(x + 1)`).
#' * Anything else comes back as a matrix of genes by cells. Sparse stays sparse, and a matrix on
#'   disk stays there.
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' clts <- normalize_clts(study$cells, "cell_type", "donor", cell_labels = study$cell_labels)
#' tapply(Matrix::colSums(clts), study$cell_labels, mean)
#' @export
normalize_clts <- function(cells, cell_type = NULL, sample = NULL, cell_labels = NULL,
                           layer = NULL, ..., assay = NULL, out = NULL) {
  layer <- with_assay_as_layer(list(layer = layer, assay = assay))[["layer"]]
  if (!is.null(out)) {
    run_on_cells("normalize", cells, cell_type, sample, cell_labels, layer, list(out = out, ...))
    return(invisible(out))
  }
  if ("diagnostics" %in% ...names()) {
    refuse("`diagnostics` goes with `out`; otherwise see the `clts` of build_reference()")
  }
  if (is_rds(cells)) cells <- read_rds(cells)
  if (is.character(cells) && is.null(dim(cells))) {
    refuse("the values of a file go to another file; name it as `out`")
  }
  fit <- run_on_cells(
    "celltally.r_bridge.verbs:factors", cells, cell_type, sample, cell_labels, layer, list(...)
  )
  if (is_seurat(cells)) {
    return(with_clts_assay(cells, layer, fit))
  }
  counts <- matrix_contents(cells)$layers[[if (is.null(fit$layer)) 1 else fit$layer]][[1]]
  values <- scaled(counts$values, fit$scale, fit$offset)
  dimnames(values) <- list(as.character(counts$genes), colnames(counts$values))
  if (!inherits(cells, "SummarizedExperiment")) {
    return(values)
  }
  SummarizedExperiment::assay(cells, "clts", withDimnames = FALSE) <- values
  SummarizedExperiment::assay(cells, "logclts", withDimnames = FALSE) <- log1p(values) / log(2)
  cells
}

scaled <- function(counts, scale, offset) {
  scale <- as.vector(scale)
  if (inherits(counts, "dgCMatrix") && all(offset == 0)) {
    counts@x <- counts@x * rep.int(scale, diff(counts@p))
    return(if (all(scale > 0)) counts else Matrix::drop0(counts))
  }
  by_cell <- Matrix::t(if (is.data.frame(counts)) as.matrix(counts) else counts) * scale
  Matrix::t(if (all(offset == 0)) by_cell else by_cell + as.vector(offset))
}

# The fit follows the cells in the order of the layers.
with_clts_assay <- function(seurat, layer, fit) {
  parts <- seurat_contents(seurat, layer)$layers[[1]]
  part_of_cell <- rep(seq_along(parts), lengths(lapply(parts, `[[`, "cells")))
  layers <- lapply(seq_along(parts), function(number) {
    own <- part_of_cell == number
    values <- scaled(parts[[number]]$values, fit$scale[own], fit$offset[own])
    dimnames(values) <- unname(parts[[number]][c("genes", "cells")])
    if (inherits(values, c("matrix", "Matrix"))) methods::as(values, "CsparseMatrix") else values
  })
  source <- seurat@assays[[seurat_assay_name(seurat, layer)]]
  seurat@assays$CLTS <- NULL
  seurat[["CLTS"]] <- new_assay(layers, inherits(source, "Assay5"))
  # Without this record FindMarkers goes by the integration's method, and after SCT does not undo
  # the logarithm before it takes means.
  seurat@commands$NormalizeData.CLTS <- methods::new(
    methods::getClass("SeuratCommand", where = asNamespace("SeuratObject")),
    name = "NormalizeData.CLTS", time.stamp = Sys.time(), assay.used = "CLTS",
    call.string = "normalize_clts()",
    params = list(assay = "CLTS", normalization.method = "LogNormalize")
  )
  seurat
}

new_assay <- function(layers, is_layered) {
  if (is_layered) {
    counts <- if (length(layers) == 1) layers[[1]] else stats::setNames(layers, seq_along(layers))
    assay <- SeuratObject::CreateAssay5Object(counts = counts)
    if (length(layers) > 1) assay <- SeuratObject::JoinLayers(assay)
    SeuratObject::LayerData(assay, "data") <- log1p(SeuratObject::LayerData(assay, "counts"))
  } else {
    assay <- SeuratObject::CreateAssayObject(counts = layers[[1]])
    assay@data <- log1p(assay@counts)
  }
  SeuratObject::Key(assay) <- "clts_"
  assay
}
