#' Build a reference from labelled single cells
#'
#' Reads the raw counts once, in blocks of columns, and keeps each gene's sum and sum of squares
#' for each sample and cell type. That is all that any method needs.
#'
#' @param cells A Seurat object (split layers included), a SingleCellExperiment, an ExpressionSet,
#'   a matrix or data frame of genes by cells (of any class that can be sliced by column), or the
#'   path of an .rds, .h5ad, .zarr, 10x or text file. A list of these is several studies.
#' @param cell_type The column of cell type or cluster labels. In a Seurat object, `"ident"` stands
#'   for the active identities. A cell whose label is `NA` is left out. The levels of a factor
#'   set the order of the types in all results and figures.
#' @param sample The column of donors or libraries. Without it the cells are one sample.
#' @param cell_labels For cells that carry no labels: a data frame or file with a row per cell, or
#'   a vector of types named by cell.
#' @param assay,layer The assay, or a file's layer, that holds the raw counts; give either. By
#'   default they are looked for: in a Seurat object, in the assay `RNA`, whichever is the default.
#' @param ... Further options, as in Python:
#'   \buildReferenceOptions
#' @return A list of class `celltally_reference`, which can be kept with [saveRDS()].
#'   `cell_types` has each type's cells, samples and size; `clts` has the tables of the CLTS fit
#'   (`fits`, `sizes`, `cell_counts`, `correlations`, `mergeable`); `decisions` has what was decided
#'   about the input; `species`, `assay` and `suspension` are there if known. [summary()]
#'   gives `cell_types`, and [as.data.frame()] the number of cells in
#'   each sample and type.
#' @seealso [deconvolve()], [save_reference()]
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' reference <- build_reference(study$cells, "cell_type", "donor", cell_labels = study$cell_labels)
#' reference
#' @export
build_reference <- function(cells, cell_type = NULL, sample = NULL, cell_labels = NULL,
                            layer = NULL, ..., assay = NULL) {
  options <- list(assay = assay, ...)
  run_on_cells("Reference.from_cells", cells, cell_type, sample, cell_labels, layer, options)
}

run_on_cells <- function(name, cells, cell_type, sample, cell_labels, layer, options) {
  labels <- list(cell_type = cell_type, sample = sample, cell_labels = cell_labels, layer = layer)
  run(name, list(as_source(cells)), c(labels, options))
}

#' Build a reference from bulk profiles of sorted cells
#'
#' @param profiles Genes by profiles, in any form that [deconvolve()] takes as `bulk`.
#' @param assay The matrix of a SummarizedExperiment or tximport list to use.
#' @param cell_type,sample The columns of `cell_labels` that hold the types and the donors.
#' @param cell_labels A data frame with a row per profile. By default an ExpressionSet's or
#'   SummarizedExperiment's own. Without labels the column names are the types.
#' @param cell_sizes Each type's relative RNA content, as a named vector. Without it the results
#'   have only RNA fractions.
#' @param ... Further options, as in Python:
#'   \buildProfileReferenceOptions
#' @return A reference, as from [build_reference()].
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' profiles <- t(rowsum(t(as.matrix(study$cells)), study$cell_labels$cell_type))
#' build_profile_reference(profiles, unit = "umi")
#' @export
build_profile_reference <- function(profiles, cell_type = NULL, sample = NULL, cell_labels = NULL,
                                    cell_sizes = NULL, ..., assay = NULL) {
  if (is.null(cell_labels) && !is.null(cell_type) && isS4(profiles)) {
    cell_labels <- matrix_contents(profiles)$labels
  }
  labels <- list(cell_type = cell_type, sample = sample, cell_labels = cell_labels)
  options <- c(labels, list(cell_sizes = cell_sizes, ...))
  run("Reference.from_profiles", list(as_source(profiles, assay)), options)
}

