test_that("simulated mixtures are sums of the cells", {
  seurat <- split_seurat()
  made <- suppressMessages(simulate_bulk(seurat, "cell_type", "donor", fractions = "observed"))
  sums <- t(rowsum(t(as.matrix(study()$cells)), seurat$donor))
  expect_equal(made$bulk, sums, ignore_attr = TRUE)
  expect_equal(sum(as.data.frame(made)$truth), 4)
  kept <- load_result(save_result(made, withr::local_tempfile()))
  expect_equal(kept[c("truth", "rna_truth")], made[c("truth", "rna_truth")], ignore_attr = TRUE)
})

test_that("validation tests every type", {
  validation <- suppressMessages(
    validate_reference(toy_seurat(), "cell_type", "donor", methods = "nnls", n_mixtures = 12)
  )
  expect_setequal(summary(validation)$cell_type, colnames(study()$truth))
  expect_lt(validation$overall$rmse, 0.08)
  expect_output(print(validation), validation$verdict, fixed = TRUE)
})

test_that("a score is the root mean square error", {
  result <- toy_result()
  score <- score_fractions(result, study()$truth)
  by_type <- sqrt(colMeans((result$fractions - study()$truth)^2))
  expect_equal(summary(score)$rmse, unname(by_type))
  expect_equal(nrow(as.data.frame(score)), 40)
})

test_that("an association equals lm's, with a factor of numbers taken as groups", {
  result <- toy_result()
  sheet <- cbind(study()$sheet, batch = factor(c(1, 2, 3, 1, 2, 3, 1, 2)))
  model <- summary(stats::lm(result$fractions[, "Macrophage"] ~ group + batch, sheet))
  shuffled <- data.frame(sheet, id = rownames(sheet), row.names = NULL)[8:1, ]
  for (form in list(sheet, shuffled)) {
    association <- associate(result, form, "group", covariates = "batch")
    row <- subset(summary(association), cell_type == "Macrophage")
    expect_equal(c(row$effect, row$p_value), unname(model$coefficients[2, c(1, 4)]))
  }
  kept <- load_result(save_result(association, withr::local_tempfile()))
  expect_equal(kept$table, association$table)
})

test_that("differential expression agrees with Seurat's own test under both normalizations", {
  need_packages("Seurat")
  seurat <- split_seurat(toy_seurat(study()$cells[1:80, ]))
  genes <- suppressMessages(
    differential_expression(seurat, "cell_type", "donor", group = "Epithelial", against = "T cell")
  )
  expect_gt(sum(genes$flipped), 5)
  expect_true(all(genes$log2_fold_clts[genes$flipped] > 0))

  seurat <- Seurat::NormalizeData(clts_of(SeuratObject::JoinLayers(seurat)), verbose = FALSE)
  tests <- lapply(c("CLTS", "RNA"), function(assay) {
    Seurat::FindMarkers(
      seurat, "Epithelial", "T cell",
      group.by = "cell_type", assay = assay, logfc.threshold = 0, min.pct = 0
    )
  })
  own <- compare_normalizations(tests[[1]], tests[[2]])
  own <- own[match(genes$gene, own$gene), ]
  expect_equal(log(own$p_clts), log(genes$p_clts), tolerance = 0.01)
  expect_equal(log(own$p_cp10k), log(genes$p_cp10k), tolerance = 0.01)
  expect_lt(stats::median(abs(own$log2_fold_clts - genes$log2_fold_clts)), 0.05)
})

test_that("a formula gives lm's numbers, as the trait or by name", {
  result <- toy_result()
  sheet <- study()$sheet
  sheet[["body mass"]] <- c(61, 75, 58, 90, 72, 66, 84, 79)
  model <- stats::lm(result$fractions[, "B cell"] ~ group + log(age) + `body mass`, sheet)
  expected <- unname(summary(model)$coefficients[2, c(1, 4)])
  age <- 1:8 # an object of the session must play no part
  associations <- list(
    associate(result, sheet, ~ group + log(age) + `body mass`),
    associate(result, sheet, formula = `B cell` ~ group + log(age) + `body mass`)
  )
  for (association in associations) {
    row <- subset(summary(association), cell_type == "B cell")
    expect_equal(c(row$effect, row$p_value), expected)
  }
  expect_equal(nrow(summary(associations[[2]])), 1)
  expect_refusal(associate(result, sheet, ~ group + height), "height")
  expect_refusal(associate(result, sheet, ~group, formula = ~age), "one formula")
})

test_that("a formula's subject pairs the samples, as in a paired t-test", {
  sheet <- data.frame(
    time = rep(c("before", "later"), 4), donor = rep(letters[1:4], each = 2),
    row.names = rownames(study()$truth)
  )
  beta <- stats::setNames(c(0.2, 0.24, 0.5, 0.51, 0.35, 0.41, 0.6, 0.63), rownames(sheet))
  paired <- stats::t.test(beta[c(2, 4, 6, 8)], beta[c(1, 3, 5, 7)], paired = TRUE)
  association <- associate(cbind(beta, other = 1 - beta), sheet, beta ~ time + (1 | donor))
  expect_equal(summary(association)$effect, unname(paired$estimate))
  expect_equal(summary(association)$p_value, paired$p.value, tolerance = 1e-4)
})

test_that("the bulk's own object serves as the sample sheet", {
  need_packages("Biobase", "edgeR", "SummarizedExperiment")
  bulk <- study()$bulk
  sheet <- study()$sheet
  result <- toy_result()
  expected <- summary(associate(result, sheet, ~ group + age))
  objects <- list(
    SummarizedExperiment::SummarizedExperiment(bulk, colData = sheet),
    Biobase::ExpressionSet(bulk, Biobase::AnnotatedDataFrame(sheet)),
    edgeR::DGEList(bulk, samples = sheet)
  )
  for (object in objects) {
    expect_equal(summary(associate(result, object, ~ group + age)), expected)
    bars <- figure("composition", result, sheet = object, group = "group")
    expect_equal(bars$data$group, as.character(sheet[bars$data$sample, "group"]))
  }
})
