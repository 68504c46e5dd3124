# nolint start: object_usage_linter. These use the helpers, which lintr does not see.
spots_result <- function(spots, ...) suppressMessages(deconvolve_spots(spots, toy_reference(), ...))

# Red on the left and blue on the right, and wider than high, so that a turned image shows.
toy_pixels <- function() {
  pixels <- array(0, c(30, 40, 3))
  pixels[, 1:20, 1] <- pixels[, 21:40, 3] <- 1
  pixels
}

expect_toy_pixels <- function(result) {
  need_packages("png")
  expect_equal(png::readPNG(result$images[[1]]), toy_pixels())
  expect_equal(result$tables$sections$image_scale[1], 0.1)
}

# As Seurat reads a Space Ranger folder.
visium <- function(type = "VisiumV2", slice = "slice1") {
  need_packages("Seurat", "png")
  section <- toy_section()
  folder <- withr::local_tempdir()
  png::writePNG(toy_pixels(), file.path(folder, "tissue_lowres_image.png"))
  writeLines(
    '{"tissue_hires_scalef": 0.3, "tissue_lowres_scalef": 0.1, "spot_diameter_fullres": 20,
      "fiducial_diameter_fullres": 30}',
    file.path(folder, "scalefactors_json.json")
  )
  positions <- with(section$places, data.frame(
    barcode = rownames(section$places), in_tissue = 1, array_row = y, array_col = x,
    pxl_row_in_fullres = y, pxl_col_in_fullres = x
  ))
  utils::write.csv(positions[80:1, ], file.path(folder, "tissue_positions.csv"), row.names = FALSE)
  seurat <- SeuratObject::CreateSeuratObject(section$counts, assay = "Spatial")
  image <- Seurat::Read10X_Image(folder, slice = slice, image.type = type)
  suppressWarnings(seurat[[slice]] <- image) # of the order of its spots, which is meant to differ
  seurat
}

# A SingleCellExperiment with the internal fields in which SpatialExperiment keeps its additions.
spatial_experiment <- function(image) {
  need_packages("SingleCellExperiment")
  section <- toy_section()
  labels <- data.frame(sample_id = rep(c("a", "b"), each = 80), in_tissue = 1:160 > 1)
  spots <- SingleCellExperiment::SingleCellExperiment(
    list(counts = cbind(section$counts, section$counts)),
    colData = labels
  )
  colnames(spots) <- rep(colnames(section$counts), 2)
  places <- as.matrix(section$places[c(1:80, 1:80), ])
  SingleCellExperiment::int_colData(spots)$spatialCoords <- places
  SingleCellExperiment::int_metadata(spots)$imgData <- S4Vectors::DataFrame(
    sample_id = "a", image_id = "lowres", data = I(list(image)), scaleFactor = 0.1
  )
  spots
}
# nolint end

test_that("a matrix of spots gives the known fractions", {
  result <- spots_result(toy_section()$counts)
  expect_s3_class(result, "celltally_result")
  truth <- toy_section()$truth
  expect_lt(sqrt(mean((result$fractions[, colnames(truth)] - truth)^2)), 0.086)
  expect_refusal(figure("spot_types", result), "without coordinates")
  expect_refusal(spots_result(log1p(toy_section()$counts)), "raw counts")
})

test_that("each kind of Seurat image gives the spots' places and the tissue", {
  older <- visium()
  attr(older@images$slice1, "coords_x_orientation") <- NULL
  turned <- older@images$slice1@boundaries$centroids@coords[, 2:1]
  older@images$slice1@boundaries$centroids@coords[] <- turned
  for (seurat in list(visium(), visium("VisiumV1"), older)) {
    result <- spots_result(seurat)
    expect_equal(result$samples[c("x", "y")], toy_section()$places, ignore_attr = "index_name")
    expect_equal(unique(result$samples$section), "slice1")
    expect_toy_pixels(result)
  }
  expect_refusal(deconvolve(seurat, toy_reference()), "deconvolve_spots")
})

