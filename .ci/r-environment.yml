# R with Seurat, and all that the Python package needs to be built and run beside it.
channels: [conda-forge]
dependencies:
  - r-base 4.5.*
  - r-ggplot2
  - r-knitr
  - r-lintr
  - r-locfit # serves edgeR
  - r-matrixstats # this and RCurl serve the Bioconductor packages
  - r-rcurl
  - r-reticulate >=1.41
  - r-rmarkdown
  - r-seurat 5.*
  - r-testthat
  - r-withr
  - pandoc
  - qpdf # R CMD check asks for it
  - python 3.14.*
  - pip
  - rpy2 3.6.7 # the lowest that pyproject.toml declares
