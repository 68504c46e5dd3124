"""CELLxGENE's files, and the choice of cells by their columns."""

import anndata
import numpy as np
import pandas as pd
import pytest
from cell_fixtures import LABELS, assert_moments_of, per_ten_thousand, small_cells
from scipy import sparse

import celltally as ct
from celltally.cli import main
from celltally.io.cells import stores
from celltally.reference.counting.assembly import summarize

# The columns of obs that version 7 of the schema gives both as a term and as its label.
TERMS = {
    "assay": ("10x 3' v3", "EFO:0009922"),
    "development_stage": ("unknown", "unknown"),
    "disease": ("normal", "PATO:0000461"),
    "self_reported_ethnicity": ("unknown", "unknown"),
    "sex": ("female", "PATO:0000383"),
    "tissue": ("lung", "UBERON:0002048"),
}


@pytest.fixture
def cells():
    cells = small_cells()
    cells.var_names = [f"ENSG{gene:011d}" for gene in range(cells.n_vars)]
    return cells


def as_downloaded(cells, **columns):
    """Log values in X, with filtered genes at zero, and the counts and a spike-in in raw."""
    obs = cells.obs.rename(columns={"donor": "donor_id"}).assign(
        cell_type_ontology_term_id="CL:0000000",
        suspension_type="cell",
        tissue_type="tissue",
        is_primary_data=True,
        observation_joinid=cells.obs_names,
    )
    for key, (label, term) in TERMS.items():
        obs[key], obs[f"{key}_ontology_term_id"] = label, term
    var = pd.DataFrame(index=[*cells.var_names, "ERCC-00002"]).assign(
        feature_name=[
            *(f"G{gene}" for gene in range(cells.n_vars)),
            "ERCC-00002 (spike-in control)",
        ],
        feature_reference="NCBITaxon:9606",
        feature_biotype=["gene"] * cells.n_vars + ["spike-in"],
        feature_length="2000",
        feature_type="protein_coding",
    )
    counts = sparse.hstack([cells.X, np.full((cells.n_obs, 1), 50)], "csr", np.float32)
    filtered = np.arange(len(var)) % 5 == 0
    logs = sparse.csr_matrix(np.log1p(per_ten_thousand(counts)) * ~filtered)
    uns = {"schema_version": "7.1.0", "title": "A lung", "organism": "Homo sapiens"}
    uns["organism_ontology_term_id"] = "NCBITaxon:9606"
    adata = anndata.AnnData(
        logs, obs.assign(**columns), var.assign(feature_is_filtered=filtered), uns
    )
    adata.raw = anndata.AnnData(counts, var=var)
    adata.obsm["X_umap"] = np.zeros((cells.n_obs, 2))
    return adata


def test_a_file_needs_no_flags(cells, tmp_path):
    unknown = np.arange(cells.n_obs) % 7 == 0
    types = cells.obs["cell_type"].astype(str).mask(unknown, "unknown")
    as_downloaded(cells, cell_type=types).write_h5ad(tmp_path / "lung.h5ad", compression="gzip")
    assert main(["reference", str(tmp_path / "lung.h5ad"), "--out", str(tmp_path / "r.h5ad")]) == 0
    reference = ct.Reference.load(tmp_path / "r.h5ad")
    assert_moments_of(reference.moments, cells[~unknown])
    assert (reference.species, reference.assay, reference.suspension) == (
        "human",
        "10x 3' v3",
        "cell",
    )
    assert reference.moments.genes["feature_name"].iloc[3] == "G3"
    assert reference.revised(drop_types=["unknown"]) is reference


def test_raw_is_preferred_to_corrected_counts_in_x(cells):
    adata = as_downloaded(cells)
    adata.X = adata.X.rint()
    assert_moments_of(summarize(adata), cells)


def test_a_bulk_of_symbols_is_fitted_with_no_flags(toy, toy_reference):
    adata = as_downloaded(toy.cells)
    var = adata.raw.var.assign(feature_name=adata.var_names)
    var.index = [f"ENSG9{gene:010d}" for gene in range(len(var))]
    adata.raw, adata.var_names = anndata.AnnData(adata.raw.X, var=var), var.index
    found, expected = (
        ct.deconvolve(toy.bulk, source, unit="tpm", method="nnls").fractions
        for source in (adata, toy_reference)
    )
    pd.testing.assert_frame_equal(found, expected)


