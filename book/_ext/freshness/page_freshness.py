"""Run a page again when anything that it used has changed, or cannot be known."""

import json
import os
import shutil
import sys
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from operator import itemgetter
from pathlib import Path

from docutils import nodes
from page_inputs import ABSENT, Use, fingerprint
from page_watcher import LOG_VARIABLE
from side_by_side import run_pages
from sphinx.application import ENV_PICKLE_FILENAME, Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment
from sphinx.errors import ExtensionError
from sphinx.util.logging import getLogger

HERE = Path(__file__).resolve().parent
logger = getLogger(__name__)


@dataclass
class Record:
    """What one run of a page depended on. It is saved with Sphinx's environment."""

    log: Path
    ran_alone: bool = False
    python: tuple[str, ...] = field(default_factory=lambda: _python())
    inputs: dict[tuple[Use, str], str] = field(default_factory=dict)
    unseen: str | None = None

    def add(self, use: Use, path: str | Path) -> None:
        self.inputs[use, str(path)] = fingerprint(use, str(path))

    def changed(self, now: Callable[[Use, str], str]) -> list[tuple[Use, str]]:
        return [key for key, then in self.inputs.items() if now(*key) != then]

    def read_log(self) -> None:
        written: set[str] = set()
        lines = [line for path in self.log.iterdir() for line in path.read_bytes().splitlines()]
        for _, kind, subject, value in sorted(map(json.loads, lines), key=itemgetter(0)):
            if kind == "unseen":
                self.unseen = self.unseen or subject
            elif kind == "wrote":
                written.add(subject)
            elif kind != "read" or subject not in written:
                self.inputs.setdefault((kind, subject), value)
        # A page's own files are not news to it, but one that goes missing must be made again.
        own = written | {os.path.dirname(path) for path in written}
        for (use, path), found in list(self.inputs.items()):
            if path in own and (use != "read" or found == ABSENT):
                self.add(use, path)
        for path in filter(os.path.exists, written):
            self.add("probed", path)


def ignore_stray_notebooks(app: Sphinx, config: Config) -> None:
    """Each notebook outside the contents joins this setting, whose change would run every page."""
    del config.values["exclude_patterns"]
    config.add("exclude_patterns", [], "", [list])


def survive_failure(app: Sphinx) -> None:
    """Sphinx forgets every executed page when a build fails, so a typo would cost a full run."""
    saved = Path(app.doctreedir) / ENV_PICKLE_FILENAME
    if saved.exists():
        last_good = saved.read_bytes()
        app.connect("build-finished", lambda _, error: error and saved.write_bytes(last_good))


def outdated(app: Sphinx, env: BuildEnvironment, *_: object) -> list[str]:
    now = cache(fingerprint)
    reasons = {}
    for page in sorted(env.found_docs & env.all_docs.keys()):
        record = _records(env).get(page)
        # A run starts by removing the last one's log, so this holds however the build ended.
        if not record or not record.log.exists():
            reasons[page] = "its last build did not finish"
        elif record.python != _python():
            reasons[page] = "Python or its path has changed"
        elif record.unseen:
            reasons[page] = f"it {record.unseen}, so its inputs cannot be known"
        elif changed := record.changed(now):
            reasons[page] = f"{changed[0][1]} has changed"
    for page, reason in reasons.items():
        logger.info("%s runs again: %s", page, reason)
    return list(reasons)


def forget(app: Sphinx, page: str) -> None:
    _records(app.env).pop(page, None)
    shutil.rmtree(_logs(app, page), ignore_errors=True)
    # myst-nb would keep offering the old values of a page that now glues none.
    (_executed(app) / f"{page}.glue.json").unlink(missing_ok=True)


def run_watched(app: Sphinx, env: BuildEnvironment, pages: list[str]) -> None:
    records = _records(env)
    for page in pages:
        forget(app, page)
        records[page] = Record(_logs(app, page) / uuid.uuid4().hex, ran_alone=len(pages) == 1)
        records[page].log.mkdir(parents=True)
        for path in (Path(env.doc2path(page)), *HERE.parent.rglob("*.py")):
            records[page].add("read", path)
    run_pages(app, {page: {LOG_VARIABLE: str(records[page].log)} for page in pages})


def note_inputs(app: Sphinx, doctree: nodes.document) -> None:
    page = app.env.docname
    record = _records(app.env)[page]
    record.read_log()
    if "language_info" in app.env.metadata[page] and not any(record.log.iterdir()):
        record.unseen = "has a kernel that cannot be watched"
    # Sphinx compares only the times of included files and images.
    for path in app.env.dependencies[page]:
        record.add("read", Path(app.srcdir, path))
    # Otherwise another page may have made the change, and `settle` will run this one alone.
    if record.ran_alone:
        for use, path in record.changed(fingerprint):
            record.unseen = record.unseen or f"saw {path} change as it ran"
            del record.inputs[use, path]


def settle(app: Sphinx, env: BuildEnvironment) -> None:
    """One page may have written a file that another, skipped or run beside it, had read."""
    for _ in range(len(env.found_docs) + 1):
        now = cache(fingerprint)
        behind = [page for page in sorted(env.found_docs) if _records(env)[page].changed(now)]
        if not behind:
            return
        for page in behind:
            logger.info("%s runs again: its inputs changed during this build", page)
            run_watched(app, env, [page])
            app.emit("env-purge-doc", env, page)
            env.clear_doc(page)
            app.builder.read_doc(page)
    raise ExtensionError(f"the inputs of {', '.join(behind)} keep changing during the build")


def remove_former_pages(app: Sphinx, env: BuildEnvironment) -> None:
    """Sphinx leaves behind the results of a page that has left the contents."""
    executed, site = _executed(app), Path(app.outdir).with_name("html")
    for page in _records(env).keys() - env.found_docs:
        forget(app, page)
    for notebook in list(executed.rglob("*.ipynb")):
        page = notebook.relative_to(executed).with_suffix("").as_posix()
        if page not in env.found_docs:
            forget(app, page)
            for name in (f"{page}.html", f"_sources/{page}.ipynb", f"_sources/{page}.ipynb.js"):
                (site / name).unlink(missing_ok=True)
            notebook.unlink()


def rewrite_every_page(app: Sphinx, env: BuildEnvironment) -> set[str]:
    """Values glued from other pages would go stale. Rewriting executes nothing."""
    return env.found_docs


def _records(env: BuildEnvironment) -> dict[str, Record]:
    records: dict[str, Record] = vars(env).setdefault("page_records", {})
    return records


def _logs(app: Sphinx, page: str) -> Path:
    return Path(app.doctreedir) / f"{page}.inputs"


def _executed(app: Sphinx) -> Path:
    return Path(app.outdir).with_name("jupyter_execute")


def _python() -> tuple[str, ...]:
    return sys.version, *sys.path


def setup(app: Sphinx) -> None:
    # Every Python that this build starts then imports the sitecustomize.py beside this file.
    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(HERE), inherited]))
    app.connect("config-inited", ignore_stray_notebooks)
    app.connect("builder-inited", survive_failure)
    app.connect("env-get-outdated", outdated)
    app.connect("env-before-read-docs", run_watched, priority=900)
    app.connect("doctree-read", note_inputs, priority=900)
    app.connect("env-updated", settle, priority=100)
    app.connect("env-updated", remove_former_pages)
    app.connect("env-updated", rewrite_every_page)
