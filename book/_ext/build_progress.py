"""Show the pages that are running, how many are done, and any bar that they draw.

A terminal gets one line that is redrawn, and a pipe gets a plain line after each silence.
"""

import logging
import re
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sphinx.application import Sphinx
from sphinx.util.logging import getLogger
from tqdm import tqdm

LONGEST_SILENCE = 15.0
REDRAW_SECONDS = 0.25
# tqdm goes back to the line's start, and then draws a bar with its clock, or wipes one.
BAR = re.compile(r"\r([^\r\n]*\[[\d:]+[<,][^\r\n]*\]) *|\r +(?=\r|\Z)")
# It ends a bar with a new line, and moves between nested ones.
MOVES = re.compile(r"(\n|\r|\x1b\[A)*")
COUNT = re.compile(r"(\d+/\d+|\d+it) \[")
IN_PLACE = "\r%s\r"
logger = getLogger(__name__)


class Bars:
    """The bars that one cell draws. `latest` is the last one's count, such as "3/56"."""

    def __init__(self) -> None:
        self.latest = ""
        self.streams: set[str] = set()

    def taken_from(self, stream: str, text: str) -> str:
        """What the cell printed, less its bars."""
        if bars := BAR.findall(text):
            self.latest = count[1] if (count := COUNT.search(bars[-1])) else ""
            self.streams.add(stream)
        if stream not in self.streams:
            return text
        text = BAR.sub("", text).removeprefix("\r")
        return "" if MOVES.fullmatch(text) else text


class Progress:
    def __init__(self) -> None:
        self.pages: dict[str, tuple[float, Callable[[], str]]] = {}
        self.done = self.total = 0
        self.last_said = time.monotonic()
        self.drawn = False
        self.finished = threading.Event()
        self.reporter = threading.Thread(target=self.keep_reporting, daemon=True)

    def expect(self, pages: int) -> None:
        self.total += pages

    @contextmanager
    def running(self, page: str, bar: Callable[[], str]) -> Iterator[None]:
        started = time.monotonic()
        self.pages[page] = started, bar
        try:
            yield
        finally:
            del self.pages[page]
        self.done += 1
        seconds = time.monotonic() - started
        logger.info("Ran %s in %.0f s (%d of %d)", page, seconds, self.done, self.total)

    def status(self) -> str:
        pages = [
            f"{page} {tqdm.format_interval(time.monotonic() - started)} {bar()}".strip()
            for page, (started, bar) in self.pages.copy().items()
        ]
        return f"Running {', '.join(pages)}" if pages else "Still building"

    def keep_reporting(self) -> None:
        while not self.finished.wait(REDRAW_SECONDS):
            if self.pages and sys.stdout.isatty():
                self.draw(self.status())
            elif time.monotonic() - self.last_said >= LONGEST_SILENCE:
                logger.info("%s", self.status())

    def finish(self, *_: object) -> None:
        self.finished.set()
        if self.reporter.is_alive():
            self.reporter.join()
        self.wipe()

    def draw(self, text: str) -> None:
        width = shutil.get_terminal_size().columns - 1
        self.drawn = bool(text)
        logger.info(IN_PLACE, text[:width].ljust(width), nonl=True)

    def wipe(self) -> None:
        if self.drawn:
            self.draw("")

    def make_way(self, record: logging.LogRecord) -> bool:
        if record.levelno >= logging.INFO:
            self.last_said = time.monotonic()
            if record.msg != IN_PLACE:
                self.wipe()
        return True


PROGRESS = Progress()


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", lambda _: PROGRESS.reporter.start())
    app.connect("build-finished", PROGRESS.finish, priority=998)
    for handler in logging.getLogger("sphinx").handlers:
        handler.addFilter(PROGRESS.make_way)
