layer_of <- function(plot, geom) {
  is_it <- vapply(plot$layers, function(layer) inherits(layer$geom, geom), NA)
  ggplot2::layer_data(plot, which(is_it)[1])
}

test_that("a figure is a ggplot of the numbers that it shows", {
  result <- toy_result()
  bars <- figure("composition", result, colors = c(Epithelial = "#112233", "B cell" = "green"))
  expect_s3_class(bars, "ggplot")
  expect_equal(bars$data$fraction, result$fractions[as.matrix(bars$data[1:2])])
  expect_equal(unname(bars$colors[c("Epithelial", "B cell")]), c("#112233", "#00ff00"))
  own <- subset(layer_of(bars, "GeomCol"), fill == "#112233")
  expect_equal((own$ymax - own$ymin)[order(own$x)], unname(result$fractions[, "Epithelial"]))
  expect_refusal(figure("pie", result), "composition")
})

test_that("a figure takes layers and themes, and saves with them in any format", {
  bars <- ggplot2::autoplot(toy_result()) +
    ggplot2::geom_hline(yintercept = 0.5, colour = "#ff0000") +
    ggplot2::theme_minimal()
  expect_equal(layer_of(bars, "GeomHline")$yintercept, 0.5)
  path <- save_figure(bars, withr::local_tempfile(fileext = ".svg"))
  expect_match(readLines(path), "rgb\\(100%, ?0%, ?0%\\)", all = FALSE)
  starts <- c(pdf = "PDF", png = "PNG", jpg = "JFIF", tiff = "II")
  for (format in names(starts)) {
    path <- save_figure(bars, withr::local_tempfile(fileext = paste0(".", format)), dpi = 40)
    expect_length(grepRaw(starts[[format]], readBin(path, "raw", 12)), 1)
  }
  expect_refusal(save_figure(bars, withr::local_tempfile(fileext = ".doc")), "format")
})

test_that("every figure of the engine is drawn", {
  reference <- toy_reference()
  result <- toy_result(reference = reference)
  on_cells <- function(f, ...) f(study()$cells, "cell_type", "donor", study()$cell_labels, ...)
  sheet <- study()$sheet
  validation <- suppressMessages(on_cells(validate_reference, methods = "nnls", n_mixtures = 12))
  need_packages("SeuratObject")
  section <- with(toy_section(), SeuratObject::CreateSeuratObject(counts, meta.data = places))
  spots <- suppressMessages(deconvolve_spots(section, reference))
  cohort <- toy_study(n_cells = 500, n_genes = 700, n_samples = 10)
  found <- suppressMessages(
    cell_type_expression(cohort$bulk, reference, cohort$sheet, "group", unit = "tpm")
  )
  arguments <- suppressMessages(list(
    volcano = list(found), gene_by_type = list(found, gene = found$means$gene[1]),
    spot_fractions = list(spots), spot_types = list(spots),
    composition = list(result), intervals = list(result), diagnostics = list(result),
    by_group = list(result, sheet = sheet, group = "group"),
    by_trait = list(result, sheet = sheet, trait = "age"),
    association = list(associate(result, sheet, "group")),
    against_truth = list(validation), confusion = list(validation),
    clts_scatter = list(reference), clts_correlation = list(reference),
    signature_heatmap = list(reference), type_tree = list(reference),
    fold_changes = list(on_cells(differential_expression, group = "Epithelial"))
  ))
  expect_setequal(names(arguments), names(reticulate::import("celltally.plotting")$FIGURES))
  withr::local_pdf(NULL)
  for (name in names(arguments)) {
    drawn <- suppressMessages(do.call(figure, c(name, arguments[[name]])))
    expect_gt(nrow(as.data.frame(drawn)), 4)
    expect_no_condition(print(drawn))
  }
})

