"""Adapt Jupyter Book to this paper, and let no warning through."""

import subprocess
from functools import cache
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config

ROOT = Path(__file__).resolve().parents[2]


def use_top_level_contents(app: Sphinx, config: Config) -> None:
    config.external_toc_path = str(ROOT / "_toc.yml")


def stamp_commit(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """Filled in at writing, since a commit changes without any page being executed again."""
    for node in doctree.findall(nodes.literal):
        if node.astext() == "COMMIT":
            node.children = [nodes.Text(commit())]


def drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], _: object) -> None:
    """The book does not use it, and its script throws an error in browsers."""
    for kind in ("script_files", "css_files"):
        context[kind][:] = [
            item for item in context[kind] if "thebe" not in str(vars(item)).lower()
        ]


@cache
def commit() -> str:
    command = ["git", "describe", "--always", "--abbrev=40", "--exclude=*", "--dirty=, with edits"]
    try:
        return subprocess.run(
            command, cwd=ROOT, capture_output=True, text=True, check=True
        ).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown: not a Git checkout"


def setup(app: Sphinx) -> None:
    # A broken reference, citation or inline value is only a warning to Sphinx.
    app.warningiserror = True
    app.connect("config-inited", use_top_level_contents, priority=1)
    app.connect("doctree-resolved", stamp_commit)
    app.connect("html-page-context", drop_thebe, priority=900)
