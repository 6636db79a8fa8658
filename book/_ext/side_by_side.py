"""Run the pages side by side, and then let Sphinx read what they gave.

myst-nb would run each page as Sphinx reads it, one after another. Sphinx's own parallel reading
needs `fork`, which Windows lacks. Here one event loop drives all the kernels.
"""

import asyncio
import json
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import loky
from build_progress import PROGRESS
from myst_nb.core import execute  # type: ignore[import-untyped]
from myst_nb.core.read import create_nb_reader  # type: ignore[import-untyped]
from nbclient.exceptions import CellControlSignal, CellExecutionError, DeadKernelError
from nbformat import NotebookNode
from page_kernel import PageKernel
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.errors import SphinxError

# With the workers of `paper.workers`, this many keep a build under 4 GB.
MOST_PAGES = 6

# By path, from a page's run until Sphinx reads it.
TEXTS: dict[Path, str] = {}
KERNELS: dict[Path, PageKernel] = {}


class PageError(SphinxError):
    """A page did not run to its end."""


class Replay(execute.NotebookClientBase):  # type: ignore[misc]
    """Gives myst-nb the outputs and values of a finished run."""

    def start_client(self) -> None:
        kernel = KERNELS.pop(self.path)
        self.notebook.update(kernel.nb)
        self.values, self.cell = kernel.values, 0

    def code_cell_outputs(self, cell_index: int) -> Any:
        self.cell = cell_index
        return super().code_cell_outputs(cell_index)

    def eval_variable(self, name: str) -> list[NotebookNode]:
        """Its first value since the latest code cell, for a name may be bound again further on."""
        for (cell, expression), outputs in self.values.items():
            if cell >= self.cell and expression == name:
                return outputs
        raise LookupError(f"{name!r} is not in the notebook's own prose, captions or output")


def run_pages(app: Sphinx, variables: Mapping[str, dict[str, str]]) -> None:
    """Run each of these pages that is a notebook, with its own environment variables."""
    kernels = {page: kernel for page in variables if (kernel := _prepare(app.env, page))}
    if not kernels:
        return
    # Its first use writes a list of the machine's fonts, which the kernels must not race to do.
    import_module("matplotlib.font_manager")
    PROGRESS.expect(len(kernels))
    # ZeroMQ cannot use the loop that is the default on Windows.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(_run_all(kernels, variables))
    _times(app.env).update({page: round(one.seconds, 2) for page, one in kernels.items()})


def _prepare(env: Any, page: str) -> PageKernel | None:
    path = Path(env.doc2path(page))
    text = TEXTS[path] = path.read_text("utf-8-sig")
    reader = create_nb_reader(str(path), env.myst_config, env.mystnb_config, text)
    if reader is None:
        return None
    notebook = reader.read(text)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    config = env.mystnb_config.copy(**notebook.metadata.get("mystnb", {}))
    if config.execution_mode != "inline":
        return None
    KERNELS[path] = PageKernel(
        notebook, path, timeout=config.execution_timeout, allow_errors=config.execution_allow_errors
    )
    return KERNELS[path]


async def _run_all(kernels: dict[str, PageKernel], variables: Mapping[str, dict[str, str]]) -> None:
    # A page is idle while its kernel starts and stops, or while another computes what they share.
    places = asyncio.Semaphore(min(loky.cpu_count() + 2, MOST_PAGES))

    async def run(page: str) -> None:
        async with places:
            with PROGRESS.running(page, lambda: kernels[page].bars.latest):
                try:
                    await kernels[page].run(variables[page])
                except (CellControlSignal, DeadKernelError) as error:
                    raise PageError(f"{page} failed:\n{_cause(error)}") from error

    runs = [asyncio.create_task(run(page)) for page in kernels]
    try:
        await asyncio.gather(*runs)
    finally:
        # After a failure or Ctrl-C, stop the other kernels, and wait until they have gone.
        for one in runs:
            if not one.cancelling():
                one.cancel()
        await asyncio.wait(runs)


def _cause(error: Exception) -> str:
    """recal's own messages say what to do. Any other error needs its cell and traceback."""
    if isinstance(error, CellExecutionError) and error.ename == "InputError":
        return error.evalue
    return str(error).strip()


def read_what_ran(app: Sphinx, page: str, source: list[str]) -> None:
    """The file may have been saved again since."""
    source[0] = TEXTS.pop(Path(app.env.doc2path(page)))


def end_with_the_cause(app: Sphinx, error: Exception | None) -> None:
    """Sphinx and Jupyter Book would each bury a cell's error under tracebacks of their own."""
    if isinstance(failure := getattr(error, "orig_exc", error), PageError):
        raise SystemExit(f"\n{failure}")


def save_times(app: Sphinx, env: BuildEnvironment) -> None:
    """The seconds that each page took when it last ran, with its waits for other pages."""
    times = {page: seconds for page, seconds in _times(env).items() if page in env.found_docs}
    path = Path(app.outdir).with_name("page_times.json")
    path.write_text(json.dumps(times, indent=2, sort_keys=True) + "\n", encoding="utf-8")


def _times(env: BuildEnvironment) -> dict[str, float]:
    times: dict[str, float] = vars(env).setdefault("page_times", {})
    return times


def setup(app: Sphinx) -> None:
    # myst-nb has no setting for its client.
    execute.NotebookClientInline = Replay
    app.setup_extension("build_progress")
    app.connect("source-read", read_what_ran, priority=1)
    app.connect("env-updated", save_times, priority=900)
    app.connect("build-finished", end_with_the_cause, priority=999)
