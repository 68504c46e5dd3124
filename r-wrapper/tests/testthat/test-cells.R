test_that("every kind of matrix gives the same moments", {
  counts <- study()$cells
  dense <- as.matrix(counts)
  whole <- `storage.mode<-`(dense, "integer")
  forms <- list(
    counts, dense, whole, as.data.frame(dense), Matrix::Matrix(dense, sparse = FALSE),
    methods::as(counts, "RsparseMatrix"), methods::as(counts, "TsparseMatrix"),
    data.frame(gene = rownames(dense), whole, row.names = NULL)
  )
  for (cells in forms) expect_moments(reference_of(cells, study()$cell_labels))
})

test_that("the caller's matrix is read in place and left as it was", {
  counts <- study()$cells
  before <- rlang::hash(counts)
  normalize_clts(counts, "cell_type", "donor", study()$cell_labels)
  expect_identical(rlang::hash(counts), before)
  large <- runif(1e7)
  held <- gc(reset = TRUE)["Vcells", "max used"]
  expect_equal(reticulate::py_to_r(share(large)$sum()), sum(large))
  expect_lt(gc()["Vcells", "max used"] - held, 1e6)
})

test_that("a matrix on disk is read in blocks of columns", {
  need_packages("HDF5Array")
  on_disk <- HDF5Array::writeHDF5Array(study()$cells, with.dimnames = TRUE)
  engine_matrices <- reticulate::import("celltally.io.r.matrices")
  usual <- engine_matrices$BLOCK_VALUES
  withr::defer(engine_matrices$BLOCK_VALUES <- usual) # nolint: object_name_linter.
  engine_matrices$BLOCK_VALUES <- 700L * 10L # nolint: object_name_linter.
  widths <- NULL
  original <- describe_block
  local_mocked_bindings(describe_block = function(block, share) {
    widths <<- c(widths, ncol(block))
    original(block, share)
  })
  expect_moments(reference_of(toy_sce(list(counts = on_disk))))
  expect_lte(max(widths), 80)
})

test_that("SingleCellExperiment and ExpressionSet give their raw counts", {
  need_packages("Biobase", "DelayedArray")
  counts <- study()$cells
  sce <- toy_sce(list(logcounts = log1p(counts), counts = counts))
  expect_moments(reference_of(sce))
  expect_moments(reference_of(toy_sce(list(counts = DelayedArray::DelayedArray(counts)))))
  expect_equal(reference_of(sce, layer = "logcounts")$cell_types, reference_of(sce)$cell_types)
  expect_refusal(reference_of(sce, layer = "spliced"), "no layer 'spliced'")
  labels <- Biobase::AnnotatedDataFrame(study()$cell_labels)
  expect_moments(reference_of(Biobase::ExpressionSet(as.matrix(counts), labels)))
})

test_that("Seurat 5 objects give their raw counts, joined or split", {
  seurat <- toy_seurat()
  expect_moments(reference_of(seurat))
  expect_moments(reference_of(split_seurat(seurat)))
  expect_moments(reference_of(split_seurat(seurat, rep_len(c("a", "b", "c"), ncol(seurat)))))
  some <- seurat$donor != "donor2"
  expect_moments(
    reference_of(split_seurat(seurat)[, some]), study()$cells[, some], study()$cell_labels[some, ]
  )
  SeuratObject::Idents(seurat) <- "cell_type"
  expect_moments(suppressMessages(build_reference(seurat, "ident", "donor")))
})

test_that("an object made by Seurat 4 gives its raw counts", {
  library <- Sys.getenv("CELLTALLY_SEURAT4")
  need(nzchar(library), "a library with SeuratObject 4 (CELLTALLY_SEURAT4)")
  path <- withr::local_tempfile(fileext = ".rds")
  saveRDS(study(), path)
  in_new_session(bquote({
    loadNamespace("SeuratObject", .(library))
    study <- readRDS(.(path))
    saveRDS(SeuratObject::CreateSeuratObject(study$cells, meta.data = study$cell_labels), .(path))
  }))
  expect_equal(attr(readRDS(path), "version")$major, 4)
  expect_moments(reference_of(path))
})

test_that("SCT or integrated as the default assay is passed over", {
  need_packages("Seurat")
  seurat <- Seurat::SCTransform(toy_seurat(), vst.flavor = "v1", verbose = FALSE) |>
    suppressWarnings()
  expect_message(
    reference <- build_reference(seurat, "cell_type", "donor", unit = "umi"),
    "assay 'RNA', not 'SCT'"
  )
  expect_moments(reference)
  integrated <- SeuratObject::CreateAssayObject(data = log1p(study()$cells))
  suppressWarnings(seurat[["integrated"]] <- integrated)
  SeuratObject::DefaultAssay(seurat) <- "integrated"
  expect_moments(reference_of(seurat))
  expect_refusal(reference_of(seurat, layer = "SCT"), "among 'RNA'")
  seurat[["RNA"]] <- NULL
  expect_refusal(reference_of(seurat), "sizes are lost")
})

