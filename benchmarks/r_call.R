# deconvolve() on a matrix in R. Prints the best seconds, and the megabytes that a call adds.
#
#   Rscript benchmarks/r_deconvolve.R CELLS BULK

arguments <- commandArgs(trailingOnly = TRUE)
reference <- celltally::build_reference(arguments[1], "cell_type", "sample")
bulk <- as.matrix(data.table::fread(arguments[2]), rownames = 1)
megabytes <- function(field) {
  as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024
}
invisible(gc())
writeLines("5", "/proc/self/clear_refs") # resets the peak
before <- megabytes("VmRSS")
timed <- function() system.time(celltally::deconvolve(bulk, reference, unit = "tpm"))[["elapsed"]]
seconds <- timed()
added <- megabytes("VmHWM") - before
cat(min(seconds, replicate(3, timed())), added, "\n")
