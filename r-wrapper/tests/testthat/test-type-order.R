by_size <- c("T cell", "B cell", "Macrophage", "Fibroblast", "Epithelial")
relevelled <- function(labels, levels) {
  labels$cell_type <- factor(labels$cell_type, levels)
  labels
}

test_that("a factor's levels order the types, wherever the labels come from", {
  need_packages("Biobase")
  counts <- study()$cells
  labels <- relevelled(study()$cell_labels, c("unused", by_size))
  seurat <- relevelled(toy_seurat(), by_size)
  SeuratObject::Idents(seurat) <- seurat$cell_type
  file <- withr::local_tempfile(fileext = ".rds")
  saveRDS(seurat, file)
  first <- labels$donor == "donor1"
  references <- suppressMessages(list(
    reference_of(counts, labels), reference_of(seurat), reference_of(file),
    reference_of(list(seurat[, first], seurat[, !first])),
    reference_of(relevelled(toy_sce(), by_size)),
    reference_of(Biobase::ExpressionSet(as.matrix(counts), Biobase::AnnotatedDataFrame(labels))),
    build_reference(seurat, "ident", "donor"),
    build_reference(counts, cell_labels = stats::setNames(labels$cell_type, rownames(labels)))
  ))
  for (reference in references) {
    expect_identical(rownames(summary(reference)), by_size)
    expect_equal(summary(reference)$cells, as.vector(table(labels$cell_type)[by_size]))
  }
})

test_that("the order reaches every table and figure, and changes no number", {
  labels <- relevelled(study()$cell_labels, by_size)
  reference <- reference_of(study()$cells, labels)
  result <- toy_result(reference = reference)
  sorted <- toy_result()
  expect_equal(result$fractions, sorted$fractions[, by_size])
  expect_equal(result$rna_fractions, sorted$rna_fractions[, by_size])
  expect_identical(names(reference$clts$sizes), c("sample", by_size))
  long <- as.data.frame(result)
  expect_equal(long$lower[order(long$sample, as.character(long$cell_type))], sorted$intervals$lower)

  on_cells <- function(f, ...) f(study()$cells, "cell_type", "donor", labels, n_mixtures = 12, ...)
  objects <- suppressMessages(list(
    result, reference, build_signature(reference), score_fractions(result, study()$truth),
    associate(result, study()$sheet, "group"), on_cells(simulate_bulk),
    on_cells(validate_reference, methods = "nnls"), figure("composition", result)
  ))
  for (object in objects) expect_identical(levels(as.data.frame(object)$cell_type), by_size)
  for (object in objects[c(4, 5, 7)]) expect_identical(summary(object)$cell_type, by_size)
})

test_that("a pooled type takes the place of its first member", {
  reference <- reference_of(study()$cells, relevelled(study()$cell_labels, by_size))
  merges <- list(Stroma = c("Epithelial", "Macrophage"))
  result <- toy_result(reference = reference, merge_types = merges, drop_types = "B cell")
  expect_identical(colnames(result$fractions), c("T cell", "Stroma", "Fibroblast"))
})

test_that("labels of text stay text, in sorted order", {
  labels <- study()$cell_labels
  labels$cell_type <- paste("cluster", c(10, 2, 1, 20, 3)[labels$cell_type])
  table <- as.data.frame(toy_result(reference = reference_of(study()$cells, labels)))
  expect_identical(unique(table$cell_type), paste("cluster", c(1, 2, 3, 10, 20)))
})

test_that("a sample sheet's factor keeps its order", {
  doses <- c("low", "medium", "high")
  sheet <- transform(study()$sheet, dose = factor(rep_len(doses, 8), doses, ordered = TRUE))
  sheet <- rbind(sheet, S09 = sheet[3, ])
  fractions <- rbind(study()$truth, S09 = study()$truth[1, ])
  association <- suppressMessages(associate(fractions, sheet, "dose"))
  expect_identical(unique(summary(association)$level), doses[-1])
  expect_identical(levels(association$data$value), doses)
  bars <- figure("composition", toy_result(), sheet = sheet, group = "dose")
  expect_identical(as.character(unique(bars$data$group)), doses)
})