test_that("a trait's line is lm's, under its slope and p-value", {
  result <- toy_result()
  drawn <- figure("by_trait", result, sheet = study()$sheet, trait = "age", cell_types = "B cell")
  model <- stats::lm(result$fractions[, "B cell"] ~ age, study()$sheet)
  line <- layer_of(drawn, "GeomLine")
  expect_equal(line$y, unname(stats::predict(model, data.frame(age = line$x))))
  title <- unlist(drawn$facet$params$labeller(data.frame(cell_type = "B cell")))
  expect_match(title, paste("p =", signif(summary(model)$coefficients[2, 4], 2)), fixed = TRUE)
})

test_that("the band is lm's between distant samples too, and stops at zero", {
  result <- toy_result()
  sheet <- study()$sheet
  share <- result$fractions[, "B cell"]
  sheet$dose <- replace(seq_along(share), which.min(share), 60)
  drawn <- figure("by_trait", result, sheet = sheet, trait = "dose", cell_types = "B cell")
  band <- layer_of(drawn, "GeomRibbon")
  expect_lt(max(diff(band$x)), 3)
  model <- stats::lm(share ~ dose, sheet)
  bounds <- stats::predict(model, data.frame(dose = band$x), interval = "confidence")
  expect_lt(min(bounds[, "lwr"]), 0)
  expect_equal(cbind(band$ymin, band$ymax), unname(pmax(bounds[, c("lwr", "upr")], 0)))
})

test_that("the name of a group wraps before it turns", {
  sheet <- study()$sheet
  sheet$group <- rep_len(c("control", "type 2 diabetes"), nrow(sheet))
  drawn <- figure("by_group", toy_result(), sheet = sheet, group = "group")
  expect_identical(ggplot2::get_guide_data(drawn, "x")$.label, c("control", "type 2\ndiabetes"))
})

test_that("a gene with an infinite fold change stays in the table and the figure", {
  counts <- study()$cells
  labels <- study()$cell_labels
  counts[1, ] <- 5 * (labels$cell_type == "Epithelial")
  counts[2, ] <- 5 * (labels$cell_type == "T cell")
  genes <- suppressMessages(differential_expression(
    counts, "cell_type", "donor", labels,
    group = "Epithelial", against = "T cell"
  ))
  drawn <- figure("fold_changes", genes)
  for (table in list(genes, drawn$data)) {
    expect_equal(table$log2_fold_clts[match(rownames(counts)[1:2], table$gene)], c(Inf, -Inf))
  }
  expect_equal(nrow(layer_of(drawn, "GeomPoint")), nrow(genes))
})

test_that("the report names the samples and each decision", {
  labels <- study()$cell_labels
  labels$cell_type[1] <- NA
  result <- toy_result(reference = reference_of(study()$cells, labels, unit = "umi"))
  page <- readLines(write_report(result, withr::local_tempfile(fileext = ".html")), warn = FALSE)
  for (text in c("S08", "eft out 1 of 500 cells")) expect_match(page, text, all = FALSE)
})

test_that("RNA that no type explains is a column of its own, and the grey top of the bars", {
  bulk <- study()$bulk
  foreign <- order(rowMeans(bulk))[1:60]
  bulk[foreign, 1] <- bulk[foreign, 1] + 0.25e6 / 60
  labels <- study()$cell_labels
  labels$cell_type <- factor(labels$cell_type, rev(levels(labels$cell_type)))
  result <- suppressWarnings(toy_result(bulk, reference_of(study()$cells, labels), force = TRUE))
  total <- result$total_rna_fractions
  expect_identical(colnames(total), c(levels(labels$cell_type), "unexplained"))
  expect_equal(unname(which.max(total[, "unexplained"])), 1)
  bars <- figure("composition", result, unexplained = "show")
  grey <- subset(layer_of(bars, "GeomCol"), fill == bars$colors[["unexplained"]] & x == 1)
  expect_equal(c(grey$ymin, grey$ymax), c(1 - total[1, "unexplained"], 1))
  table <- as.data.frame(result)
  expect_true(all(table$rna_lower <= table$rna_fraction & table$rna_fraction <= table$rna_upper))
})
