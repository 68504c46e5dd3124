test_that("the toy study's composition is recovered", {
  expect_lt(max(abs(toy_result()$fractions - study()$truth)), 0.1)
})

test_that("every form of bulk gives the same fractions", {
  need_packages("Biobase", "SummarizedExperiment")
  bulk <- study()$bulk
  file <- withr::local_tempfile(fileext = ".tsv")
  utils::write.table(bulk, file, sep = "\t")
  rds <- withr::local_tempfile(fileext = ".rds")
  saveRDS(bulk, rds)
  forms <- list(
    as.data.frame(bulk), data.frame(gene = rownames(bulk), bulk, row.names = NULL),
    Matrix::Matrix(bulk, sparse = TRUE), t(bulk), Biobase::ExpressionSet(bulk), file, rds,
    SummarizedExperiment::SummarizedExperiment(list(vst = log1p(bulk), tpm = bulk)),
    structure(list(counts = bulk, samples = study()$sheet), class = "DGEList"),
    list(abundance = bulk, counts = bulk^2, length = bulk * 0 + 1, countsFromAbundance = "no")
  )
  reference <- toy_reference()
  expected <- toy_result(bulk, reference)$fractions
  for (form in forms) expect_equal(toy_result(form, reference)$fractions, expected)
  one <- toy_result(bulk[, 2], reference, method = "nnls")$fractions
  expect_equal(one[1, ], toy_result(bulk, reference, method = "nnls")$fractions[2, ])
})

test_that("names come back exactly", {
  bulk <- study()$bulk[, 1:5]
  colnames(bulk) <- c("01", "NA", "A-1", "1e3", "Zo\u00eb")
  labels <- study()$cell_labels
  levels(labels$cell_type) <- c("0", "NK/T", "CD4+ T (naive)", "\u03b2", "NA")
  result <- toy_result(bulk, reference_of(study()$cells, labels))
  expect_identical(rownames(result$fractions), colnames(bulk))
  expect_identical(rownames(result$samples), colnames(bulk))
  expect_setequal(colnames(result$fractions), levels(labels$cell_type))
  colnames(bulk) <- NULL
  expect_identical(rownames(toy_result(bulk)$fractions), as.character(1:5))
})

test_that("NA in the bulk is a missing value, also among integers", {
  bulk <- round(study()$bulk)
  bulk[1:3, 1] <- NA
  bulk[, 2] <- NA
  storage.mode(bulk) <- "integer"
  for (form in list(bulk, as.data.frame(bulk))) {
    expect_warning(result <- toy_result(form, method = "nnls"), "S02", class = "celltally_warning")
    expect_identical(unname(result$fractions[2, ]), rep(NA_real_, 5))
    without <- toy_result(bulk[-(1:3), 1], method = "nnls")
    expect_equal(result$fractions[1, ], without$fractions[1, ])
  }
  expect_output(print(result), "empty: 1 of 8 samples")
  expect_equal(summary(result)$samples, rep(7, 5))
})

test_that("vectors and lists reach the engine as options", {
  sizes <- c("B cell" = 1, Epithelial = 4, Fibroblast = 3, Macrophage = 2, "T cell" = 1)
  result <- toy_result(cell_sizes = sizes)
  rna <- prop.table(sweep(result$fractions, 2, sizes, "*"), 1)
  expect_equal(result$rna_fractions, rna)
  pooled <- toy_result(merge_types = list(Lymphoid = c("B cell", "T cell")), threads = 1)
  expect_equal(colnames(pooled$fractions), c("Lymphoid", "Epithelial", "Fibroblast", "Macrophage"))
  signature <- build_signature(toy_reference(), genes_per_type = 12)
  expect_equal(
    toy_result(method = "redeconv", signature = signature)$fractions,
    toy_result(method = "redeconv", genes_per_type = 12)$fractions
  )
})

test_that("one name, a cluster number and a named vector are all lists of names", {
  labels <- study()$cell_labels
  labels$cell_type <- as.integer(labels$cell_type) - 1
  reference <- reference_of(study()$cells, labels)
  for (dropped in list(0, "0", c(first = "0"), factor(0))) {
    result <- toy_result(reference = reference, drop_types = dropped, exclude_genes = "GENE0001")
    expect_equal(colnames(result$fractions), c("1", "2", "3", "4"))
    expect_equal(result$run$inputs$shared_genes, 699)
  }
})

