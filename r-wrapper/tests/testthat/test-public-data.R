test_that("kang gives Python's numbers as a split Seurat object, an SCE and a file", {
  data <- file.path(Sys.getenv("CELLTALLY_DATA"), "data")
  need(dir.exists(data) && has_engine(), "the public data (CELLTALLY_DATA)")
  need_packages("SeuratObject", "SingleCellExperiment")
  file <- file.path(data, "cells", "kang.h5ad")
  bulk_file <- file.path(data, "bulk", "finotello", "tpm.tsv.gz")

  folder <- withr::local_tempdir()
  program <- "
import sys, celltally as ct
cells, bulk, folder = sys.argv[1:]
reference = ct.Reference.from_cells(cells, cell_type='cell_type', sample='sample')
for method in ('joint', 'redeconv', 'music', 'nnls'):
    ct.deconvolve(bulk, reference, method=method, unit='tpm').save(f'{folder}/{method}')
"
  arguments <- shQuote(c("-c", program, file, bulk_file, folder))
  expect_equal(system2(reticulate::py_exe(), arguments, stderr = FALSE), 0)
  methods <- list.files(folder)
  expect_true(all(c("joint", "redeconv", "music", "nnls") %in% methods))

  adata <- reticulate::import("anndata", convert = FALSE)$read_h5ad(file)
  counts <- reticulate::py_to_r(adata$X$T$astype("float64")$tocsc()$sorted_indices())
  # reticulate cannot convert the text of pandas 3, so the labels go through lists.
  as_text <- function(values) unlist(reticulate::py_to_r(values$to_list()))
  as_factor <- function(column) factor(as_text(column), as_text(column$cat$categories))
  labels <- data.frame(
    cell_type = as_factor(adata$obs$cell_type), sample = as_factor(adata$obs$get("sample")),
    row.names = as_text(adata$obs_names)
  )
  dimnames(counts) <- list(as_text(adata$var_names), rownames(labels))
  seurat <- suppressWarnings(SeuratObject::CreateSeuratObject(counts, meta.data = labels))
  sce <- SingleCellExperiment::SingleCellExperiment(list(counts = counts), colData = labels)
  bulk <- utils::read.delim(bulk_file, check.names = FALSE)

  for (cells in list(split_seurat(seurat, seurat$sample), sce, file)) {
    reference <- suppressMessages(build_reference(cells, "cell_type", "sample"))
    for (method in methods) {
      expected <- load_result(file.path(folder, method))
      found <- suppressWarnings(toy_result(bulk, reference, method = method))
      types <- if (is.character(cells)) colnames(expected$fractions) else levels(labels$cell_type)
      expect_identical(dimnames(found$fractions), dimnames(expected$fractions[, types]))
      expect_lt(max(abs(found$fractions - expected$fractions[, types])), 1e-8)
      expect_lt(max(abs(found$rna_fractions - expected$rna_fractions[, types])), 1e-8)
    }
  }
})
