"""Run the Python and shell blocks of Markdown pages, each page in a folder of its own.

The folder holds the demo and, as `islets`, the tutorials' public data from CELLTALLY_DATA.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"^(<!-- not run -->\n+)?```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
DATA = Path(
    os.environ.get("CELLTALLY_DATA", Path(__file__).resolve().parents[2] / "shared"), "data"
)
ISLETS = ["cells/baron.h5ad", "bulk/fadista/counts.tsv.gz", "bulk/fadista/phenotype.tsv"]


def script_of(page: Path) -> str:
    """One Python program, so that the page's blocks share their variables and keep their order."""
    steps = [
        code if language == "python" else f"subprocess.run(['bash', '-ec', {code!r}], check=True)"
        for skipped, language, code in BLOCK.findall(page.read_text(encoding="utf-8"))
        if not skipped
    ]
    return "\n".join(["import subprocess", *steps]) if steps else ""


def main() -> int:
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        demo = Path(scratch, "demo")
        subprocess.run(["celltally", "demo", "--out", demo], check=True, capture_output=True)
        for page in map(Path, sys.argv[1:]):
            if not (script := script_of(page)):
                continue
            folder = Path(scratch, "pages", page.stem)
            shutil.copytree(demo, folder / "demo")
            (folder / "islets").mkdir()
            for file in (DATA.resolve() / name for name in ISLETS):
                (folder / "islets" / file.name).symlink_to(file)
            done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True)
            print(f"{page}: {'failed' if done.returncode else 'ran'}", flush=True)
            if done.returncode:
                print(done.stderr.decode())
                failures += 1
    return failures


if __name__ == "__main__":
    sys.exit(main())
