# Describes where the spots of a Seurat or SpatialExperiment object lie.
#
# Like extract.R, this file is shipped with the Python package, and may use nothing else but that.

spatial_coordinates <- function(x) slot_of(slot_of(x, "int_colData"), "listData")[["spatialCoords"]]

holds_spots <- function(x) {
  isS4(x) && (length(slot_of(x, "images")) > 0 || length(spatial_coordinates(x)) > 0)
}

# `cells` are the names of the spots, in the order in which their counts are read.
describe_layout <- function(x, cells, share) {
  if (!holds_spots(x)) {
    return(NULL)
  }
  found <- if (is_seurat(x)) seurat_layout(x, cells) else experiment_layout(x)
  images <- lapply(unname(Filter(length, found$images)), function(image) {
    if (is.null(pixels <- image[["pixels"]])) {
      return(image)
    }
    size <- list(height = nrow(pixels), width = ncol(pixels))
    c(image[c("section", "scale")], size, list(values = share(pixels)))
  })
  list(
    x = describe_column(as.double(found$places[, 1]), share),
    y = describe_column(as.double(found$places[, 2]), share),
    sections = describe_column(as.character(found$sections), share),
    images = images
  )
}

seurat_layout <- function(x, cells) {
  places <- matrix(NA_real_, length(cells), 2)
  sections <- rep(NA_character_, length(cells))
  slides <- slot_of(x, "images")
  # Where a crop repeats the spots of a slide, the first image that holds them is used.
  for (name in rev(names(slides))) {
    own <- seurat_places(slides[[name]])
    rows <- match(cells, rownames(own))
    places[!is.na(rows), ] <- own[rows[!is.na(rows)], ]
    sections[!is.na(rows)] <- name
  }
  used <- intersect(names(slides), sections)
  list(places = places, sections = sections, images = Map(seurat_image, slides[used], used))
}

# A matrix of x and y, with the spots' names.
seurat_places <- function(slide) {
  table <- slot_of(slide, "coordinates")
  if (!is.null(table)) {
    return(as.matrix(table[if (is.null(table[["imagerow"]])) 1:2 else c("imagecol", "imagerow")]))
  }
  centroids <- slot_of(slide, "boundaries")[["centroids"]]
  if (is.null(centroids)) {
    return(matrix(0, 0, 2))
  }
  places <- slot_of(centroids, "coords")
  rownames(places) <- slot_of(centroids, "cells")
  # Before it had this slot, Seurat kept a Visium image's rows in x.
  is_turned <- !is.null(slot_of(slide, "image")) &&
    !identical(slot_of(slide, "coords_x_orientation"), "horizontal")
  places[, if (is_turned) 2:1 else 1:2, drop = FALSE]
}

seurat_image <- function(slide, section) {
  pixels <- slot_of(slide, "image")
  if (length(dim(pixels)) >= 2 && length(pixels)) {
    # Space Ranger's two images have 600 pixels and 2,000 or more along their longer side.
    size <- if (max(dim(pixels)) > 1000) "hires" else "lowres"
    scale <- unclass(slot_of(slide, "scale.factors"))[[size]]
    list(section = section, scale = scale, pixels = pixels)
  }
}

experiment_layout <- function(x) {
  places <- spatial_coordinates(x)
  usual <- c("pxl_col_in_fullres", "pxl_row_in_fullres")
  if (all(usual %in% colnames(places))) places <- places[, usual, drop = FALSE]
  held <- slot_of(slot_of(x, "int_metadata")[["imgData"]], "listData")
  rows <- which(is.finite(held[["scaleFactor"]]))
  rows <- rows[order(held[["scaleFactor"]][rows], method = "radix")]
  images <- lapply(rows[!duplicated(held[["sample_id"]][rows])], function(row) {
    contents <- experiment_image(held[["data"]][[row]])
    section <- as.character(held[["sample_id"]][row])
    if (length(contents)) c(list(section = section, scale = held[["scaleFactor"]][row]), contents)
  })
  list(places = places, sections = x[["sample_id"]], images = images)
}

# An image is loaded or in a file. One that is known only by its URL is not fetched.
experiment_image <- function(image) {
  if (!is.null(raster <- slot_of(image, "image"))) {
    channels <- grDevices::col2rgb(as.matrix(raster)) / 255
    list(pixels = array(t(channels), c(dim(raster), 3)))
  } else if (isTRUE(file.exists(as.character(slot_of(image, "path"))))) {
    list(path = path.expand(slot_of(image, "path")))
  }
}
