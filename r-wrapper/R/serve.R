#' Serve the web page
#'
#' A page on this machine alone, to upload files, run, and download the results. It prints its
#' address, and R waits until you stop it with Ctrl-C or Esc.
#'
#' @param ... `port` (by default any free one) and `max_upload` (in megabytes).
#' @return Nothing.
#' @examples
#' \dontrun{
#' serve()
#' }
#' @export
serve <- function(...) {
  engine()
  values <- vapply(list(...), format, "", scientific = FALSE)
  flags <- sprintf("--%s=%s", chartr("_", "-", rlang::names2(values)), values)
  status <- system2(reticulate::py_exe(), c("-m", "celltally", "serve", shQuote(flags)))
  if (status %in% 1:2) refuse("the page could not be served; see above")
  invisible()
}
