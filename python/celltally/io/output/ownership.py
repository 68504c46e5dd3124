"""Which files of an output folder are celltally's, and so may be replaced."""

import json
from collections.abc import Iterable
from pathlib import Path

MANIFEST = "run.json"
JOURNAL = ".celltally-moving.json"  # stands in for the manifest while files are moved one by one
REPORT, WORKBOOK = "report.html", "results.xlsx"
_REPORT_TITLE = "\N{MIDDLE DOT} celltally</title>".encode()
_VIEW_SUFFIXES = (
    ".html",
    ".htm",
    ".xlsx",
    ".png",
    ".pdf",
    ".svg",
    ".tiff",
    ".tif",
    ".jpg",
    ".jpeg",
)


def own_files(folder: Path) -> set[str]:
    """Those that the manifest lists, their report, and those of a move that was cut short."""
    own = _listed(folder)
    if "rna_fractions.tsv" in own and _is_report(folder / REPORT):
        own.add(REPORT)
    try:
        moved = json.loads((folder / JOURNAL).read_bytes())
    except OSError, ValueError:
        return own
    return own | {JOURNAL} | {f.name for f in _files(folder) if _identity(f) in moved}


def write_journal(path: Path, files: Iterable[Path]) -> None:
    path.write_text(json.dumps([_identity(file) for file in files]), encoding="utf-8")


def later_views(folder: Path, own: set[str]) -> list[str]:
    """The reports, figures and workbooks that were put beside an output, and likely show it."""
    if MANIFEST not in own:
        return []
    written = (folder / MANIFEST).stat().st_mtime_ns
    views = (f for f in _files(folder) if f.name not in own and f.suffix.lower() in _VIEW_SUFFIXES)
    return sorted(f.name for f in views if f.stat().st_mtime_ns >= written or _is_report(f))


def _listed(folder: Path) -> set[str]:
    try:
        claimed = {MANIFEST, *json.loads((folder / MANIFEST).read_bytes())["files"]}
    except OSError, ValueError, KeyError, TypeError:
        return set()
    return {file.name for file in _files(folder)} & claimed


def _files(folder: Path) -> list[Path]:
    return [file for file in folder.iterdir() if file.is_file()]


def _identity(file: Path) -> list[object]:
    """What a move keeps, and a user's later file of the same name would not have."""
    status = file.stat()
    return [file.name, status.st_size, status.st_mtime_ns]


def _is_report(file: Path) -> bool:
    try:
        with file.open("rb") as page:
            return _REPORT_TITLE in page.read(2048)
    except OSError:
        return False
