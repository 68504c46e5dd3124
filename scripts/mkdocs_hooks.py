"""Make the manual's site from the repository's Markdown, so that nothing is listed twice."""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PAGES_OUTSIDE_DOCS = ["README.md", "CHANGELOG.md", "python/celltally/genes/data/README.md"]
PAGE_LINK = re.compile(r"\[([^]]+)\]\((docs/[^)#]+\.md)\)")
PUBLIC_NAME = re.compile(r"^from \.\w+ import \w+ as (\w+)$", re.MULTILINE)


def on_config(config: MkDocsConfig) -> None:
    """The navigation is the README's table of pages."""
    table = (ROOT / "README.md").read_text(encoding="utf-8").split("## The manual")[1]
    pages = [{title: path} for title, path in PAGE_LINK.findall(table)]
    config.nav = [{"Home": "README.md"}, *pages, {"Changes": "CHANGELOG.md"}]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Pages keep their paths in the repository, so the same links work there and in the site."""
    manual = [file for file in files if file.src_dir == config.docs_dir]
    for file in manual:
        files.remove(file)
    for path in [*PAGES_OUTSIDE_DOCS, *(f"docs/{file.src_uri}" for file in manual)]:
        files.append(File(path, str(ROOT), config.site_dir, config.use_directory_urls))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """The API reference has an entry for each name in the packages' stubs."""
    entries = []
    for package in ("celltally", "celltally.plotting"):
        stub = ROOT.joinpath("python", *package.split("."), "__init__.pyi")
        names = PUBLIC_NAME.findall(stub.read_text(encoding="utf-8"))
        entries += [f"## {package}", *(f"::: {package}.{name}" for name in sorted(names))]
    return markdown.replace("<!-- public names -->", "\n\n".join(entries))


def on_page_content(html: str, **_: Any) -> str:
    """GitHub needs a bar in a table's code to be escaped, and MkDocs would show the backslash."""
    return re.sub(r"<td>.*</td>", lambda cell: cell[0].replace(r"\|", "|"), html)
