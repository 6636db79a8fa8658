"""Say which page is running and how many remain, and little else."""

import logging

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.logging import getLogger

CHATTER = ("Starting inline execution client", "Stopping inline execution client")
logger = getLogger(__name__)


def announce_pages(app: Sphinx, env: BuildEnvironment, pages: list[str]) -> None:
    notebooks = [page for page in pages if str(env.doc2path(page)).endswith(".ipynb")]
    waiting = set(notebooks)

    def announce(app: Sphinx, page: str, source: list[str]) -> None:
        if page in waiting:
            waiting.remove(page)
            place = f"{len(notebooks) - len(waiting)} of {len(notebooks)}"
            # Sphinx leaves its own status line unfinished.
            logger.info("\nRunning %s (%s, %d more to run)", page, place, len(waiting))

    app.connect("source-read", announce)


def is_news(record: logging.LogRecord) -> bool:
    return record.levelno > logging.INFO or not str(record.msg).startswith(CHATTER)


def setup(app: Sphinx) -> None:
    app.connect("env-before-read-docs", announce_pages, priority=900)
    for handler in logging.getLogger("sphinx").handlers:
        handler.addFilter(is_news)
