test_that("a figure holds the numbers that it shows, and saves in any format", {
  result <- toy_result()
  bars <- figure("composition", result, colors = c(Epithelial = "#112233"))
  expect_equal(bars$data$fraction, result$fractions[cbind(bars$data$sample, bars$data$cell_type)])
  expect_equal(bars$colors[["Epithelial"]], "#112233")
  path <- save_figure(bars, withr::local_tempfile(fileext = ".svg"))
  expect_match(readLines(path), "#112233", all = FALSE)
  expect_refusal(save_figure(bars, withr::local_tempfile(fileext = ".doc")), "format")
  expect_refusal(figure("pie", result), "composition")
})

test_that("every kind of object has a figure on R's own device", {
  reference <- toy_reference()
  result <- toy_result(reference = reference)
  objects <- suppressMessages(list(
    reference, result, build_signature(reference), score_fractions(result, study()$truth),
    associate(result, study()$sheet, "group"), associate(result, study()$sheet, "age"),
    validate_reference(toy_seurat(), "cell_type", "donor", methods = "nnls", n_mixtures = 12)
  ))
  withr::local_pdf(NULL)
  for (object in objects) {
    drawn <- suppressMessages(plot(object))
    expect_s3_class(grid::grid.get("rastergrob", grep = TRUE), "rastergrob")
    expect_gt(nrow(as.data.frame(drawn)), 4)
  }
})

test_that("the report names the samples and each decision", {
  labels <- study()$cell_labels
  labels$cell_type[1] <- NA
  result <- toy_result(reference = reference_of(study()$cells, labels, unit = "umi"))
  page <- readLines(write_report(result, withr::local_tempfile(fileext = ".html")), warn = FALSE)
  for (text in c("S08", "eft out 1 of 500 cells")) expect_match(page, text, all = FALSE)
})
