"""Several sources in one reference, on one machine and on Dask's workers."""

import os

import anndata
import numpy as np
import pytest
from cell_fixtures import (
    LABELS,
    assert_moments_of,
    dense,
    per_length,
    small_cells,
    write_tenx_folder,
)
from scipy import sparse

import celltally as ct
from celltally._utils.decisions import recording
from celltally.cli import main
from celltally.reference.counting.assembly import summarize


@pytest.fixture
def cells():
    return small_cells()


@pytest.fixture
def shards(cells, tmp_path):
    """Every donor is spread over the shards, and one has its genes in another order."""
    parts = [cells[0::4], cells[1::4, ::-1], cells[2::4], cells[3::4]]
    for number, part in enumerate(parts):
        part.copy().write_h5ad(tmp_path / f"shard{number}.h5ad")
    return sorted(tmp_path.glob("shard*"))


def test_shards_add_up(cells, shards):
    moments = summarize(shards, **LABELS)
    assert_moments_of(moments, cells)
    assert moments.measured is None


def test_without_a_sample_column_each_file_is_a_sample(cells, shards):
    cells.obs["file"] = [f"shard{cell % 4}" for cell in range(120)]
    assert_moments_of(summarize(shards, cell_type="cell_type"), cells, sample="file")


def test_a_gene_that_a_study_lacks_is_not_a_zero(cells):
    first, second = cells[:, :50].copy(), cells[:, 10:].copy()
    second.obs.columns = ["label", "patient"]
    with recording() as record:
        joint = ct.Reference.from_cells(
            [first, second], cell_type=["cell_type", "label"], sample=["donor", "patient"]
        )
    assert len(joint.samples) == 6
    assert "study 2:01" in joint.samples
    assert "kept apart" in " ".join(record.decisions)
    lacking = joint.moments.groups["sample"].str.startswith("study 2").to_numpy()
    assert not joint.moments.measured[lacking, :10].any()
    assert joint.moments.measured.sum() == 18 * 50

    # The two studies hold the same cells, so together they give the means of the whole.
    whole = ct.Reference.from_cells(cells, **LABELS, same_scale=True)
    joint = ct.Reference(joint.moments, settings=whole.settings)
    assert list(joint.genes) == list(whole.genes)
    np.testing.assert_allclose(joint.pooled.mean, whole.pooled.mean)


def test_studies_are_matched_through_their_other_identifiers(cells):
    ids = [f"ENSG{gene:011d}" for gene in range(1, 61)]
    first, second = cells[:40].copy(), cells[40:, ::-1].copy()
    first.var["gene_ids"], second.var_names = ids, ids[::-1]
    assert_moments_of(summarize([first, second], **LABELS), cells)


def test_one_normalized_study_makes_the_whole_so(cells):
    other = anndata.AnnData(per_length(cells.X[:, :50]), cells.obs, cells.var[:50])
    assert summarize([cells, other], **LABELS).kind == "normalized"


def test_a_label_table_for_each_run_from_the_shell(cells, tmp_path):
    folders, tables = [], []
    for donor in ("01", "d2", "d3"):
        run = cells[cells.obs["donor"] == donor].copy()
        run.obs_names = cells.obs_names[:40]  # barcodes repeat between runs
        run.obs["cell_type"].to_csv(tmp_path / f"{donor}.csv")
        folders.append(str(write_tenx_folder(run, tmp_path / donor)))
        tables.append(f"--cell-labels={tmp_path}/{donor}.csv")
    assert main(["reference", *folders, *tables, f"--out={tmp_path}/reference.h5ad"]) == 0
    assert_moments_of(ct.Reference.load(tmp_path / "reference.h5ad").moments, cells)


def test_umi_and_full_length_studies_are_not_joined(shared):
    files = [shared / "data/cells" / f"{name}.h5ad" for name in ("baron234", "segerstolpe")]
    with pytest.raises(
        ct.InputError, match="segerstolpe looks like full-length reads and baron234"
    ):
        summarize(files, cell_type="cell_type", sample="sample")


def test_sources_that_cannot_be_joined(cells, shards):
    foreign = cells.copy()
    foreign.var_names = "other" + foreign.var_names
    for sources, options, message in (
        ([cells, foreign], LABELS, "share only 0 genes.*'otherG0'.*'G0'"),
        ([*shards, shards[0]], LABELS, "shard0.h5ad is given twice"),
        (shards, {"cell_type": ["a", "b"]}, "`cell_type` has 2 entries"),
    ):
        with pytest.raises(ct.InputError, match=message):
            summarize(sources, **options)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=50,
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def lazy(cells, chunks, layout=np.asarray):
    array = pytest.importorskip("dask.array").from_array(dense(cells.X), chunks)
    return anndata.AnnData(array.map_blocks(layout), cells.obs, cells.var)