test_that("decisions are messages, and errors are conditions without a traceback", {
  labels <- study()$cell_labels
  labels$cell_type[1] <- NA
  expect_message(
    build_reference(study()$cells, "cell_type", "donor", labels, unit = "umi"),
    "left out 1 of 500 cells",
    class = "celltally_decision"
  )
  error <- expect_refusal(toy_result(method = "magic"), "^`method` must be one of .*'magic'$")
  expect_null(conditionCall(error))
  expect_refusal(toy_reference(depth = 3), "^there is no option `depth`$")
  expect_refusal(toy_result(verbatim = NA), "`verbatim` is NA")
  expect_refusal(toy_result(study()$bulk[0, ]), "empty|no numbers")
  expect_refusal(toy_result(log2(study()$bulk + 1)), "log")
  expect_refusal(toy_result(reference = study()$cells), "`cell_labels`")
})

test_that("references, results and signatures read back from their files", {
  reference <- toy_reference(cell_sizes = stats::setNames(1:5, colnames(study()$truth)))
  path <- save_reference(reference, withr::local_tempfile(fileext = ".h5ad"))
  result <- toy_result(reference = reference)
  expect_equal(summary(load_reference(path)), summary(reference))
  expect_equal(toy_result(reference = path)$fractions, result$fractions)
  parts <- c("fractions", "rna_fractions", "intervals", "samples", "run")
  expect_equal(load_result(save_result(result, withr::local_tempfile()))[parts], result[parts])
  signature <- build_signature(reference)
  path <- save_signature(signature, withr::local_tempfile(fileext = ".tsv"))
  expect_equal(as.matrix(as.data.frame(load_signature(path))), as.matrix(as.data.frame(signature)))
})

test_that("a result's long table has each sample and type once", {
  result <- toy_result()
  table <- as.data.frame(result)
  expect_equal(nrow(table), 40)
  expect_equal(table$fraction, result$fractions[as.matrix(table[c("sample", "cell_type")])])
  expect_true(all(table$lower <= table$fraction & table$fraction <= table$upper))
  expect_equal(summary(result)$mean, unname(colMeans(result$fractions)))
})

test_that("sorted profiles give RNA fractions", {
  profiles <- t(rowsum(t(as.matrix(study()$cells)), study()$cell_labels$cell_type))
  reference <- suppressMessages(build_profile_reference(profiles, unit = "umi"))
  result <- toy_result(profiles[, 1] + profiles[, 2], reference, method = "nnls")
  expect_null(result$fractions)
  need_packages("SummarizedExperiment")
  sorted <- SummarizedExperiment::SummarizedExperiment(profiles, colData = list(type = 1:5))
  labelled <- suppressMessages(build_profile_reference(sorted, "type", unit = "umi"))
  expect_equal(rownames(summary(labelled)), as.character(1:5))
  expect_equal(result$rna_fractions[1, 1:2], prop.table(colSums(profiles)[1:2]))
})

test_that("cells serve as the reference, and `where` picks some of them", {
  seurat <- toy_seurat()
  from_cells <- function(...) toy_result(reference = seurat, cell_type = "cell_type", ...)$fractions
  expect_equal(from_cells(sample = "donor", assay = "RNA"), toy_result()$fractions)
  some <- reference_of(seurat[, seurat$donor %in% c("donor1", "donor2")])
  expected <- toy_result(reference = some, method = "nnls")$fractions
  for (where in list(list(donor = c("donor1", "donor2")), c("donor!=donor3", "donor!=donor4"))) {
    expect_equal(from_cells(sample = "donor", where = where, method = "nnls"), expected)
  }
})

test_that("a type of a few cells comes with a merge that can be applied", {
  labels <- study()$cell_labels
  labels$cell_type <- as.character(labels$cell_type)
  labels$cell_type[which(labels$cell_type == "T cell")[1:4]] <- "rare T"
  reference <- reference_of(study()$cells, labels)
  merges <- proposed_merges(reference)
  expect_setequal(merges[[1]], c("T cell", "rare T"))
  revised <- revise_reference(reference, merge_types = merges)
  expect_equal(sort(summary(revised)$cells), sort(summary(toy_reference())$cells))
})

test_that("a result becomes a SummarizedExperiment and a workbook", {
  need_packages("SummarizedExperiment")
  result <- toy_result()
  experiment <- as_summarized_experiment(result)
  expect_equal(SummarizedExperiment::assay(experiment), t(result$fractions), ignore_attr = TRUE)
  upper <- SummarizedExperiment::assay(experiment, "upper")
  expect_equal(upper[as.matrix(result$intervals[2:1])], result$intervals$upper)
  expect_equal(experiment$status, result$samples$status)
  path <- write_workbook(result, withr::local_tempfile(fileext = ".xlsx"))
  pandas <- reticulate::import("pandas")
  sheet <- pandas$read_excel(path, "fractions", index_col = 0L, engine = "calamine")
  expect_equal(as.matrix(sheet), result$fractions, ignore_attr = TRUE)
})
