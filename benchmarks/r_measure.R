# The seconds that an expression takes, and the megabytes that it adds to the process (Linux only).
measured <- function(expression) {
  megabytes <- function(field) {
    line <- grep(field, readLines("/proc/self/status"), value = TRUE)
    as.numeric(gsub("\\D", "", line)) * 1024 / 1e6
  }
  gc()
  writeLines("5", "/proc/self/clear_refs") # resets the peak
  before <- megabytes("VmRSS")
  time <- system.time(suppressWarnings(suppressMessages(expression)), gcFirst = FALSE)
  c(seconds = time[["elapsed"]], megabytes = max(megabytes("VmHWM") - before, 0))
}
