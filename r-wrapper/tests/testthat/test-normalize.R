test_that("a sparse matrix stays sparse, and the affine model adds its offset", {
  values <- clts_of(study()$cells, study()$cell_labels)
  expect_s4_class(values, "dgCMatrix")
  expect_equal(as.matrix(values), expected_clts())
  affine <- clts_of(study()$cells, study()$cell_labels, model = "affine")
  expect_equal(as.matrix(affine), expected_clts(model = "affine"))
})

test_that("a Seurat object gains a joined assay in its own order of cells", {
  older <- toy_seurat()
  suppressWarnings(older[["RNA"]] <- SeuratObject::CreateAssayObject(study()$cells))
  for (seurat in list(toy_seurat(), split_seurat(), older, clts_of(toy_seurat()))) {
    assay <- clts_of(seurat)[["CLTS"]]
    expect_equal(as.matrix(SeuratObject::LayerData(assay, "counts")), expected_clts())
    expect_equal(as.matrix(SeuratObject::LayerData(assay, "data")), log1p(expected_clts()))
  }
})

test_that("FindMarkers on the CLTS assay sees the differences in size", {
  need_packages("Seurat")
  markers <- Seurat::FindMarkers(
    clts_of(split_seurat()), "Epithelial", "T cell",
    group.by = "cell_type", assay = "CLTS", features = rownames(study()$cells)[1:60],
    logfc.threshold = 0
  )
  expect_equal(stats::median(markers$avg_log2FC), log2(5), tolerance = 0.15)
})

test_that("a SingleCellExperiment gains assays, and one on disk stays there", {
  need_packages("HDF5Array")
  counts <- study()$cells
  sce <- clts_of(toy_sce(list(logcounts = log1p(counts), counts = counts)))
  expect_equal(as.matrix(SummarizedExperiment::assay(sce, "clts")), expected_clts())
  expect_equal(as.matrix(SummarizedExperiment::assay(sce, "logclts")), log2(expected_clts() + 1))
  on_disk <- HDF5Array::writeHDF5Array(counts, with.dimnames = TRUE)
  values <- SummarizedExperiment::assay(clts_of(toy_sce(list(counts = on_disk))), "clts")
  expect_s4_class(values, "DelayedMatrix")
  expect_equal(as.matrix(values), expected_clts())
})

test_that("values stream to a file", {
  path <- clts_of(toy_seurat(), out = withr::local_tempfile(fileext = ".tsv"))
  expect_equal(as.matrix(utils::read.delim(path, row.names = 1)), expected_clts(), tolerance = 1e-5)
})

test_that("fold changes on the CLTS assay are those of its means, also after SCT integration", {
  need_packages("Seurat")
  seurat <- toy_seurat(study()$cells[1:200, ])
  halves <- split(colnames(seurat), seurat$donor %in% c("donor1", "donor2"))
  # sctransform warns of its iteration limit on a few genes, and Seurat of the default assay.
  integrated <- suppressWarnings(suppressMessages({
    parts <- lapply(halves, function(cells) {
      Seurat::SCTransform(seurat[, cells], vst.flavor = "v1", verbose = FALSE)
    })
    genes <- Seurat::SelectIntegrationFeatures(parts, 100, verbose = FALSE)
    parts <- Seurat::PrepSCTIntegration(parts, anchor.features = genes, verbose = FALSE)
    anchors <- Seurat::FindIntegrationAnchors(
      parts,
      normalization.method = "SCT", anchor.features = genes, dims = 1:5, verbose = FALSE
    )
    utils::capture.output(
      joined <- Seurat::IntegrateData(anchors, normalization.method = "SCT", k.weight = 20)
    )
    joined
  }))
  integrated <- clts_of(integrated)
  values <- SeuratObject::LayerData(integrated, "counts", assay = "CLTS")[1:40, ]
  log_mean <- function(type) {
    own <- integrated$cell_type == type
    log2((Matrix::rowSums(values[, own]) + 1) / sum(own))
  }
  expected <- log_mean("Epithelial") - log_mean("T cell")
  for (test in list(Seurat::FindMarkers, Seurat::FoldChange)) {
    found <- suppressMessages(test(
      integrated, "Epithelial", "T cell",
      group.by = "cell_type", assay = "CLTS", features = rownames(values)
    ))
    expect_gt(nrow(found), 30)
    expect_equal(found$avg_log2FC, unname(expected[rownames(found)]))
  }
})

test_that("an option that would have no effect is refused", {
  expect_refusal(clts_of(toy_seurat(), where = "donor=donor1"), "no option `where`")
  expect_refusal(clts_of(toy_seurat(), diagnostics = "fit"), "goes with `out`")
})
