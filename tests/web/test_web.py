"""The web page's routes and guards, without a browser."""

import io
import threading

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import mmwrite

from celltally._utils.progress import progress
from celltally.cli import main, serve
from celltally.web import job
from celltally.web.app import Workspace, create_app


class Page:
    def __init__(self, folder):
        self.workspace = Workspace(folder, limit=5_000_000)
        self.client = create_app(self.workspace, "token").test_client()

    def upload(self, field, name, content):
        return self.client.put(f"/token/files/{field}", query_string={"name": name}, data=content)

    def lists(self, **form):
        return self.client.post("/token/lists", json=form).json

    def run(self, **form):
        assert self.client.post("/token/run", json=form).status_code == 200
        self.workspace.job._thread.join()
        return self.client.get("/token/state").json["job"]


def words(reply):
    return "".join(part["text"] for part in reply["error"])


@pytest.fixture
def page(tmp_path):
    return Page(tmp_path / "served")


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
        assert page.client.delete("/token/run", headers={"Origin": origin}).status_code == 403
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
    "name", ["cell_sizes", "cell_labels", "signature", "tree", "client", "drop_types", "unit"]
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


def test_a_run_shows_progress_and_can_be_stopped(loaded, monkeypatch):
    working = threading.Event()

    def long_work(*_, **__):
        with progress("fitting", 4) as advance:
            advance(1)
            working.set()
            for _ in range(3000):
                threading.Event().wait(0.01)
                advance(0)

    monkeypatch.setattr(job, "deconvolve", long_work)
    loaded.client.post("/token/run", json={})
    working.wait(30)
    running = loaded.workspace.job
    assert loaded.client.get("/token/state").json["job"]["share"] == 0.25
    loaded.client.delete("/token/run")
    assert running.state == {"status": "idle"}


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
