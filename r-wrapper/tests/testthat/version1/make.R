# Wrote the files of this folder, with celltally 0.1.0. Users have such files, so never remake them.
library(celltally)

study <- toy_study(n_cells = 400, n_genes = 300, n_donors = 3, n_samples = 8)
cells <- study$cells
labels <- study$cell_labels
first <- labels$donor == "donor1"
sizes <- c("B cell" = 1.2, Epithelial = 5, Fibroblast = 3, Macrophage = 2.2, "T cell" = 1)

references <- list(
  cells = build_reference(cells, "cell_type", "donor", labels),
  affine = build_reference(cells, "cell_type", "donor", labels, model = "affine"),
  studies = build_reference(
    list(cells[-(1:30), first], cells[, !first]), "cell_type", "donor", labels,
    cell_sizes = sizes
  ),
  profiles = build_profile_reference(t(rowsum(t(as.matrix(cells)), labels$cell_type)), unit = "umi")
)
fit <- function(reference, ...) deconvolve(study$bulk, reference, unit = "tpm", ...)
result <- fit(references$cells)
signature <- build_signature(references$cells, genes_per_type = 8)
objects <- list(
  study = study[c("bulk", "truth", "sheet")],
  references = references,
  results = c(
    lapply(references, fit, method = "redeconv"),
    list(
      joint = result,
      music = fit(references$cells, method = "music"),
      signature = fit(references$cells, method = "redeconv", signature = signature)
    )
  ),
  signature = signature,
  simulation = simulate_bulk(cells, "cell_type", "donor", labels, n_mixtures = 3),
  validation = validate_reference(
    cells, "cell_type", "donor", labels,
    methods = "nnls", n_mixtures = 9
  ),
  score = score_fractions(result, study$truth),
  associations = list(
    group = associate(result, study$sheet, "group", covariates = "age"),
    age = associate(result, study$sheet, "age")
  ),
  figure = figure("composition", result, cell_types = "Macrophage")
)
for (name in names(objects)) saveRDS(objects[[name]], paste0(name, ".rds"), compress = "xz")
