changed_study <- local({
  made <- NULL
  function() {
    need(has_engine(), "the engine")
    if (is.null(made)) {
      toy <- toy_study(n_cells = 800, n_genes = 700, n_samples = 20)
      # Epithelial cells supply nearly all of these genes, so a change in the bulk is theirs.
      shares <- proportions(toy$expression, 2)["Epithelial", ]
      genes <- names(sort(shares, decreasing = TRUE))[1:10]
      is_ill <- toy$sheet$group == "disease"
      toy$bulk[genes, is_ill] <- 3 * toy$bulk[genes, is_ill]
      reference <- reference_of(toy$cells, toy$cell_labels)
      found <- suppressMessages(
        cell_type_expression(toy$bulk, reference, toy$sheet, "group", "age", unit = "tpm")
      )
      made <<- c(toy, list(genes = genes, reference = reference, found = found))
    }
    made
  }
})

test_that("changed genes are found in their cell type", {
  made <- changed_study()
  table <- as.data.frame(made$found)
  called <- table[which(table$p_adjusted < 0.05 & table$cell_type == "Epithelial"), ]
  expect_gte(sum(made$genes %in% called$gene), 8)
  expect_equal(median(called$log2_fold_change), log2(3), tolerance = 0.15)
  expect_identical(summary(made$found), table)
  expect_identical(rownames(made$found$values$Epithelial), colnames(made$bulk))
  expect_output(print(made$found), "Genes that change with group")
})

test_that("it is saved, loaded, drawn and reported", {
  made <- changed_study()
  folder <- withr::local_tempdir()
  save_result(made$found, file.path(folder, "out"))
  loaded <- load_result(file.path(folder, "out"))
  expect_s3_class(loaded, "celltally_expression")
  expect_equal(loaded$differential, made$found$differential)
  expect_equal(loaded$means, made$found$means)
  expect_equal(loaded$values, made$found$values)

  called <- sum(made$found$differential$p_adjusted < 0.05, na.rm = TRUE)
  expect_identical(sum(ggplot2::autoplot(made$found)$data$called), called)
  drawn <- figure("gene_by_type", loaded, gene = made$genes[1])
  expect_identical(unique(drawn$data$gene), made$genes[1])
  page <- readLines(write_report(made$found, file.path(folder, "report.html")), warn = FALSE)
  expect_match(page, "Expression within cell types", all = FALSE)
})

test_that("a result's fractions are reused, and without a sheet nothing is tested", {
  made <- changed_study()
  plain <- suppressMessages(
    cell_type_expression(made$bulk, made$reference, result = made$found$result)
  )
  expect_null(plain$differential)
  expect_identical(as.data.frame(plain), plain$means)
  expect_equal(plain$result$fractions, made$found$result$fractions)
})

test_that("a trait that is confounded with the batch is refused", {
  made <- changed_study()
  sheet <- transform(made$sheet, run = group)
  expect_error(
    suppressMessages(cell_type_expression(
      made$bulk, made$reference, sheet, "group",
      batch = "run", result = made$found$result
    )),
    "confounded with the batch",
    class = "celltally_input_error"
  )
})
