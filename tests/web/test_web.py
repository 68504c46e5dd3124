"""The web page's routes and guards, without a browser."""

import io
import os
import tempfile
import threading
import zipfile
from contextlib import closing

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import mmwrite
from scipy.stats import ttest_ind

import celltally as ct
from celltally.cli import main, serve
from celltally.web.app import create_app
from celltally.web.worker import StoppedError, Worker
from celltally.web.workspace import Workspace


class Page:
    def __init__(self, folder, worker):
        self.workspace = Workspace(folder, 5_000_000, worker)
        self.client = create_app(self.workspace, "token").test_client()

    def upload(self, field, name, content):
        return self.client.put(f"/token/files/{field}", query_string={"name": name}, data=content)

    def lists(self, **form):
        return self.client.post("/token/lists", json=form).json

    def run(self, **form):
        assert self.client.post("/token/run", json=form).status_code == 200
        self.workspace.job.outcome.exception()
        return self.client.get("/token/state").json["job"]

    def compare(self, **form):
        return self.client.post("/token/comparison", json=form).json

    def download(self, name):
        assert self.client.post(f"/token/downloads/{name}").json == {}
        return self.client.get(f"/token/downloads/{name}", buffered=True).data


def words(reply):
    return "".join(part["text"] for part in reply["error"])


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    """Shared, since its process is slow to load the libraries."""
    with closing(Worker(tmp_path_factory.mktemp("worker") / "scratch")) as worker:
        yield worker


@pytest.fixture
def page(tmp_path, worker):
    return Page(tmp_path / "served", worker)


@pytest.fixture
def loaded(page, toy, toy_reference, tmp_path):
    toy_reference.save(tmp_path / "reference.h5ad")
    page.upload("cells", "reference.h5ad", (tmp_path / "reference.h5ad").read_bytes())
    page.upload("bulk", "bulk.csv", toy.bulk.to_csv())
    return page


def test_only_the_page_itself_is_answered(page):
    get = page.client.get
    for path in ("/", "/state", "/wrong/state", "/tokén/", "/static/page.js", "/tokens/"):
        assert get(path).status_code == 403 and b"token" not in get(path).data
    assert get("/token/state", headers={"Host": "rebound.example"}).status_code == 400
    for origin in ("http://other.example", "http://localhost:1", "null"):
        assert page.client.post("/token/stop", headers={"Origin": origin}).status_code == 403
    reply = get("/token/", headers={"Origin": "http://localhost"})
    assert reply.status_code == 200 and "Set-Cookie" not in reply.headers
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
    assert get("/token/results/..%2Fuploads").status_code == 404


@pytest.mark.parametrize("name", ["../x", "/x", "a\\b", "..", "", "a\0b", "x" * 300, "a.RDS"])
def test_a_name_cannot_lead_elsewhere(page, tmp_path, name):
    assert page.upload("cells", name, b"x").status_code == 400
    assert not [file for file in tmp_path.rglob("*") if file.is_file()]


@pytest.mark.parametrize("way", ["link", "virtual", "external"])
def test_hdf5_that_points_to_other_files_is_refused(page, tmp_path, way):
    other = str(tmp_path / "other.h5")
    with h5py.File(other, "w") as file:
        file["data"] = np.arange(4.0)
    with h5py.File(tmp_path / "upload", "w", userblock_size=512) as file:
        group = file.create_group("obs/deep")
        if way == "link":
            group["data"] = h5py.ExternalLink(other, "data")
        elif way == "external":
            group.create_dataset("data", (4,), "u1", external=[(other, 0, 4)])
        else:
            layout = h5py.VirtualLayout((4,), float)
            layout[:] = h5py.VirtualSource(other, "data", (4,))
            group.create_virtual_dataset("data", layout)
    reply = page.upload("bulk", "bulk.tsv", (tmp_path / "upload").read_bytes())
    assert words(reply.json).startswith("bulk.tsv refers to data in other files")
    assert page.workspace.uploads.size() == 0


@pytest.mark.parametrize(
    "name",
    ["cell_sizes", "cell_labels", "signature", "tree", "client", "drop_types", "unit", "sheet"],
)
def test_the_form_takes_no_path(loaded, tmp_path, name):
    assert loaded.client.post("/token/run", json={name: str(tmp_path)}).status_code == 400


