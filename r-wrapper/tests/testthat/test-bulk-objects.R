test_that("`unit` chooses among tximport's matrices, however its counts were scaled", {
  need_packages("tximport", "SummarizedExperiment")
  tpm <- study()$bulk
  lengths <- withr::with_seed(1, round(stats::runif(nrow(tpm), 300, 8000)))
  folder <- withr::local_tempdir()
  import <- function(counts, scaling) {
    files <- stats::setNames(file.path(folder, colnames(counts)), colnames(counts))
    for (name in names(files)) {
      quant <- data.frame(
        Name = rownames(counts), Length = lengths + 150, EffectiveLength = lengths,
        TPM = 1e6 * prop.table(counts[, name] / lengths), NumReads = counts[, name]
      )
      utils::write.table(quant, files[name], sep = "\t", quote = FALSE, row.names = FALSE)
    }
    imported <- suppressMessages(tximport::tximport(
      files, "salmon",
      txOut = TRUE, dropInfReps = TRUE, countsFromAbundance = scaling
    ))
    experiment <- SummarizedExperiment::SummarizedExperiment(
      imported[c("counts", "abundance", "length")],
      metadata = imported["countsFromAbundance"]
    )
    list(imported, experiment)
  }
  reference <- toy_reference()
  fit <- function(bulk, ...) suppressMessages(deconvolve(bulk, reference, "nnls", ...))$fractions
  expected <- fit(tpm, "tpm")
  for (scaling in c("no", "scaledTPM", "lengthScaledTPM")) {
    for (full_length in import(tpm * lengths / 100, scaling)) {
      for (unit in list(NULL, "tpm", "reads")) expect_equal(fit(full_length, unit), expected)
    }
    for (three_prime in import(tpm, scaling)) expect_equal(fit(three_prime, "umi"), expected)
  }
})

test_that("`unit` or `assay` chooses among a SummarizedExperiment's assays", {
  need_packages("SummarizedExperiment")
  tpm <- study()$bulk
  lengths <- withr::with_seed(1, round(stats::runif(nrow(tpm), 300, 8000)))
  reference <- toy_reference()
  fit <- function(bulk, ...) suppressMessages(deconvolve(bulk, reference, "nnls", ...))$fractions
  experiment <- function(...) {
    SummarizedExperiment::SummarizedExperiment(list(...), rowData = list(Length = lengths))
  }
  expected <- fit(tpm, "tpm")
  both <- experiment(counts = tpm * lengths, TPM = tpm)
  gdc <- experiment(unstranded = tpm * lengths, tpm_unstrand = tpm)
  for (bulk in list(both, gdc)) {
    for (unit in c("tpm", "reads")) expect_equal(fit(bulk, unit), expected)
  }
  own_names <- experiment(a = tpm^2, b = tpm)
  expect_equal(fit(own_names, "tpm", assay = "b"), expected)
  expect_refusal(fit(own_names, "tpm"), "2 matrices.*`assay`")
  expect_refusal(fit(own_names, "tpm", assay = "c"), "'a', 'b'")
  expect_refusal(fit(tpm, "tpm", assay = "b"), "no named assays")
  expect_refusal(fit(both, "reads", assay = "TPM"), "not read counts")
})

test_that("genes are matched through the symbols that an object keeps beside its rows", {
  need_packages("Biobase", "edgeR", "SummarizedExperiment")
  genes <- data.frame(mean = rowMeans(study()$bulk), symbol = rownames(study()$bulk))
  expected <- toy_result(method = "nnls")$fractions
  for (names in list(paste0("id", seq_len(nrow(genes))), NULL)) {
    values <- `rownames<-`(study()$bulk, names)
    rownames(genes) <- names
    forms <- list(
      edgeR::DGEList(values, genes = genes),
      SummarizedExperiment::SummarizedExperiment(list(values), rowData = genes),
      Biobase::ExpressionSet(values, featureData = Biobase::AnnotatedDataFrame(genes))
    )
    for (form in forms) expect_equal(toy_result(form, method = "nnls")$fractions, expected)
  }
})
