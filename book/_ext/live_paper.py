"""Keep every page in step with the code and data, and let no warning through."""

import hashlib
import json
import subprocess
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import ENV_PICKLE_FILENAME, Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment

ROOT = Path(__file__).resolve().parents[2]
# What a notebook's results can depend on, besides the notebook itself.
INPUTS = ("recal/**/*", "data/**/*", "book/*.py", "book/*.html", "requirements.txt")


def use_top_level_contents(app: Sphinx, config: Config) -> None:
    config.external_toc_path = str(ROOT / "_toc.yml")


def survive_failure(app: Sphinx) -> None:
    """Sphinx forgets every executed page when a build fails, so a typo would cost a full run."""
    record = Path(app.doctreedir) / ENV_PICKLE_FILENAME
    if record.exists():
        last_good = record.read_bytes()
        app.connect("build-finished", lambda _, error: error and record.write_bytes(last_good))


def outdate_on_new_inputs(app: Sphinx, env: BuildEnvironment, *_: object) -> set[str]:
    digest = hashlib.sha256()
    for path in sorted(path for pattern in INPUTS for path in ROOT.glob(pattern)):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.relative_to(ROOT).as_posix().encode() + path.read_bytes())
    previous, vars(env)["inputs"] = vars(env).get("inputs"), digest.hexdigest()
    return set() if previous == digest.hexdigest() else env.found_docs


def clear_outputs(app: Sphinx, page: str, source: list[str]) -> None:
    """A notebook saved from JupyterLab would otherwise define each glued value twice."""
    if str(app.env.doc2path(page)).endswith(".ipynb"):
        notebook = json.loads(source[0])
        for cell in notebook["cells"]:
            if cell["cell_type"] == "code":
                cell.update(outputs=[], execution_count=None)
        source[0] = json.dumps(notebook)


def rewrite_every_page(app: Sphinx, env: BuildEnvironment) -> set[str]:
    """Values glued from other pages would go stale. Rewriting executes nothing."""
    return env.found_docs


def stamp_commit(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """Filled in at writing, since a commit changes without any page being executed again."""
    for node in doctree.findall(nodes.literal):
        if node.astext() == "COMMIT":
            node.children = [nodes.Text(_commit())]


def drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], _: object) -> None:
    """The book does not use it, and its script throws an error in browsers."""
    for kind in ("script_files", "css_files"):
        context[kind][:] = [
            item for item in context[kind] if "thebe" not in str(vars(item)).lower()
        ]


def _commit() -> str:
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
    app.connect("builder-inited", survive_failure)
    app.connect("env-get-outdated", outdate_on_new_inputs)
    app.connect("source-read", clear_outputs)
    app.connect("env-updated", rewrite_every_page)
    app.connect("doctree-resolved", stamp_commit)
    app.connect("html-page-context", drop_thebe, priority=900)
