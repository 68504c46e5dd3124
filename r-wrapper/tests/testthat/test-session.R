test_that("references and results survive a restart, and print without Python", {
  path <- withr::local_tempfile(fileext = ".rds")
  saveRDS(list(reference = toy_reference(), result = toy_result(), bulk = study()$bulk), path)
  output <- in_new_session(bquote({
    library(celltally)
    kept <- readRDS(.(path))
    print(kept$reference)
    print(kept$result)
    cat("Python has started:", reticulate::py_available(), "\n")
    again <- deconvolve(kept$bulk, kept$reference, unit = "tpm")
    cat("The same:", identical(again$fractions, kept$result$fractions), "\n")
  }))
  lines <- c("Reference of 500 cells", "Shares of cells", "started: FALSE", "same: TRUE")
  for (line in lines) expect_match(output, line, all = FALSE)
})

test_that("a missing engine gets the command that installs it", {
  need(has_engine(), "the engine")
  empty <- withr::local_tempfile()
  system2(reticulate::py_exe(), c("-m", "venv", "--without-pip", empty))
  output <- in_new_session(
    quote(tryCatch(celltally::toy_study(), celltally_missing_engine = message)),
    c(RETICULATE_PYTHON = reticulate::virtualenv_python(empty), PYTHONPATH = NA)
  )
  expect_match(output, "celltally::install_engine(", fixed = TRUE, all = FALSE)
  expect_match(output, paste0("python = .*", basename(empty)), all = FALSE)
  expect_no_match(output, "Traceback")
})

test_that("the engine is never fetched by name", {
  expect_refusal(install_engine("celltally"), "not a clone")
})

test_that("progress reaches R, also from a file that another thread reads", {
  path <- withr::local_tempfile(fileext = ".tsv")
  utils::write.table(as.matrix(study()$cells), path, sep = "\t")
  shares <- NULL
  local_mocked_bindings(progress_line = function() {
    list(update = function(label, share) shares <<- c(shares, share), close = function() NULL)
  })
  expect_moments(reference_of(path, study()$cell_labels, threads = 2))
  expect_equal(max(shares), 1)
})

test_that("the citation has the package's version and a year, and the papers of its methods", {
  cited <- utils::citation("celltally")
  expect_match(cited[1]$note, getNamespaceVersion("celltally"), fixed = TRUE)
  expect_match(format(cited[1], "text"), "^The celltally authors \\(20\\d\\d\\)")
  expect_equal(unlist(cited[2:3]$journal), rep("Nature Communications", 2))
})
