"""Spare every build some seconds of work that changes nothing."""

import gc
from functools import cache

import pybtex.plugin  # type: ignore[import-untyped]
from sphinx.application import Sphinx


def setup(app: Sphinx) -> None:
    # Sphinx loads a whole page for each reference to it, and by default every 700 new objects
    # start a search for garbage.
    gc.set_threshold(100_000)
    # Each citation would search all the installed packages for the same plugin.
    pybtex.plugin.find_plugin = cache(pybtex.plugin.find_plugin)