test_that("Seurat draws the fractions that were added", {
  seurat <- visium()
  result <- spots_result(seurat)
  seurat <- add_fractions(suppressWarnings(seurat[, 11:80]), result)
  expect_equal(seurat$`celltally_B cell`, result$fractions[11:80, "B cell"])
  leading <- colnames(result$fractions)[max.col(result$fractions[11:80, ], "first")]
  expect_equal(as.character(seurat$celltally), leading)
  drawn <- suppressWarnings(Seurat::SpatialFeaturePlot(seurat, "celltally_B cell"))
  expect_setequal(drawn[[1]]$data[["celltally_B cell"]], result$fractions[11:80, "B cell"])
})

test_that("sections are kept apart, in a list or in one object", {
  first <- visium()
  listed <- spots_result(list(a = first, b = suppressWarnings(first[, 1:60])))
  expect_equal(listed$tables$sections$spots, c(80, 60))
  expect_equal(rownames(listed$fractions)[81], "b:spot1")
  expect_refusal(add_fractions(first, listed), "`section`")
  added <- suppressMessages(add_fractions(first, listed, section = "b"))
  expected <- c(listed$fractions[81:140, "T cell"], rep(NA, 20))
  expect_equal(unname(added$`celltally_T cell`), unname(expected))

  both <- suppressWarnings(merge(first, visium(slice = "slice2"), add.cell.ids = c("a", "b")))
  merged <- spots_result(both)
  expect_equal(merged$samples$section, rep(c("slice1", "slice2"), each = 80))
  expect_length(merged$images, 2)

  fewer <- SeuratObject::CreateSeuratObject(toy_section()$counts[1:500, ], assay = "Spatial")
  both <- suppressWarnings(merge(first, fewer, add.cell.ids = c("a", "b")))
  expect_equal(spots_result(both)$run$inputs$shared_genes, 500)
})

test_that("a SpatialExperiment's samples, places and images are read", {
  need_packages("png")
  file <- withr::local_tempfile(fileext = ".png")
  png::writePNG(toy_pixels(), file)
  loaded <- structure(list(), image = grDevices::as.raster(toy_pixels()))
  for (image in list(loaded, structure(list(), path = file))) {
    spots <- spatial_experiment(image)
    result <- spots_result(spots)
    expect_toy_pixels(result)
  }
  expect_equal(rownames(result$fractions)[c(1, 80)], c("a:spot2", "b:spot1"))
  expect_equal(result$samples$x, toy_section()$places$x[c(2:80, 1:80)])
  added <- suppressMessages(add_fractions(spots, result))
  expect_equal(added$`celltally_B cell`, unname(c(NA, result$fractions[, "B cell"])))
  expect_refusal(deconvolve(spots, toy_reference()), "deconvolve_spots")
})

test_that("a result keeps its image through an .rds file and a folder, and draws it", {
  file <- withr::local_tempfile(fileext = ".rds")
  saveRDS(spots_result(visium()), file)
  result <- load_result(save_result(readRDS(file), withr::local_tempdir()))
  expect_toy_pixels(result)
  maps <- ggplot2::autoplot(result, cell_types = "B cell")
  expect_s3_class(maps$layers[[1]]$geom, "GeomRasterAnn")
  dots <- ggplot2::layer_data(maps, 2)
  expect_equal(dots[c("x", "y")], data.frame(x = result$samples$x, y = -result$samples$y))
})

test_that("the toy section's composition is recovered, and can be mapped", {
  need_packages("SeuratObject")
  section <- toy_spots(study(), side = 12)
  result <- suppressMessages(deconvolve_spots(section, toy_reference()))
  truth <- SeuratObject::Misc(section, "truth")
  expect_lt(sqrt(mean((result$fractions - truth[rownames(result$fractions), ])^2)), 0.1)
  expect_false(anyNA(result$samples[c("x", "y")]))
})
