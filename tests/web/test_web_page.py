"""The web page, served by the real command and driven in headless Chromium."""

import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import celltally as ct

MARKUP = "<img src=x onerror=document.title='run'>"


@contextmanager
def started(scratch, *arguments):
    """The server, with `scratch` as its temporary folder, and its address."""
    command = [sys.executable, "-m", "celltally", "serve", *arguments]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, next(line.strip() for line in server.stdout if "http://" in line)
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def test_from_upload_to_download(browser, toy, tmp_path):
    cells, bulk = toy.cells.copy(), toy.bulk.rename(columns={"S01": MARKUP})
    cells.obs = cells.obs.rename(columns={"cell_type": "<b>kind"})
    cells.write_h5ad(tmp_path / "zellé.h5ad")
    bulk.to_csv(tmp_path / "bulk.tsv", sep="\t")
    (tmp_path / "broken.h5ad").write_bytes((tmp_path / "zellé.h5ad").read_bytes()[:5000])
    (tmp_path / "huge.tsv").write_bytes(bytes(21_000_000))
    (scratch := tmp_path / "scratch").mkdir()
    expect.set_options(timeout=60_000)

    with started(scratch, "--max-upload", "20") as (server, address):
        page, asked, complaints = browser.new_page(), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda fault: complaints.append(fault))
        page.on("console", lambda line: "Policy" in line.text and complaints.append(line.text))
        page.goto(address)
        error, run = page.get_by_role("alert"), page.get_by_role("button", name="Estimate")

        def field(label):
            return page.get_by_label(label, exact=True)

        page.get_by_role("button", name="Load the example").click()
        run.click()
        field("Column to compare by").select_option("group")
        page.get_by_role("button", name="Compare").click()
        expect(page.get_by_role("row", name="Macrophage disease")).to_be_visible()
        with page.expect_download() as figure:
            page.get_by_role("button", name="Figure of the comparison as PDF").click()
        assert figure.value.path().read_bytes().startswith(b"%PDF")

        field("Bulk files").set_input_files(tmp_path / "huge.tsv")
        expect(error).to_contain_text("more than 20 MB")
        field("Reference files").set_input_files(tmp_path / "broken.h5ad")
        expect(error).to_contain_text(": broken.h5ad is damaged")

        field("Bulk files").set_input_files(tmp_path / "bulk.tsv")
        field("Reference files").set_input_files(tmp_path / "zellé.h5ad")
        expect(field("Donor column")).to_have_value("donor")
        field("Cell type column").select_option("<b>kind")
        run.click()
        error.get_by_role("link", name="Unit of the bulk").first.click()
        expect(field("Unit of the bulk")).to_be_focused()

        field("Unit of the bulk").select_option("tpm")
        page.get_by_text("More options").click()
        field("Pool B cell under the name").fill("Lymphocyte")
        field("Pool T cell under the name").fill("Lymphocyte")
        run.click()
        report = page.frame_locator("iframe")
        expect(report.get_by_role("rowheader", name=MARKUP).first).to_be_visible()
        expect(report.locator("img[src=x]")).to_have_count(0)
        expect(report.locator("header")).to_contain_text("Reference: zellé.h5ad")

        page.reload()
        with page.expect_download() as table:
            page.get_by_role("link", name="fractions.tsv", exact=True).click()
        with page.expect_download() as archive:
            page.get_by_role("button", name="Download everything").click()
        fractions = pd.read_csv(table.value.path(), sep="\t", index_col=0)
        zipfile.ZipFile(archive.value.path()).extractall(tmp_path / "result")
        assert not complaints
        assert all(re.match(f"data:|{re.escape(address)}", url) for url in asked)

        assert list(scratch.rglob("bulk.tsv"))
        server.send_signal(signal.SIGTERM)
        server.wait(60)
        assert not list(scratch.iterdir())

    reference = ct.Reference.from_cells(toy.cells, cell_type="cell_type", sample="donor")
    pooled = {"Lymphocyte": ["B cell", "T cell"]}
    expected = ct.deconvolve(bulk, reference, unit="tpm", merge_types=pooled).fractions
    pd.testing.assert_frame_equal(fractions, expected, check_names=False, atol=1e-5)
    assert ct.Result.load(tmp_path / "result").run["inputs"]["bulk"]["source"] == "bulk.tsv"


def test_ctrl_c_leaves_nothing_behind(tmp_path):
    # A shell starts its background jobs deaf to Ctrl-C, and their children inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with started(tmp_path) as (server, address):
        signal.signal(signal.SIGINT, before)
        assert address.startswith("http://127.0.0.1:")
        assert list(tmp_path.iterdir())
        server.send_signal(signal.SIGINT)
        server.wait(60)
    assert not list(tmp_path.iterdir())