#' Drop or pool a reference's types
#'
#' `proposed_merges()` pairs each type that has too few cells, or that no gene tells apart, with its
#' nearest types. `auto_merge = TRUE` accepts that; to change it first, pass it as `merge_types`.
#' `revise_reference()` is Python's `Reference.revised`.
#'
#' @param reference A reference from [build_reference()], or the file that one was saved to.
#' @param ... The changes:
#'   \reviseReferenceOptions
#' @return `revise_reference()` returns a new reference; `proposed_merges()` a list of types under
#'   each new name.
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' reference <- build_reference(study$cells, "cell_type", "donor", cell_labels = study$cell_labels)
#' proposed_merges(reference)
#' revise_reference(reference, merge_types = list(Lymphoid = c("B cell", "T cell")))
#' @export
revise_reference <- function(reference, ...) {
  run("Reference.revised", list(as_reference(reference)), list(...))
}

#' @rdname revise_reference
#' @export
proposed_merges <- function(reference) {
  run("Reference.proposed_merges", list(as_reference(reference)))
}

#' Exchange references with Python and the shell
#'
#' The file is a plain AnnData file. Within R, [saveRDS()] does as well.
#'
#' @param reference A reference from [build_reference()].
#' @param path An .h5ad file.
#' @return `load_reference()` returns the reference; `save_reference()` the path, invisibly.
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' reference <- build_reference(study$cells, "cell_type", "donor", cell_labels = study$cell_labels)
#' path <- save_reference(reference, tempfile(fileext = ".h5ad"))
#' load_reference(path)
#' @export
save_reference <- function(reference, path) save_record(as_reference(reference), path)

#' @rdname save_reference
#' @export
load_reference <- function(path) run("Reference.load", list(path))

save_record <- function(record, path, options = list()) {
  if (!inherits(record, "celltally_record")) {
    refuse("cannot save an object of class ", class(record)[1], ", which celltally did not make")
  }
  if (is_rds(path)) refuse("this writes a file for Python and the shell; for .rds, use saveRDS()")
  run("celltally.r_bridge.verbs:save", list(record, path), options)
  invisible(path)
}

as_reference <- function(reference) {
  if (is_rds(reference)) reference <- read_rds(reference)
  if (rlang::is_string(reference)) reference <- load_reference(reference)
  if (!inherits(reference, "celltally_reference")) {
    refuse("the reference is a ", class(reference)[1], "; build one with build_reference()")
  }
  reference
}

#' @export
print.celltally_reference <- function(x, ...) {
  cat(
    "Reference of", counted(sum(x$cell_types$cells)),
    if (x$moments$kind == "profiles") "profiles:" else "cells:", nrow(x$cell_types), "types,",
    length(x$samples), "samples,", counted(nrow(x$moments$genes)), "genes, unit",
    paste0(x$unit, "\n")
  )
  print(x$cell_types, digits = 3)
  invisible(x)
}

counted <- function(n) format(n, big.mark = ",", scientific = FALSE)

#' @export
summary.celltally_reference <- function(object, ...) object$cell_types

#' @export
as.data.frame.celltally_reference <- function(x, ...) with_type_factor(x$moments$groups, x)

#' Choose signature genes as ReDeconv does
#'
#' Genes that are high in one type and stable there. This is Python's `signature`.
#'
#' @param reference A reference from [build_reference()], or the file that one was saved to.
#' @param ... Further options, as in Python:
#'   \buildSignatureOptions
#' @param signature A signature.
#' @param path A table in the original program's layout.
#' @return A list of class `celltally_signature`: the matrices `mean` and `std` (genes by types) and
#'   the data frame `markers`. [deconvolve()] takes it as the `signature` of the method `redeconv`.
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' reference <- build_reference(study$cells, "cell_type", "donor", cell_labels = study$cell_labels)
#' head(build_signature(reference, genes_per_type = 20)$markers)
#' @export
build_signature <- function(reference, ...) {
  run("signature", list(as_reference(reference)), list(...))
}

#' @rdname build_signature
#' @export
save_signature <- function(signature, path) save_record(signature, path)

#' @rdname build_signature
#' @export
load_signature <- function(path) run("Signature.load", list(path))

#' @export
print.celltally_signature <- function(x, ...) {
  cat("Signature of", counted(nrow(x$mean)), "genes for", ncol(x$mean), "types; mean expression:\n")
  print_head(x$mean)
  invisible(x)
}

#' @export
summary.celltally_signature <- function(object, ...) summary(object$mean)

#' @export
as.data.frame.celltally_signature <- function(x, ...) {
  with_type_factor(long_table(list(mean = x$mean, std = x$std), "gene"), x)
}
