"""MkDocs hooks that add the files outside docs/, so that one link serves a clone and the site."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    added = {"index.md": ROOT / "README.md", "CHANGELOG.md": ROOT / "CHANGELOG.md"}
    added |= {f"specs/{path.name}": path for path in (ROOT / "specs").glob("*.yaml")}
    added["site.css"] = ROOT / ".ci" / "site.css"
    for name, path in added.items():
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, **_):
    return re.sub(r"\]\((docs|\.\.)/", "](", markdown).replace("](README.md", "](index.md")