def test_the_limit_is_on_all_files_together(page):
    assert page.upload("bulk", "a.tsv", bytes(3_000_000)).status_code == 200
    assert "two files are named" in words(page.upload("bulk", "a.tsv", b"x").json)
    assert "more than 5 MB" in words(page.upload("cells", "b.tsv", bytes(3_000_000)).json)
    page.client.delete("/token/files/bulk")
    assert page.upload("cells", "b.tsv", bytes(3_000_000)).status_code == 200


def test_an_error_leads_to_its_way_out_and_results_go_with_their_inputs(loaded, toy):
    failed = loaded.run(unit="reads", method="nnls")
    assert {"text": "“Gene lengths”", "field": "gene_lengths"} in failed["error"]
    loaded.upload(
        "gene_lengths", "lengths.csv", pd.Series(900, toy.bulk.index, name="length").to_csv()
    )
    assert "fractions.tsv" in loaded.run(unit="reads", method="nnls")["files"]
    assert b"uploads" not in loaded.client.get("/token/results/run.json", buffered=True).data
    loaded.client.delete("/token/files/bulk")
    assert loaded.client.get("/token/results/fractions.tsv").status_code == 404


def test_a_reference_of_two_tissues_can_be_cut_to_one(loaded, toy, tmp_path):
    cells = toy.cells.copy()
    tissue = np.resize(["lung", "liver"], cells.n_obs)
    cellxgene = {"donor_id": cells.obs["donor"], "assay": "10x 3' v3", "suspension_type": "cell"}
    cells.obs = cells.obs.assign(**cellxgene, tissue=tissue)
    cells.write_h5ad(tmp_path / "atlas.h5ad")
    loaded.client.delete("/token/files/cells")
    loaded.upload("cells", "atlas.h5ad", (tmp_path / "atlas.h5ad").read_bytes())
    form = {"unit": "tpm", "method": "nnls"} | loaded.lists()["likely"]
    assert form["sample"] == "donor_id"
    assert {"text": "“Cells to use”", "field": "where"} in loaded.run(**form)["error"]
    assert loaded.run(**form, where="tissue=lung\n\n")["status"] == "done"
    assert "400 of 800 cells" in loaded.client.get("/token/results/run.json", buffered=True).text


def test_sorted_profiles_give_shares_of_rna(loaded, toy):
    loaded.client.delete("/token/files/cells")
    loaded.upload("cells", "sorted.csv", (1000 * toy.expression.T).to_csv())
    assert loaded.lists()["types"] == list(toy.truth)
    files = loaded.run(unit="tpm", profiles=True, reference_unit="umi")["files"]
    assert "rna_fractions.tsv" in files and "fractions.tsv" not in files
    assert (
        "the estimates are shares of RNA"
        in loaded.client.get("/token/results/report.html", buffered=True).text
    )


def test_groups_are_compared_and_all_can_be_downloaded(loaded, toy, tmp_path):
    assert "no result yet" in words(loaded.compare(trait="group"))
    loaded.run(unit="tpm", method="nnls")
    loaded.upload("sheet", "sheet.csv", toy.sheet.iloc[:-1].to_csv())
    lists = loaded.client.post("/token/comparison/lists", json={"trait": "group"}).json
    assert lists == {"columns": ["group", "age"], "control": ["control", "disease"]}
    shown = loaded.compare(trait="group", control="disease")
    assert "left out 1 of 6 samples" in shown["notes"][-1]

    zipfile.ZipFile(io.BytesIO(loaded.download("celltally-results.zip"))).extractall(tmp_path / "a")
    share = ct.Result.load(tmp_path / "a").fractions["Macrophage"].iloc[:-1]
    control, disease = share[::2], share[1::2]
    row = dict(zip(shown["headings"], shown["rows"][3], strict=True))
    assert float(row["Change"]) == pytest.approx(100 * (control.mean() - disease.mean()), rel=0.01)
    assert float(row["p"]) == pytest.approx(ttest_ind(control, disease).pvalue, rel=0.01)
    assert (tmp_path / "a" / "composition_by_group.pdf").read_bytes().startswith(b"%PDF")
    assert b"uploads" not in (tmp_path / "a" / "comparison" / "run.json").read_bytes()
    sheet = pd.read_excel(
        io.BytesIO(loaded.download("celltally-results.xlsx")), index_col=0, engine="openpyxl"
    )
    np.testing.assert_allclose(sheet["Macrophage"].iloc[:-1], share)
    assert b">Macrophage</text>" in loaded.download("composition.svg")

    loaded.client.post("/token/stop")  # with nothing under way, it loses nothing
    assert loaded.client.get("/token/state").json["comparison"] == shown
    loaded.client.delete("/token/files/sheet")
    state = loaded.client.get("/token/state").json
    assert state["comparison"] is None and state["job"]["status"] == "done"
    assert loaded.client.get("/token/comparison/table.tsv").status_code == 404
    assert loaded.client.post("/token/downloads/comparison.pdf").status_code == 400


