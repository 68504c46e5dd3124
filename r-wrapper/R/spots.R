#' Estimate the share of each cell type in spatial spots
#'
#' `deconvolve_spots()` fits the spots. `add_fractions()` puts the result among the object's
#' metadata, where `Seurat::SpatialFeaturePlot()` and the like find it.
#'
#' @param spots Raw counts: a Seurat or SpatialExperiment object, a matrix of genes by spots, or the
#'   path of a Space Ranger folder or an .h5ad file. For several sections, a list of them, which may
#'   be named. Spots outside the tissue are left out.
#' @param reference A reference from [build_reference()], or the file that one was saved to.
#' @param assay The assay with the spots' raw counts. By default it is looked for.
#' @param ... Further options, as in Python. By default the sections of one object are a Seurat
#'   object's images, or a SpatialExperiment's `sample_id`.
#'   \deconvolveSpotsOptions
#' @param x A Seurat or SpatialExperiment object with these spots, or some of them.
#' @param result What `deconvolve_spots()` returned, or its folder.
#' @param key The column `key` gets each spot's most abundant type, and `key_TYPE` a type's share.
#' @param section Which of the result's sections `x` is, if it was one of a list.
#' @return `deconvolve_spots()` returns a `celltally_result`, as [deconvolve()] does, with one row
#'   per spot. Its `samples` has each spot's `status`, `section`, `x`, `y` and `counts`. The
#'   [figure()]s `spot_fractions` and `spot_types` draw it. `add_fractions()` returns `x`.
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' reference <- build_reference(study$cells, "cell_type", "donor", cell_labels = study$cell_labels)
#' # Spots of six cells each.
#' spots <- study$cells %*% Matrix::sparseMatrix(1:600, rep(1:100, each = 6), x = 1)
#' colnames(spots) <- paste0("spot", 1:100)
#' head(deconvolve_spots(spots, reference)$fractions)
#' @export
deconvolve_spots <- function(spots, reference, assay = NULL, ...) {
  sources <- as_source(spots)
  is_several <- is.list(sources) && !is.object(sources) && !is_rds(spots)
  if (is_several && all(nzchar(rlang::names2(spots)))) names(sources) <- names(spots)
  options <- list(...)
  if (!is.null(assay)) options$spot_layer <- assay
  run("deconvolve_spots", list(sources, as_reference(reference)), options)
}

#' @rdname deconvolve_spots
#' @export
add_fractions <- function(x, result, key = "celltally", section = NULL) {
  if (!is_seurat(x) && !inherits(x, "SummarizedExperiment")) {
    refuse("the fractions are added to a Seurat or SpatialExperiment object, not a ", class(x)[1])
  }
  options <- list(key = key, section = section)
  columns <- run("celltally.spatial.annotation:spot_columns", list(as_source(x), result), options)
  table <- if (is_seurat(x)) slot_of(x, "meta.data") else SummarizedExperiment::colData(x)
  rows <- if (is_seurat(x)) match(rownames(table), rownames(columns)) else seq_len(nrow(table))
  for (type in levels(table[[key]])) table[[paste0(key, "_", type)]] <- NULL
  for (name in names(columns)) table[[name]] <- columns[[name]][rows]
  if (is_seurat(x)) x@meta.data <- table else SummarizedExperiment::colData(x) <- table
  x
}
