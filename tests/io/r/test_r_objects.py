"""R objects through rpy2. The R package's own tests cover the extraction code case by case."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import celltally as ct
from celltally.cli import main
from celltally.io.r import session as r_session

LABELS = {"cell_type": "cell_type", "sample": "donor"}
PACKAGES = ("SeuratObject", "SingleCellExperiment", "Biobase", "HDF5Array")
CELLS = {
    "seurat": "seurat",
    "split": "{seurat[['RNA']] <- split(seurat[['RNA']], seurat$donor); seurat}",
    "sce": "sce(list(logcounts = log1p(counts), counts = counts))",
    "hdf5": "sce(list(counts = HDF5Array::writeHDF5Array(counts, with.dimnames = TRUE)))",
    "eset": "Biobase::ExpressionSet(as.matrix(counts), Biobase::AnnotatedDataFrame(labels))",
}


def lack(what):
    stop = pytest.fail if os.environ.get("CELLTALLY_NEEDS_R") else pytest.skip
    stop(f"{what} is not installed; .ci/r runs these tests")


@pytest.fixture(scope="module")
def r(toy, tmp_path_factory):
    """Evaluates R code that can see the toy study."""
    try:
        from rpy2 import robjects
    except ImportError:
        lack("rpy2")
    for package in PACKAGES:
        if not robjects.r(f"nzchar(system.file(package = '{package}'))")[0]:
            lack(f"the R package {package}")
    folder = tmp_path_factory.mktemp("toy")
    toy.cells.to_df().T.to_csv(folder / "counts.csv")
    toy.cells.obs.to_csv(folder / "labels.csv")
    toy.bulk.to_csv(folder / "bulk.csv")
    robjects.r(f"""
        read <- function(name) read.csv(file.path("{folder.as_posix()}", name), row.names = 1)
        counts <- Matrix::Matrix(as.matrix(read("counts.csv")), sparse = TRUE)
        labels <- read("labels.csv")
        bulk <- as.matrix(read("bulk.csv"))
        seurat <- SeuratObject::CreateSeuratObject(counts, meta.data = labels)
        sce <- function(x) SingleCellExperiment::SingleCellExperiment(x, colData = labels)
    """)
    return lambda code: robjects.r(f"local({code})")


def saved(r, code, path):
    r(f"saveRDS({code}, '{path.as_posix()}')")
    return path


def assert_same_moments(found, expected):
    pd.testing.assert_frame_equal(found.summary(), expected.summary())
    assert found.genes.equals(expected.genes)
    np.testing.assert_array_equal(found.moments.sums, expected.moments.sums)
    np.testing.assert_array_equal(found.moments.squares, expected.moments.squares)


def test_the_places_and_image_of_spots_come_from_a_file(r, toy_reference, tmp_path):
    code = """{
        spots <- sce(list(counts = counts))
        SingleCellExperiment::int_colData(spots)$spatialCoords <- cbind(1:ncol(spots), 7)
        SingleCellExperiment::int_metadata(spots)$imgData <- S4Vectors::DataFrame(
            sample_id = "a", scaleFactor = 0.5,
            data = I(list(structure(list(), image = as.raster(matrix(0, 2, 3)))))
        )
        spots$sample_id <- "a"
        spots
    }"""
    result = ct.deconvolve_spots(saved(r, code, tmp_path / "spots.rds"), toy_reference)
    assert result.samples[["section", "x", "y"]].iloc[4].tolist() == ["a", 5, 7]
    assert result.tables["sections"]["image_scale"].tolist() == [0.5] and len(result.images) == 1


@pytest.mark.parametrize("kind", CELLS)
def test_live_objects_and_files_give_the_anndata_moments(r, kind, toy_reference, tmp_path):
    for source in (r(CELLS[kind]), saved(r, CELLS[kind], tmp_path / "cells.RDS")):
        assert_same_moments(ct.Reference.from_cells(source, **LABELS), toy_reference)


@pytest.mark.parametrize(
    "code",
    [
        "bulk",
        "as.data.frame(bulk)",
        "data.frame(gene = rownames(bulk), bulk, row.names = NULL)",
        "Biobase::ExpressionSet(bulk)",
        "SummarizedExperiment::SummarizedExperiment(list(counts = bulk^2, tpm = bulk))",
        "SummarizedExperiment::SummarizedExperiment(unname(bulk), rowData = rownames(bulk))"
        " |> `colnames<-`(colnames(bulk))",
    ],
)
def test_bulk_objects_give_the_dataframe_fractions(r, code, toy, toy_reference, tmp_path):
    expected = ct.deconvolve(toy.bulk, toy_reference, unit="tpm").fractions
    for source in (r(code), saved(r, code, tmp_path / "bulk.rds")):
        found = ct.deconvolve(source, toy_reference, unit="tpm").fractions
        pd.testing.assert_frame_equal(found, expected, atol=1e-8)


def test_the_shell_takes_rds_files(r, toy, toy_reference, tmp_path):
    cells = saved(r, CELLS["split"], tmp_path / "cells.rds")
    bulk = saved(r, "Biobase::ExpressionSet(bulk)", tmp_path / "bulk.rds")
    options = ["--cell-type", "cell_type", "--sample", "donor", "--unit", "tpm"]
    out = tmp_path / "out"
    assert main(["deconvolve", f"{bulk}", "--reference", f"{cells}", *options, f"--out={out}"]) == 0
    expected = ct.deconvolve(toy.bulk, toy_reference, unit="tpm").fractions
    np.testing.assert_allclose(ct.Result.load(out).fractions, expected, atol=1e-8)


def test_na_is_no_label_and_no_count(r):
    code = "{seurat$cell_type[1:5] <- NA; seurat$cell_type[6:40] <- 'NA'; seurat}"
    cells = ct.Reference.from_cells(r(code), **LABELS).summary()["cells"]
    assert (cells["NA"], cells.sum()) == (35, 795)
    code = "{m <- as.matrix(counts); m[2] <- NA; storage.mode(m) <- 'integer'; sce(list(m))}"
    with pytest.raises(ct.InputError, match=r"missing|NaN"):
        ct.Reference.from_cells(r(code), **LABELS)


def test_another_thread_can_read(r, toy_reference):
    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(ct.Reference.from_cells, r("seurat"), **LABELS).result()
    assert_same_moments(found, toy_reference)


def test_bad_files_are_named_in_one_line(r, tmp_path, capfd):
    whole = saved(r, "seurat", tmp_path / "whole.rds").read_bytes()
    (tmp_path / "cut.rds").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text.rds").write_text("gene\tcell1\n")
    saved(r, "lm(dist ~ speed, cars)", tmp_path / "model.rds")
    faults = {"cut": "damaged", "text": "damaged", "model": "class lm", "absent": "does not exist"}
    capfd.readouterr()
    for name, cause in faults.items():
        with pytest.raises(ct.InputError, match=rf"{name}\.rds.*{cause}"):
            ct.Reference.from_cells(tmp_path / f"{name}.rds", **LABELS)
    assert capfd.readouterr().err == ""


def test_without_rpy2_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rpy2", None)
    monkeypatch.setattr(r_session, "_start_r", r_session._start_r.__wrapped__)
    (tmp_path / "cells.rds").touch()
    with pytest.raises(ct.InputError, match="pip install rpy2"):
        ct.Reference.from_cells(tmp_path / "cells.rds", **LABELS)
