"""A kill, a full disk or Ctrl-C leaves earlier output as it was."""

import os
import resource
import signal
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import celltally as ct
from celltally.io.output.atomic import replacing_folder

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def contents(folder):
    """Everything but the hidden scratch folder, which only a kill leaves behind."""
    files = (file for file in folder.rglob("*") if file.is_file())
    return {str(file): file.read_bytes() for file in files if "/.celltally-" not in str(file)}


def in_child(work):
    """The exit code of `work` in a forked process: 0, 1 for an OSError, or minus a signal."""
    if (child := os.fork()) == 0:
        code = 2
        try:
            work()
            code = 0
        except OSError:
            code = 1
        finally:
            os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def killed_at(step, work):
    countdown = iter(range(step))

    def hook(event, _):
        is_file_operation = event == "open" or event.startswith(("os.r", "os.mkdir", "shutil."))
        if is_file_operation and next(countdown, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    work()


@pytest.fixture(params=["result", "reference"])
def versions(request, toy, toy_reference, tmp_path):
    """An earlier output on disk, and the function that replaces it."""
    if request.param == "result":
        old, new = (
            ct.deconvolve(toy.bulk, toy_reference, method=m, unit="tpm") for m in ("nnls", "music")
        )
    else:
        old, new = toy_reference.revised(drop_types=["B cell"]), toy_reference
    old.save(tmp_path / "saved")
    return lambda: new.save(tmp_path / "saved")


def test_a_full_disk_leaves_the_earlier_output(versions, tmp_path):
    def with_little_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
        versions()

    before = contents(tmp_path)
    assert in_child(with_little_room) == 1
    assert contents(tmp_path) == before
    assert [entry.name for entry in tmp_path.iterdir()] == ["saved"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux swaps two folders in one step")
def test_a_kill_at_any_file_operation_leaves_one_whole_version(versions, tmp_path):
    before, seen, step = contents(tmp_path), [], 0
    while (code := in_child(partial(killed_at, step, versions))) == -signal.SIGKILL:
        seen.append(contents(tmp_path))
        step += 1
    after = contents(tmp_path)
    assert code == 0 and after != before and seen[2] == before
    assert all(state in (before, after) for state in seen)


def write(folder, *names, text="ours"):
    with replacing_folder(folder, {"text": text}) as draft:
        for name in names:
            (draft / name).write_text(text)


def shown(folder):
    return {file.name: file.read_text() for file in folder.glob("[!.]*")}


def test_a_kill_beside_a_users_file_never_mixes_two_runs(tmp_path):
    code, step, broken = None, 0, 0
    while code != 0:
        out, step = tmp_path / str(step), step + 1
        write(out, "a.tsv", "b.tsv", "old.tsv", text="first")
        (out / "notes.txt").write_text("mine")
        before = shown(out)
        rerun = partial(write, out, "a.tsv", "b.tsv", "new.tsv", text="second")
        code = in_child(partial(killed_at, step, rerun))
        left = shown(out)
        if "run.json" not in left:
            broken += 1
            with pytest.raises(ct.InputError, match="was stopped; run it again"):
                ct.Result.load(out)
        rerun()
        after = shown(out)
        assert set(after) == {"a.tsv", "b.tsv", "new.tsv", "notes.txt", "run.json"}
        assert left.items() <= before.items() or left.items() <= after.items()
        assert left["notes.txt"] == "mine" and (left in (before, after) or "run.json" not in left)
    assert broken


@pytest.mark.parametrize("failing", range(6))
def test_a_file_that_cannot_be_moved_brings_the_earlier_run_back(tmp_path, monkeypatch, failing):
    """On Windows, so it goes with a table that is open in a spreadsheet."""
    write(tmp_path, "a.tsv", "b.tsv", text="first")
    before, calls, rename = contents(tmp_path), iter(range(99)), Path.rename

    def locked(source, destination):
        if next(calls) == failing:
            raise PermissionError
        return rename(source, destination)

    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(Path, "rename", locked)
    with pytest.raises(PermissionError):
        write(tmp_path, "a.tsv", "b.tsv", text="second")
    assert contents(tmp_path) == before and len(list(tmp_path.iterdir())) == 3
    write(tmp_path, "a.tsv", "b.tsv", text="second")
    assert shown(tmp_path)["a.tsv"] == "second"


def test_no_report_of_an_earlier_run_stays_unmentioned(tmp_path, toy, toy_reference):
    result = ct.deconvolve(toy.bulk, toy_reference, method="nnls", unit="tpm")
    result.save(tmp_path)
    ct.write_report(tmp_path, tmp_path / "report.html")
    (tmp_path / "copy.html").write_bytes((tmp_path / "report.html").read_bytes())
    (tmp_path / "bars.png").write_text("a figure")
    with pytest.warns(ct.CelltallyWarning, match=r"still holds 'bars\.png', 'copy\.html', which"):
        result.save(tmp_path)
    assert not (tmp_path / "report.html").exists()
    (tmp_path / "report.html").write_text("my own page")
    with pytest.warns(ct.CelltallyWarning, match=r"'copy\.html', 'report\.html'"):
        result.save(tmp_path)
    assert (tmp_path / "report.html").read_text() == "my own page"


@pytest.mark.parametrize("own_files", [[], ["notes.txt"]])
def test_stale_files_go_and_the_users_files_stay(tmp_path, own_files):
    write(tmp_path / "out", "a.tsv", "b.tsv")
    for name in own_files:
        (tmp_path / "out" / name).write_text("mine")
    write(tmp_path / "out", "a.tsv")
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == [
        "a.tsv",
        *own_files,
        "run.json",
    ]


def test_a_users_file_of_the_same_name_is_not_replaced(tmp_path):
    (tmp_path / "samples.tsv").write_text("my sample sheet")
    with pytest.raises(ct.InputError, match=r"'samples\.tsv', which celltally did not write"):
        write(tmp_path, "fractions.tsv", "samples.tsv")
    assert contents(tmp_path) == {str(tmp_path / "samples.tsv"): b"my sample sheet"}


def test_ctrl_c_reaches_into_the_engine():
    from celltally import _core

    random = np.random.default_rng(0)
    mean, done = random.lognormal(size=(300, 60)), []

    def interrupt_once_started():
        while not done:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt_once_started, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        bulk = random.lognormal(size=(20_000, 300))
        _core.fit_redeconv(mean, mean, bulk, True, _core.Workers(2, done.append))
    assert 0 < sum(done) < len(bulk)


@pytest.mark.parametrize("command", ["demo", "simulate", "normalize"])
def test_a_result_does_not_replace_the_folder_of_its_inputs(tmp_path, toy, toy_reference, command):
    with replacing_folder(tmp_path / "study", {"command": command}) as draft:
        toy.bulk.to_csv(draft / "bulk.tsv", sep="\t")
    result = ct.deconvolve(tmp_path / "study/bulk.tsv", toy_reference, method="nnls", unit="tpm")
    with pytest.raises(ct.InputError, match="another command"):
        result.save(tmp_path / "study")
    assert {file.name for file in (tmp_path / "study").iterdir()} == {"bulk.tsv", "run.json"}


def test_a_tilde_is_the_home_folder_for_output_too(tmp_path, monkeypatch, toy, toy_reference):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    toy_reference.save("~/reference.h5ad")
    ct.deconvolve(toy.bulk, "~/reference.h5ad", method="nnls", unit="tpm").save("~/out")
    assert ct.Result.load("~/out").fractions.shape == toy.truth.shape
    assert [entry.name for entry in tmp_path.iterdir()] == ["home"]
