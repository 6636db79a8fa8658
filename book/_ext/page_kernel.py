"""One run of a notebook: its cells, and each {eval} at its place among them."""

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from build_progress import Bars
from myst_nb.core.execute.inline import ModifiedNotebookClient  # type: ignore[import-untyped]
from nbformat import NotebookNode

from recal.study.parallel import ONE_THREAD

SETTINGS = {
    # The cores go to other pages, and a sum then has the same order on any machine.
    **ONE_THREAD,
    # The pages make and drop millions of arrays. By default, Linux's allocator hands each large one
    # back to the system, and then spends a good part of the build asking for it again.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20),
    # recal then draws its bar, with no terminal attached.
    "RECAL_NOTEBOOK_BARS": "1",
}
LONGEST_PATH = 100  # macOS allows a socket 103 bytes, and the kernel adds a suffix
ROLE = re.compile(r"\{eval\}(`+)(.+?)\1", re.DOTALL)
DIRECTIVE = re.compile(r"[`:~]{3}\{eval(?::figure)?\}\s+(\S+)")
# Python writes the place, the warning, and then the line of code from that place.
WARNING = re.compile(r"^\S.*?:\d+: (\w*Warning: .*\n)(?:  .*\n)?", re.MULTILINE)


class PageKernel(ModifiedNotebookClient):  # type: ignore[misc]
    """After `run`, the notebook has its outputs, and `values` has those of each expression.

    Bars and the kernel's paths are taken out of the notebook itself, and so out of its download.
    """

    def __init__(self, notebook: NotebookNode, path: Path, **options: Any) -> None:
        super().__init__(
            notebook,
            resources={"metadata": {"path": str(path.parent)}},
            record_timing=False,
            # A bar parts the text around it, and myst-nb's own joining repeats text.
            coalesce_streams=True,
            **options,
        )
        self.bars = Bars()
        self.values: dict[tuple[int, str], list[NotebookNode]] = {}
        self.seconds = 0.0

    async def run(self, variables: dict[str, str]) -> None:
        """`variables` are added to the kernel's environment."""
        started = time.monotonic()
        with TemporaryDirectory(prefix="recal-") as private:
            self.km = self.create_kernel_manager()
            # Sockets in a private folder, and not open TCP ports.
            sockets = os.path.join(private, "kernel")
            if os.name == "posix" and len(os.fsencode(sockets)) <= LONGEST_PATH:
                self.km.transport, self.km.ip = "ipc", sockets
            # A reader's start-up files must not reach a page, nor kernels race to make a profile.
            profile = {"IPYTHONDIR": os.path.join(private, "ipython")}
            try:
                await self.async_start_new_kernel(env=SETTINGS | os.environ | profile | variables)
                await self.async_start_new_kernel_client()
                # The manager watches the process itself. A ping left unanswered by a kernel that
                # is closing would block every page for a second.
                self.kc.hb_channel.pause()
                await self._run_cells()
            finally:
                if self.km is not None:
                    await self._async_cleanup_kernel()
        self.seconds = time.monotonic() - started

    async def _run_cells(self) -> None:
        reply = await self.async_wait_for_reply(self.kc.kernel_info())
        self.nb.metadata["language_info"] = reply["content"]["language_info"]
        for index, cell in enumerate(self.nb.cells):
            self.bars = Bars()
            await self.async_execute_cell(cell, index, self.code_cells_executed + 1)
            for expression in dict.fromkeys(expressions(cell)):
                self.values[index, expression] = await self.async_eval_expression(expression)
        self.set_widgets_metadata()

    def process_message(self, message: Any, *rest: Any) -> Any:
        content = message["content"]
        if message["msg_type"] == "stream":
            content["text"] = self.bars.taken_from(content["name"], content["text"])
            if content["name"] == "stderr":
                # The path of the cell's file differs in every build.
                content["text"] = WARNING.sub(r"\1", content["text"])
            if not content["text"]:
                return None
        return super().process_message(message, *rest)


def expressions(cell: NotebookNode) -> Iterator[str]:
    """What {eval} asks for in a cell's prose, its figure's caption and alt text, or its output."""
    settings = cell.metadata.get("mystnb", {})
    texts = [
        cell.source if cell.cell_type == "markdown" else "",
        settings.get("figure", {}).get("caption", ""),
        settings.get("image", {}).get("alt", ""),
        *(output.get("data", {}).get("text/markdown", "") for output in cell.get("outputs", [])),
    ]
    for text in texts:
        yield from (on_one_line(role[2]) for role in ROLE.finditer(text))
        yield from DIRECTIVE.findall(text)


def on_one_line(expression: str) -> str:
    """Markdown joins the lines of a role, without their indents."""
    return re.sub(r"\n[ \t>]*", " ", expression)
