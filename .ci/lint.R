# Lints all R code. lintr looks names up in the installed package, so install it first.
options(lintr.linter_file = normalizePath("r-wrapper/.lintr"))
lints <- c(lintr::lint_package("r-wrapper"), lintr::lint_dir("benchmarks"), lintr::lint_dir(".ci"))
print(lints)
quit(status = length(lints) > 0)