@pytest.mark.parametrize(
    ("chunks", "layout"),
    [((7, -1), sparse.csr_matrix), ((-1, 25), sparse.csc_matrix), ((50, 25), np.asarray)],
)
def test_a_dask_array_gives_the_same_here_and_on_workers(cells, client, chunks, layout):
    cells.obs.iloc[:14, 0] = np.nan
    for workers in (None, client):
        moments = summarize(lazy(cells, chunks, layout), **LABELS, client=workers)
        assert_moments_of(moments, cells[14:])
    values = ct.normalize(lazy(cells, chunks, layout), **LABELS).compute()
    np.testing.assert_allclose(dense(values), dense(ct.normalize(cells, **LABELS)), rtol=1e-6)


def test_shards_on_workers_from_the_shell(cells, shards, client, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command = ["reference", *(shard.name for shard in shards), "--out", "reference.h5ad"]
    command += ["--cell-type", "cell_type", "--client", client.scheduler.address]
    assert main([*command, "--sample", "donor"]) == 0
    assert_moments_of(ct.Reference.load("reference.h5ad").moments, cells)
    assert main(command) == 0
    assert "--sample is not set to 'donor'" in capsys.readouterr().err

    shards[2].write_bytes(b"")
    assert main(command) == 1
    assert "shard2.h5ad is damaged" in capsys.readouterr().err


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
def test_one_file_is_divided_among_the_workers(cells, client, tmp_path, monkeypatch, layout):
    monkeypatch.setattr("celltally.data.matrices.BLOCK_VALUES", 300)
    monkeypatch.setattr("celltally.io.cells.stores.BLOCK_VALUES", 300)
    monkeypatch.chdir(tmp_path)
    anndata.AnnData(layout(dense(cells.X)), cells.obs, cells.var).write_h5ad("cells.h5ad")
    submit, tasks = client.submit, []
    monkeypatch.setattr(
        client, "submit", lambda job, **how: tasks.append(job) or submit(job, **how)
    )
    moments = summarize("cells.h5ad", **LABELS, where="donor!=d2", client=client)
    assert_moments_of(moments, cells[cells.obs["donor"] != "d2"])
    assert len(tasks) == 2


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
def test_a_repeated_gene_is_summed_within_cells_on_workers(
    cells, client, tmp_path, monkeypatch, layout
):
    monkeypatch.setattr("celltally.data.matrices.BLOCK_VALUES", 300)
    counts = dense(cells.X)
    halves = np.column_stack([counts[:, 0] // 2, counts[:, 1:], counts[:, 0] - counts[:, 0] // 2])
    with pytest.warns(UserWarning, match="not unique"):
        split = anndata.AnnData(
            layout(halves), cells.obs, cells.var.iloc[[*range(cells.n_vars), 0]]
        )
    split.write_h5ad(path := tmp_path / "cells.h5ad")
    assert_moments_of(summarize(path, **LABELS, client=client), cells)


@pytest.mark.parametrize("factor", [1, 300, 2**20, 0.37])
def test_sums_of_any_size_come_back_whole(cells, client, tmp_path, factor):
    cells.X = dense(cells.X).astype(float) * factor
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    assert_moments_of(summarize(path, **LABELS, client=client), cells)


def test_a_worker_killed_midway_changes_nothing(cells, client, tmp_path):
    tests, killed = os.getpid(), tmp_path / "killed"

    def die_once(chunk, block_id=None):
        if os.getpid() != tests and block_id == (5, 0) and not killed.exists():
            killed.touch()
            os._exit(1)
        return chunk

    source = lazy(cells, (10, -1))
    source.X = source.X.map_blocks(die_once, meta=source.X._meta)
    assert_moments_of(summarize(source, **LABELS, client=client), cells)
    assert killed.exists()


def test_a_worker_killed_on_a_shard_changes_nothing(cells, shards, client, tmp_path):
    killed = tmp_path / "killed"

    class Fatal(str):
        """A column name that ends the first worker to look it up."""

        def __str__(self):
            if not killed.exists():
                killed.touch()
                os._exit(1)
            return "donor"

    columns = ["donor", "donor", Fatal("donor"), "donor"]
    moments = summarize(shards, cell_type="cell_type", sample=columns, client=client)
    assert_moments_of(moments, cells)
    assert killed.exists()


def test_a_type_that_two_studies_name_differently_is_pointed_out(toy):
    other = toy.cells[:, :400].copy()
    other.obs["cell_type"] = other.obs["cell_type"].astype(str).replace({"B cell": "B"})
    reference = ct.Reference.from_cells([toy.cells, other], cell_type="cell_type", sample="donor")
    assert any("only one study has 'B', 'B cell';" in line for line in reference.decisions)
