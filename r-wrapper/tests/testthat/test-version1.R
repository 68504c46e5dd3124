test_that("saved references give the fractions that they gave", {
  references <- saved("references")
  for (name in names(references)) {
    before <- saved("results")[[name]]
    file <- save_reference(references[[name]], withr::local_tempfile(fileext = ".h5ad"))
    for (reference in list(references[[name]], file)) {
      now <- toy_result(saved("study")$bulk, reference, method = "redeconv")
      expect_equal(now$fractions, before$fractions, tolerance = 1e-6)
      expect_equal(now$rna_fractions, before$rna_fractions, tolerance = 1e-6)
    }
    expect_equal(summary(load_reference(file)), summary(references[[name]]))
  }
  expect_equal(build_signature(references$cells, genes_per_type = 8)$mean, saved("signature")$mean)
})

test_that("a saved signature gives the fractions that it gave", {
  file <- save_signature(saved("signature"), withr::local_tempfile(fileext = ".tsv"))
  for (signature in list(saved("signature"), file)) {
    now <- toy_result(
      saved("study")$bulk, saved("references")$cells,
      method = "redeconv", signature = signature
    )
    expect_equal(now$fractions, saved("results")$signature$fractions, tolerance = 1e-6)
  }
})

test_that("a saved result can be scored, tested and reported", {
  result <- saved("results")$joint
  expect_equal(summary(score_fractions(result, saved("study")$truth)), summary(saved("score")))
  before <- summary(saved("associations")$group)
  now <- summary(associate(result, saved("study")$sheet, "group", covariates = "age"))
  expect_equal(now[names(before)], before)
  for (result in saved("results")[c("joint", "music", "profiles")]) {
    page <- write_report(result, withr::local_tempfile(fileext = ".html"))
    expect_match(readLines(page, warn = FALSE), "S08", all = FALSE)
  }
})

test_that("saved results of every kind are written whole", {
  filled <- function(table) Filter(function(column) !all(is.na(column)), table)
  others <- lapply(c("simulation", "validation", "score"), saved)
  for (object in c(saved("results"), saved("associations"), others)) {
    again <- load_result(save_result(object, withr::local_tempfile()))
    expect_s3_class(again, class(object), exact = TRUE)
    expect_equal(filled(as.data.frame(again)), filled(as.data.frame(object)))
    expect_equal(filled(summary(again)), filled(summary(object)))
    expect_setequal(as.character(names(again$tables)), as.character(names(object$tables)))
  }
})

test_that("saved objects print and plot", {
  withr::local_pdf(NULL)
  others <- lapply(c("signature", "validation", "score"), saved)
  for (object in c(saved("references")[1], saved("results")[1], saved("associations"), others)) {
    expect_output(print(object), "Macrophage")
    expect_gt(nrow(as.data.frame(suppressMessages(plot(object)))), 4)
  }
  bars <- saved("figure")
  expect_no_error(print(bars))
  path <- save_figure(bars, withr::local_tempfile(fileext = ".svg"))
  expect_match(readLines(path), "<svg", all = FALSE)
  expect_equal(as_ggplot(bars)$data[names(bars$data)], bars$data)
})

test_that("an object may lack a field that has a default, or have a class of the user's", {
  result <- saved("results")$music
  result$tables <- NULL
  class(result) <- c("mine", class(result))
  again <- load_result(save_result(result, withr::local_tempfile()))
  expect_equal(again$fractions, result$fractions)
  class(result)[2] <- "celltally_forecast"
  expect_refusal(save_result(result, withr::local_tempfile()), "celltally_forecast; upgrade")
})
