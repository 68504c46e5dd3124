# With CELLTALLY_DATA set, as in CI, everything is meant to be there and nothing may be skipped.
need <- function(available, what) {
  if (available) {
    return(invisible())
  }
  if (nzchar(Sys.getenv("CELLTALLY_DATA"))) stop(what, " is missing")
  testthat::skip(paste(what, "is missing"))
}

need_packages <- function(...) {
  for (name in c(...)) need(suppressMessages(requireNamespace(name, quietly = TRUE)), name)
}

study <- local({
  made <- NULL
  function() {
    need(has_engine(), "the engine")
    if (is.null(made)) made <<- toy_study(n_cells = 500, n_genes = 700, n_samples = 8)
    made
  }
})

reference_of <- function(cells, ...) {
  suppressMessages(build_reference(cells, "cell_type", "donor", ...))
}

toy_reference <- function(...) reference_of(study()$cells, study()$cell_labels, ...)

toy_result <- function(bulk = study()$bulk, reference = toy_reference(), ...) {
  suppressMessages(deconvolve(bulk, reference, unit = "tpm", ...))
}

toy_seurat <- function(counts = study()$cells, ...) {
  need_packages("SeuratObject")
  labels <- study()$cell_labels[colnames(counts), ]
  SeuratObject::CreateSeuratObject(counts, meta.data = labels, ...)
}

split_seurat <- function(seurat = toy_seurat(), by = seurat$donor) {
  seurat[["RNA"]] <- split(seurat[["RNA"]], by)
  seurat
}

toy_sce <- function(assays = list(counts = study()$cells)) {
  need_packages("SingleCellExperiment")
  SingleCellExperiment::SingleCellExperiment(assays, colData = study()$cell_labels)
}

# Checks the moments against sums made here, in R.
expect_moments <- function(reference, counts = study()$cells, labels = study()$cell_labels) {
  groups <- reference$moments$groups
  group_of_cell <- paste(labels$donor, labels$cell_type)
  member <- outer(group_of_cell, paste(groups$sample, groups$cell_type), "==")
  counts <- as.matrix(counts)[rownames(reference$moments$genes), ]
  testthat::expect_equal(groups$cells, colSums(member))
  testthat::expect_equal(sum(groups$cells), sum(stats::complete.cases(labels)))
  testthat::expect_equal(reference$moments$sums, unname(counts %*% member))
  testthat::expect_equal(reference$moments$squares, unname(counts^2 %*% member))
}

expect_refusal <- function(code, pattern) {
  testthat::expect_error(suppressMessages(code), pattern, class = "celltally_input_error")
}

in_new_session <- function(code, env = character()) {
  script <- withr::local_tempfile(lines = deparse(code))
  withr::local_envvar(c(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = ""))
  withr::local_envvar(c(R_SESSION_INITIALIZED = NA, PYTHON_SESSION_INITIALIZED = NA, env))
  system2(file.path(R.home("bin"), "Rscript"), script, stdout = TRUE, stderr = TRUE)
}

merged_studies <- function(counts, genes_of_first) {
  first <- study()$cell_labels$donor == "donor1"
  merge(toy_seurat(counts[genes_of_first, first]), toy_seurat(counts[, !first]))
}

expected_clts <- function(...) {
  fits <- toy_reference(...)$clts$fits
  fits <- fits[match(study()$cell_labels$donor, fits$sample), ]
  t(t(as.matrix(study()$cells)) * fits$scale + fits$offset)
}

clts_of <- function(cells, ...) suppressMessages(normalize_clts(cells, "cell_type", "donor", ...))

# Objects that celltally 0.1.0 wrote with saveRDS: see version1/make.R.
saved <- function(name) {
  need(has_engine(), "the engine")
  readRDS(testthat::test_path("version1", paste0(name, ".rds")))
}

# Eighty spots of six cells each, on a grid of ten by eight.
toy_section <- function() {
  names <- paste0("spot", 1:80)
  members <- Matrix::sparseMatrix(1:480, rep(1:80, each = 6), x = 1, dimnames = list(NULL, names))
  types <- study()$cell_labels$cell_type[1:480]
  list(
    counts = study()$cells[, 1:480] %*% members,
    places = data.frame(x = rep(35 * 1:10, 8), y = rep(35 * 1:8, each = 10), row.names = names),
    truth = unclass(table(rep(1:80, each = 6), types, dnn = NULL)) / 6
  )
}
