# Times calls of the R package. Prints a line for each: the best seconds, and the megabytes it adds.
#
#   cd benchmarks && Rscript r_call.R JOBS.json
#
# bench_interfaces.py writes the file. The inputs are R objects before the clock starts.

source("r_measure.R")

read_matrix <- function(path) as.matrix(data.table::fread(path, header = TRUE), rownames = 1)

read_section <- function(path) {
  stored <- reticulate::import("anndata")$read_h5ad(path)
  counts <- methods::as(Matrix::t(stored$X), "CsparseMatrix")
  dimnames(counts) <- list(stored$var_names$to_list(), stored$obs_names$to_list())
  places <- stats::setNames(as.data.frame(stored$obsm["spatial"]), c("x", "y"))
  rownames(places) <- colnames(counts)
  section <- SeuratObject::CreateSeuratObject(counts)
  centroids <- SeuratObject::CreateCentroids(places, radius = 4)
  section[["slide"]] <- SeuratObject::CreateFOV(centroids, assay = "RNA")
  section
}

jobs <- jsonlite::read_json(commandArgs(trailingOnly = TRUE))
reference <- celltally::load_reference(jobs$reference)
data <- if (endsWith(jobs$data, ".h5ad")) read_section(jobs$data) else read_matrix(jobs$data)
verb <- getExportedValue("celltally", jobs$verb)
for (options in jobs$options) {
  job <- as.call(c(verb, alist(data, reference), options))
  first <- measured(eval(job))
  seconds <- first[["seconds"]]
  while (length(seconds) < jobs$most_runs && sum(seconds) < jobs$patience) {
    seconds <- c(seconds, measured(eval(job))[["seconds"]])
  }
  cat(min(seconds), first[["megabytes"]], "\n")
}
