#' Estimate the share of each cell type in bulk samples
#'
#' @param bulk Linear (not log) expression, genes by samples: a matrix, data frame, named vector,
#'   ExpressionSet, SummarizedExperiment, DGEList or tximport list, or the paths of files.
#' @param reference A reference from [build_reference()] or the file that one was saved to, or any
#'   cells that it takes, with `cell_type` and `sample`.
#' @param method `"joint"` (the default), `"redeconv"`, `"music"` or `"nnls"`.
#' @param unit The bulk's unit: `"tpm"`, `"reads"` or `"umi"`. By default it is inferred.
#'   Of an object with both counts and TPM, it chooses the matrix.
#' @param assay The bulk's matrix to use, in a SummarizedExperiment or tximport list. If the
#'   reference is given as cells, their assay of raw counts.
#' @param ... Further options, as in Python. A table is a data frame or a path, and types are pooled
#'   as in `merge_types = list(T = c("CD4", "CD8"))`.
#'   \deconvolveOptions
#' @return A list of class `celltally_result`, which can be kept with [saveRDS()]:
#' * `fractions`, `rna_fractions`: matrices of samples by types, with shares of cells and of RNA.
#'   A sample that was refused has `NA`.
#' * `total_rna_fractions`: shares of all the RNA, with the column `unexplained` for the part that
#'   no type explains.
#' * `intervals`, `rna_intervals`: 90% intervals, where the method has them.
#' * `samples`: each sample's `status` and diagnostics.
#' * `tables`: the method's own tables.
#' * `run`: the version, settings, inputs, decisions and warnings.
#'
#' [as.data.frame()] gives one row per sample and type, [summary()] one row per type, and [plot()]
#' draws a [figure()].
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' reference <- build_reference(study$cells, "cell_type", "donor", cell_labels = study$cell_labels)
#' result <- deconvolve(study$bulk, reference, unit = "tpm")
#' head(result$fractions)
#' summary(result)
#' @export
deconvolve <- function(bulk, reference, method = NULL, unit = NULL, ..., assay = NULL) {
  options <- list(method = method, unit = unit, ...)
  if (is_rds(reference)) reference <- read_rds(reference)
  is_built <- inherits(reference, "celltally_record") ||
    (rlang::is_string(reference) && is.null(c(options[["cell_type"]], options[["cell_labels"]])))
  if (is_built) {
    return(run("deconvolve", list(as_source(bulk, assay), reference), options))
  }
  run("deconvolve", list(as_source(bulk), as_source(reference)), c(options, list(assay = assay)))
}

#' Write a result as tables, or read one back
#'
#' The folder is the one that the command line writes. It appears whole or not at all.
#'
#' @param result What [deconvolve()], [simulate_bulk()], [validate_reference()],
#'   [score_fractions()] or [associate()] returned.
#' @param folder A folder.
#' @param ... For a result of [deconvolve()], `report = TRUE` adds report.html, and
#'   `workbook = TRUE` results.xlsx.
#' @return `load_result()` returns the result; `save_result()` the folder, invisibly.
#' @examplesIf has_engine()
#' study <- toy_study(n_cells = 600)
#' reference <- build_reference(study$cells, "cell_type", "donor", cell_labels = study$cell_labels)
#' folder <- save_result(deconvolve(study$bulk, reference, unit = "tpm"), tempfile())
#' list.files(folder)
#' @export
save_result <- function(result, folder, ...) save_record(result, folder, list(...))

#' @rdname save_result
#' @export
load_result <- function(folder) run("celltally.r_bridge.verbs:load", list(folder))

# Sorted profiles without cell sizes give only shares of RNA.
shares_of <- function(result) {
  if (is.null(result$fractions)) result$rna_fractions else result$fractions
}

print_head <- function(table, rows = 10) {
  print(round(utils::head(table, rows), 3))
  if (nrow(table) > rows) cat("... and", counted(nrow(table) - rows), "more rows\n")
}

long_table <- function(matrices, rows) {
  first <- matrices[[1]]
  labels <- list(rep(rownames(first), each = ncol(first)), rep(colnames(first), nrow(first)))
  values <- lapply(matrices, function(values) as.vector(t(values)))
  data.frame(stats::setNames(labels, c(rows, "cell_type")), values)
}

#' @export
print.celltally_result <- function(x, ...) {
  what <- if (is.null(x$fractions)) "RNA" else "cells"
  cat("Shares of ", what, " by ", x$run$settings$method, "\n", sep = "")
  print_head(shares_of(x))
  faults <- table(x$samples$status[x$samples$status != "ok"])
  cat(sprintf("%s: %d of %d samples\n", names(faults), faults, nrow(x$samples)), sep = "")
  invisible(x)
}

#' @export
summary.celltally_result <- function(object, ...) {
  shares <- stats::na.omit(shares_of(object))
  by_type <- function(statistic) if (nrow(shares)) apply(shares, 2, statistic) else NA_real_
  statistics <- list(mean = mean, sd = stats::sd, min = min, max = max)
  data.frame(lapply(statistics, by_type), samples = rep(nrow(shares), ncol(shares)))
}

#' @export
as.data.frame.celltally_result <- function(x, ...) {
  shares <- list(fraction = x$fractions, rna_fraction = x$rna_fractions)
  table <- long_table(Filter(Negate(is.null), shares), "sample")
  if (!is.null(x$intervals)) table <- cbind(table, x$intervals[c("lower", "upper")])
  if (!is.null(x$rna_intervals)) {
    table[c("rna_lower", "rna_upper")] <- x$rna_intervals[c("lower", "upper")]
  }
  table$status <- x$samples$status[match(table$sample, rownames(x$samples))]
  with_type_factor(table, x)
}
