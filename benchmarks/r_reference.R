# build_reference against Seurat's AggregateExpression, on simulated cells in a Seurat object.
#
#   cd benchmarks && Rscript r_reference.R [CELLS] [GENES_PER_CELL]
#
# Prints one JSON line per measurement. Each runs in a new process, so that it has its own peak
# memory (Linux only). `first_seconds` includes starting Python; `seconds` is the best later call.

make_cells <- function(n_cells, per_cell, n_genes = 20000, n_types = 15, n_donors = 12) {
  set.seed(1)
  patterns <- replicate(500, sort(sample.int(n_genes, per_cell, prob = 1 / sqrt(1:n_genes))) - 1L)
  types <- sample.int(n_types, n_cells, replace = TRUE)
  values <- sapply(seq_len(n_types), function(type) 1 + stats::rpois(per_cell, type / 10))
  counts <- methods::new(
    methods::getClass("dgCMatrix", where = asNamespace("Matrix")),
    i = as.vector(patterns[, sample.int(500, n_cells, replace = TRUE)]),
    p = as.integer(0:n_cells * per_cell),
    x = as.vector(values[, types]),
    Dim = as.integer(c(n_genes, n_cells)),
    Dimnames = list(paste0("gene", seq_len(n_genes)), paste0("cell", seq_len(n_cells)))
  )
  labels <- data.frame(
    cell_type = paste0("type", types),
    donor = paste0("donor", sample.int(n_donors, n_cells, replace = TRUE)),
    row.names = colnames(counts)
  )
  SeuratObject::CreateSeuratObject(counts, meta.data = labels)
}

tools <- list(
  celltally = function(x) celltally::build_reference(x, "cell_type", "donor"),
  AggregateExpression = function(x) {
    Seurat::AggregateExpression(x, group.by = c("cell_type", "donor"), verbose = FALSE)
  }
)

source("r_measure.R")

arguments <- commandArgs(trailingOnly = TRUE)
if (isTRUE((tool <- arguments[1]) %in% names(tools))) {
  invisible(loadNamespace("Seurat"))
  seurat <- readRDS(arguments[2])
  costs <- replicate(4, measured(tools[[tool]](seurat)))
  figures <- list(
    seconds = min(costs["seconds", -1]), first_seconds = costs[["seconds", 1]],
    object_mb = as.numeric(utils::object.size(seurat)) / 1e6,
    extra_peak_mb = costs[["megabytes", 1]]
  )
  writeLines(jsonlite::toJSON(figures, auto_unbox = TRUE, digits = 3))
} else {
  sizes <- replace(c(1e5, 2000), seq_along(arguments), as.numeric(arguments))
  saveRDS(make_cells(sizes[1], sizes[2]), path <- tempfile(), compress = FALSE)
  script <- sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))
  for (tool in names(tools)) {
    stopifnot(system2(file.path(R.home("bin"), "Rscript"), shQuote(c(script, tool, path))) == 0)
  }
}