def test_the_example_neither_replaces_nor_mixes_with_the_users_files(page, toy):
    page.upload("bulk", "mine.csv", toy.bulk.to_csv())
    assert "would replace your files" in words(page.client.post("/token/example").json)
    assert page.client.get("/token/example/bulk").status_code == 404
    page.client.delete("/token/files/bulk")
    page.client.post("/token/example")
    assert page.client.get("/token/example/sheet", buffered=True).text.startswith("sample\tgroup")
    page.upload("bulk", "mine.csv", toy.bulk.to_csv())
    state = page.client.get("/token/state").json
    assert not state["example"] and [*filter(None, state["files"].values())] == [["mine.csv"]]


def test_stop_ends_an_upload_that_is_being_stored(page):
    class Stopping(io.BytesIO):
        def read(self, size):
            stopped.set()
            return super().read(size)

    with pytest.raises(StoppedError):
        page.workspace.uploads.add("bulk", "a.tsv", Stopping(b"x"), 1, stopped := threading.Event())
    assert page.workspace.uploads.size() == 0


def test_stop_ends_a_step_that_never_reports_and_what_waits_behind_it(tmp_path):
    with closing(Worker(tmp_path / "scratch")) as worker:
        leftover = worker.submit(tempfile.mkdtemp).result()
        endless = worker.submit(sum, range(10**15))  # one call of C, which holds the interpreter
        waiting = worker.submit(os.mkdir, tmp_path / "made")
        while not endless.running():
            threading.Event().wait(0.01)
        worker.stop()
        assert [type(task.exception()) for task in (endless, waiting)] == [StoppedError] * 2
        assert leftover.startswith(str(tmp_path)) and not list(tmp_path.iterdir())
        with pytest.raises(ct.InputError, match="cut short"):
            worker.submit(os._exit, 1).result()
        assert worker.submit(sum, [1, 2]).result() == 3


@pytest.mark.parametrize("layout", ["10x", "genes in rows", "cells in rows", "labels inside"])
def test_the_lists_offer_the_label_columns(page, toy, layout):
    cells = toy.cells[:150, :120]
    if layout == "10x":
        mmwrite(matrix := io.BytesIO(), cells.X.T)
        page.upload("cells", "matrix.mtx", matrix.getvalue())
        page.upload("cells", "barcodes.tsv", "\n".join(cells.obs_names))
        page.upload("cells", "genes.tsv", "\n".join(cells.var_names))
    else:
        table = cells.to_df().T if layout == "genes in rows" else cells.to_df()
        table = cells.obs.join(table) if layout == "labels inside" else table
        page.upload("cells", "cells.csv", table.to_csv())
    if layout != "labels inside":
        page.upload("cell_labels", "labels.csv", cells.obs.to_csv())
    lists = page.lists(cell_type="cell_type")
    assert lists["likely"] == {"cell_type": "cell_type", "sample": "donor"}
    assert lists["types"] == list(toy.truth)


def test_a_missing_extra_names_the_command_that_fixes_it(monkeypatch, capsys):
    monkeypatch.setattr(serve, "find_spec", lambda _: None)
    assert main(["serve"]) == 1
    assert "pip install flask waitress" in capsys.readouterr().err


def test_a_run_shows_progress_and_stop_leaves_no_part_of_it(loaded):
    loaded.client.post("/token/run", json={"unit": "tpm"})
    while (job := loaded.client.get("/token/state").json["job"])["step"] != "drawing the report":
        threading.Event().wait(0.005)
    assert job["status"] == "running"
    loaded.client.post("/token/stop")
    assert loaded.client.get("/token/state").json["job"] == {"status": "idle"}
    assert not loaded.workspace.outputs.root.exists()
