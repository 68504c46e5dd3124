session <- new.env(parent = emptyenv())

engine_environment <- "r-celltally"

# Python starts here, at the first call that needs it.
engine <- function() {
  if (is.null(session$bridge)) {
    # A view of R's memory must not be converted back, which would copy it.
    session$bridge <- list(
      call = start_engine()$call,
      view = reticulate::import("celltally.r_bridge", convert = FALSE)$view
    )
  }
  session$bridge
}

start_engine <- function() {
  if (!reticulate::py_available()) {
    python <- find_engine()
    if (!is.null(python)) reticulate::use_python(startable(python), required = FALSE)
    # Left alone, reticulate would download a Python, which would not have the engine.
    if (is.na(Sys.getenv("RETICULATE_USE_MANAGED_VENV", NA))) {
      Sys.setenv(RETICULATE_USE_MANAGED_VENV = "no")
      on.exit(Sys.unsetenv("RETICULATE_USE_MANAGED_VENV"))
    }
  }
  # reticulate takes any pyproject.toml, such as a clone's, for a sign of Poetry and warns of it.
  bridge <- tryCatch(
    suppressWarnings(reticulate::import("celltally.r_bridge")),
    error = function(error) {
      stop_for_engine(paste0("was not found (", sub("\n.*", "", conditionMessage(error)), ")"))
    }
  )
  found <- reticulate::import("celltally")$`__version__`
  wanted <- getNamespaceVersion("celltally")
  if (found != wanted) stop_for_engine(paste("has version", found, "and this package", wanted))
  bridge
}

# The Python beside a `celltally` command: in R's own conda environment, in the one that
# install_engine() makes, or on the PATH.
find_engine <- function() {
  windows <- .Platform$OS.type == "windows"
  homes <- c(
    file.path(R.home(), "..", ".."),
    file.path(path.expand(reticulate::virtualenv_root()), engine_environment),
    dirname(dirname(normalizePath(Filter(nzchar, Sys.which("celltally")))))
  )
  command <- if (windows) "Scripts/celltally.exe" else "bin/celltally"
  homes <- normalizePath(homes[file.exists(file.path(homes, command))])
  pythons <- if (windows) c("python.exe", "Scripts/python.exe") else "bin/python"
  Find(file.exists, t(outer(homes, pythons, file.path)))
}

# reticulate starts a conda environment's Python only if it finds the conda program, which it often
# cannot under micromamba or pixi. Through a link from elsewhere it starts it like any other.
startable <- function(python) {
  in_conda <- dir.exists(file.path(dirname(python), "..", "conda-meta"))
  if (!in_conda || rlang::is_string(tryCatch(reticulate::conda_binary(), error = identity))) {
    return(python)
  }
  link <- file.path(tempfile("celltally"), "bin", "python")
  dir.create(dirname(link), recursive = TRUE)
  if (file.symlink(python, link)) link else python
}

stop_for_engine <- function(fault) {
  config <- if (reticulate::py_available()) reticulate::py_config()
  # A Python that the user chose will be chosen again after a restart.
  is_chosen <- isTRUE(!grepl("^PATH$|^import|required = FALSE", config$forced))
  python <- if (is_chosen) paste0(", python = ", deparse(config$python))
  stop(errorCondition(
    paste0(
      "The celltally engine ", fault, ".\n",
      "Run celltally::install_engine(\"path/to/your/clone\"", python, "), then restart R."
    ),
    class = c("celltally_missing_engine", "celltally_error")
  ))
}

#' Install the engine
#'
#' Builds celltally's engine into a Python environment of its own, `r-celltally`, where this
#' package finds it from then on. It needs Python 3.14 or later and a C++17 compiler. The conda
#' package `r-celltally` comes with the engine and does not need this step.
#'
#' If reticulate is told to use another Python (by `RETICULATE_PYTHON` or
#' [reticulate::use_python()], or because another package has started it), the engine has to be in
#' that one: pass it as `python`.
#'
#' @param source The folder of a clone of celltally, or a wheel or source archive made from it.
#' @param python A Python executable to install into, in place of the `r-celltally` environment.
#' @return The path of the Python that holds the engine, invisibly.
#' @examples
#' \dontrun{
#' install_engine("~/celltally")
#' }
#' @export
install_engine <- function(source, python = NULL) {
  is_archive <- grepl("\\.(whl|tar\\.gz)$", source)
  if (!file.exists(if (is_archive) source else file.path(source, "r-wrapper", "DESCRIPTION"))) {
    refuse(source, " is not a clone of celltally or a wheel made from one")
  }
  if (is.null(python)) {
    if (!reticulate::virtualenv_exists(engine_environment)) {
      # Not the newest Python: h5py has no wheel for 3.15.
      reticulate::virtualenv_create(engine_environment, version = "3.14", packages = FALSE)
    }
    python <- reticulate::virtualenv_python(engine_environment)
  }
  wanted <- paste0(normalizePath(source), "[serve]")
  if (system2(python, c("-m", "pip", "install", "--quiet", shQuote(wanted)))) {
    stop(errorCondition("pip could not install the engine; see above", class = "celltally_error"))
  }
  message("Installed the celltally engine for ", python)
  invisible(python)
}

#' @rdname install_engine
#' @details `has_engine()` tells whether the engine can be started, and starts it.
#' @export
has_engine <- function() {
  tryCatch(!is.null(engine()), celltally_missing_engine = function(error) FALSE)
}