test_that("a Seurat assay without counts, or with two sets of them, is refused", {
  seurat <- toy_seurat()
  SeuratObject::LayerData(seurat, "data") <- log1p(study()$cells)
  logs_only <- seurat
  suppressWarnings(SeuratObject::LayerData(logs_only, "counts") <- NULL)
  expect_equal(reference_of(logs_only)$cell_types, reference_of(seurat)$cell_types)
  SeuratObject::LayerData(logs_only, "counts.a") <- study()$cells
  SeuratObject::LayerData(logs_only, "counts.b") <- study()$cells
  expect_refusal(reference_of(logs_only), "hold the same cells")
})

test_that("rare genes that a layer has dropped are zeros, as after JoinLayers", {
  counts <- study()$cells
  rare <- order(Matrix::rowSums(counts))[1:10]
  counts[rare, study()$cell_labels$donor == "donor1"] <- 0
  reference <- reference_of(merged_studies(counts, -rare))
  expect_moments(reference, counts)
  expect_null(reference$moments$measured)
})

test_that("genes that a layer's study did not measure are not zeros", {
  counts <- study()$cells
  first <- study()$cell_labels$donor == "donor1"
  merged <- reference_of(merged_studies(counts, 700:61))
  apart <- reference_of(list(toy_seurat(counts[61:700, first]), toy_seurat(counts[, !first])))
  expect_equal(sum(!merged$moments$measured), 60 * 5)
  expect_equal(
    toy_result(reference = merged, method = "redeconv")$fractions,
    toy_result(reference = apart, method = "redeconv")$fractions
  )
})

test_that("NA is never a label, and the text NA is one", {
  labels <- study()$cell_labels
  labels$cell_type <- sub("B cell", "NA", labels$cell_type)
  labels$cell_type[1:7] <- NA
  labels$donor <- c(1, 2, 3, 1e5)[labels$donor]
  labels$donor[8:9] <- c(NA, NaN)
  for (types in list(labels$cell_type, addNA(factor(labels$cell_type)))) {
    labels$cell_type <- types
    reference <- reference_of(study()$cells, labels)
    expect_setequal(rownames(summary(reference)), setdiff(as.character(types), NA))
    expect_equal(reference$samples, c("1", "2", "3", "100000"))
    expect_equal(sum(summary(reference)$cells), 491)
  }
})

test_that("NA is never a count", {
  sparse <- study()$cells
  sparse@x[5] <- NA
  whole <- `storage.mode<-`(as.matrix(sparse), "integer")
  for (cells in list(sparse, whole)) {
    expect_refusal(reference_of(cells, study()$cell_labels), "missing|NaN")
  }
})

test_that("what holds no labelled counts is refused by name", {
  labels <- study()$cell_labels
  expect_refusal(build_reference(toy_seurat(), "celltype"), "no column 'celltype'.*'donor'")
  expect_refusal(build_reference(study()$cells, "cell_type"), "`cell_labels`")
  expect_refusal(reference_of(unname(as.matrix(study()$cells)), labels), "no gene names")
  expect_refusal(reference_of(stats::lm(dist ~ speed, datasets::cars)), "class lm")
  expect_refusal(reference_of(withr::local_tempfile(fileext = ".rds", lines = "x")), "damaged")
  broken <- study()$cells
  broken@i[3] <- 100000L
  expect_refusal(reference_of(broken, labels), "out of range")
})

test_that("`assay` names the counts in every function that reads cells", {
  counts <- study()$cells
  seurat <- toy_seurat(counts * 2)
  seurat[["soupx"]] <- SeuratObject::CreateAssay5Object(counts)
  sce <- toy_sce(list(counts = counts * 2, soupx = counts))
  for (cells in list(seurat, sce)) expect_moments(reference_of(cells, assay = "soupx"))
  expect_moments(reference_of(seurat, assay = "soupx", layer = "counts"))
  expect_moments(reference_of(seurat, layer = "counts"), counts * 2)
  expect_refusal(reference_of(seurat, assay = "soupx", layer = "data"), "leave out `layer`")
  expect_refusal(reference_of(seurat, assay = "ADT"), "among 'RNA', 'soupx'")

  values <- SeuratObject::LayerData(clts_of(seurat, assay = "soupx"), "counts", assay = "CLTS")
  expect_equal(as.matrix(values), expected_clts())
  on <- function(f, cells, ...) suppressMessages(f(cells, "cell_type", "donor", ...))
  made <- on(simulate_bulk, seurat, fractions = "observed", assay = "soupx")
  expect_equal(sum(made$bulk), sum(counts))
  expect_refusal(on(validate_reference, seurat, assay = "ADT"), "among 'RNA'")
  expect_refusal(on(differential_expression, seurat, group = "T cell", assay = "ADT"), "among")
})
