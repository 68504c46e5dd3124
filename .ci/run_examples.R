# Runs the R blocks of Markdown pages, each page in a new session and a folder that holds the demo
# and, as `islets`, the tutorials' public data from CELLTALLY_DATA.

blocks_of <- function(page) {
  text <- paste(readLines(page, encoding = "UTF-8"), collapse = "\n")
  pattern <- "(?ms)^(<!-- not run -->\n+)?```r\n.*?^```"
  blocks <- regmatches(text, gregexpr(pattern, text, perl = TRUE))[[1]]
  gsub("^```r\n|```$", "", blocks[!startsWith(blocks, "<!--")])
}

demo <- file.path(tempdir(), "demo")
stopifnot(system2("celltally", c("demo", "--out", demo), stdout = FALSE, stderr = FALSE) == 0)

islets <- file.path(
  normalizePath(Sys.getenv("CELLTALLY_DATA", "../shared"), mustWork = FALSE), "data",
  c("cells/baron.h5ad", "bulk/fadista/counts.tsv.gz", "bulk/fadista/phenotype.tsv")
)

failures <- 0
for (page in normalizePath(commandArgs(trailingOnly = TRUE))) {
  if (!length(code <- blocks_of(page))) next
  dir.create(folder <- tempfile())
  setwd(folder)
  file.copy(demo, ".", recursive = TRUE)
  dir.create("islets")
  file.symlink(islets, file.path("islets", basename(islets)))
  writeLines(code, "page.R")
  failed <- system2("Rscript", "page.R", stdout = "page.log", stderr = "page.log") != 0
  cat(basename(page), if (failed) "failed\n" else "ran\n")
  if (failed) writeLines(readLines("page.log"))
  failures <- failures + failed
}
quit(status = failures)