def test_mixed_tissues_stop_with_a_table(cells, tmp_path, capsys):
    blood = np.arange(cells.n_obs) >= 80
    adata = as_downloaded(cells, tissue=np.where(blood, "blood", "lung"))
    adata.write_h5ad(tmp_path / "atlas.h5ad")
    command = ["reference", str(tmp_path / "atlas.h5ad"), "--out", str(tmp_path / "r.h5ad")]
    assert main(command) == 1
    message, *table = capsys.readouterr().err.partition("error: ")[2].splitlines()
    assert '--where "tissue=lung"' in message
    assert [line.split()[1:] for line in table] == [
        ["tissue", "cells", "types", "samples"],
        ["lung", "80", "3", "2"],
        ["blood", "40", "3", "1"],
    ]
    assert main([*command, "--where", "tissue=lung", "--where", "disease=normal"]) == 0
    assert_moments_of(ct.Reference.load(tmp_path / "r.h5ad").moments, cells[~blood])
    assert_moments_of(summarize(adata, where="tissue=*"), cells)
    assert_moments_of(summarize(adata, where="donor_id=d3"), cells[blood])
    assert set(ct.simulate_bulk(adata, where="tissue=blood").samples["donor"]) == {"d3"}


def test_nuclei_are_not_pooled_with_cells(cells):
    nuclei = np.arange(cells.n_obs) % 4 == 0
    adata = as_downloaded(cells, suspension_type=np.where(nuclei, "nucleus", "cell"))
    assert_moments_of(summarize(adata), cells[~nuclei])
    chosen = summarize(adata, where={"suspension_type": "nucleus"})
    assert_moments_of(chosen, cells[nuclei])
    assert chosen.suspension == "nucleus"
    adata.obs["suspension_type"] = np.where(cells.obs["cell_type"] == "B", "nucleus", "cell")
    with pytest.raises(ct.InputError, match="mixes 2 values of suspension_type"):
        summarize(adata)


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("donor=01", "donor == '01'"),
        (["donor = D2", "donor=d3", "cell_type!=NK/T"], "donor != '01' and cell_type != 'NK/T'"),
        ({"age": [30, 50.0], "passed": True}, "age != 40 and passed"),
        (["passed=true", "note=a=b, c"], "passed and age == 30"),
    ],
)
def test_conditions(cells, where, query):
    age = np.resize([30, 30, 40, 50], cells.n_obs)
    notes = np.where(age == 30, "a=b, c", None)
    cells.obs = cells.obs.assign(age=age, passed=np.arange(cells.n_obs) % 5 > 0, note=notes)
    assert_moments_of(summarize(cells, **LABELS, where=where), cells[cells.obs.query(query).index])


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("donor", 'takes "column=value"'),
        ("tissue=lung", "no column 'tissue' for `where`; it has 'cell_type', 'donor'"),
        ("donor=d9", "has 'd9' as its donor; they have '01', 'd2', 'd3'"),
        (["donor=d2", "donor!=d2"], "meets all the conditions"),
        ({"donor": []}, "no value"),
    ],
)
def test_faulty_conditions(cells, where, message):
    with pytest.raises(ct.InputError, match=message):
        summarize(cells, **LABELS, where=where)


def test_only_the_chosen_cells_are_read(tmp_path, monkeypatch):
    cells = small_cells(n_cells=900)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    read_rows, sizes = stores.read_rows, []

    def counted(array, start, stop):
        if array.name == "/X/data":
            sizes.append(stop - start)
        return read_rows(array, start, stop)

    monkeypatch.setattr(stores, "read_rows", counted)
    chosen = cells[cells.obs["donor"] == "d2"]
    assert_moments_of(summarize(tmp_path / "cells.h5ad", **LABELS, where="donor=d2"), chosen)
    assert sum(sizes) == chosen.X.nnz + cells.X[:24].nnz  # the first few show that X holds counts
