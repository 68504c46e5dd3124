#' A small simulated study
#'
#' Five cell types with a fivefold range of sizes, in donors of unequal depth, and bulk samples
#' from other donors on another platform.
#'
#' @param ... The study's size and seed:
#'   \toyStudyOptions
#' @return A list: `cells` (a sparse matrix of UMI counts, genes by cells), `cell_labels` (a data
#'   frame with the columns `cell_type` and `donor`), `bulk` (TPM, genes by samples), `truth`
#'   (samples by types), `sheet` (each sample's `group` and `age`), and `expression` (types by
#'   genes: the true mean counts per cell).
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' head(study$cell_labels)
#' @export
toy_study <- function(...) {
  study <- run("celltally.r_bridge.verbs:toy", options = list(...))
  study$cells <- from_slots(study$cells, rownames(study$bulk), rownames(study$cell_labels))
  study
}

#' A simulated spatial section
#'
#' A round section with a gland and a follicle, made of the types of [toy_study()].
#'
#' @param study What [toy_study()] returned. By default, with its usual size.
#' @param ... The section's size and seed:
#'   \toySpotsOptions
#' @return A Seurat object with the spots' counts and places. `Misc(x, "truth")` has their true
#'   shares of cells.
#' @examplesIf has_engine() && requireNamespace("SeuratObject", quietly = TRUE)
#' toy_spots(side = 10)
#' @export
toy_spots <- function(study = NULL, ...) {
  rlang::check_installed("SeuratObject")
  made <- run("celltally.r_bridge.verbs:toy_section", list(study$expression), list(...))
  counts <- from_slots(made$counts, made$genes, rownames(made$places))
  section <- SeuratObject::CreateSeuratObject(counts, assay = "Spatial")
  places <- SeuratObject::CreateCentroids(as.data.frame(made$places))
  section[["toy"]] <- SeuratObject::CreateFOV(list(centroids = places), assay = "Spatial")
  section@misc$truth <- made$truth
  section
}

from_slots <- function(slots, genes, cells) {
  slots <- lapply(slots, as.vector)
  names <- list(genes, cells)
  Matrix::sparseMatrix(
    i = slots$i, p = slots$p, x = slots$x, dims = lengths(names), dimnames = names, index1 = FALSE
  )
}
