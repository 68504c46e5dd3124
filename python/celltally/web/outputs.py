"""Where the page keeps what it has made from the uploads."""

import shutil
from pathlib import Path


class Outputs:
    def __init__(self, root: Path) -> None:
        self.root, self.result = root, root / "result"
        self.comparison, self.downloads = root / "comparison", root / "downloads"

    def clear(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)

    def clear_comparison(self) -> None:
        for folder in (self.comparison, self.downloads):  # the downloads may show it
            shutil.rmtree(folder, ignore_errors=True)
