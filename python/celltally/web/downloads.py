"""Files that are made when the user asks for them: figures, the workbook, and the archive."""

import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from celltally._utils.errors import InputError
from celltally.io.output.atomic import replacing_file
from celltally.report.figures import report_figures
from celltally.results.result import Result

from .comparison import comparison_figures
from .outputs import Outputs

if TYPE_CHECKING:
    from celltally.plotting.parts.canvas import Plot

ARCHIVE, WORKBOOK = "celltally-results.zip", "celltally-results.xlsx"
FORMATS = ("pdf", "png", "svg")


def make_download(outputs: Outputs, name: str) -> None:
    """Write one of the files that the page offers."""
    result = Result.load(outputs.result)
    figures = report_figures(result) | comparison_figures(outputs, result)
    writers: dict[str, Callable[[Path], None]] = {
        f"{figure}.{suffix}": partial(_write_figure, draw)
        for figure, draw in figures.items()
        for suffix in FORMATS
    }
    writers[WORKBOOK] = result.to_excel
    inside = {file: write for file, write in writers.items() if file.endswith((".pdf", ".xlsx"))}
    writers[ARCHIVE] = partial(_write_archive, outputs, inside)
    if name not in writers:
        raise InputError(f"this result has no {name}; reload the page")
    writers[name](outputs.downloads / name)


def _write_figure(draw: Callable[[], "Plot"], path: Path) -> None:
    draw().save(path)


def _write_archive(outputs: Outputs, made: dict[str, Callable[[Path], None]], path: Path) -> None:
    """Unpacked, it is a result's folder, with the rest beside its files."""
    files = {file.name: file for file in outputs.result.iterdir()}
    files |= {f"comparison/{file.name}": file for file in outputs.comparison.glob("*")}
    for name, write in made.items():
        files[name] = outputs.downloads / name
        write(files[name])
    with replacing_file(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, file in sorted(files.items()):
            packed.write(file, name)
