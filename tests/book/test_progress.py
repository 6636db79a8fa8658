"""What the build's console makes of a page's bars. test_building.py has a whole build."""

import io
import logging
import sys
from importlib import import_module
from types import SimpleNamespace

import pytest
from samples import ROOT

BAR = " 50%|█████     | 1/2 [00:02<00:02,  2.10s/it]"


@pytest.fixture
def extension(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "book" / "_ext")
    return import_module("build_progress")


@pytest.mark.parametrize(
    ("printed", "kept"),
    [
        ([f"\r{BAR}", "\r    ", "\rDone\n"], "Done\n"),
        ([f"Fitting\n\r{BAR}", f"\r{BAR}\n", "Done\n"], "Fitting\nDone\n"),
        (["\r7it [00:02,  3.1it/s]", "\n", f"\r{BAR}", "\x1b[A"], ""),
        (["\n", "At [10:30, 11:00]\r\n", "\rMine"], "\nAt [10:30, 11:00]\r\n\rMine"),
    ],
    ids=["wiped", "left", "nested", "no bar"],
)
def test_a_page_keeps_all_that_it_printed_but_its_bars(extension, printed, kept):
    bars = extension.Bars()
    assert "".join(bars.taken_from("stderr", text) for text in printed) == kept


def test_a_terminal_gets_one_line_which_is_wiped_for_a_message(extension, monkeypatch):
    progress, bars = extension.Progress(), extension.Bars()
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    handler = logging.StreamHandler(terminal)
    handler.terminator = ""
    handler.addFilter(progress.make_way)
    logger = logging.Logger("console")
    logger.addHandler(handler)
    monkeypatch.setattr("build_progress.logger.logger", logger)
    monkeypatch.setattr("build_progress.tqdm.format_interval", lambda _: "00:03")
    monkeypatch.setattr(sys, "stdout", terminal)
    monkeypatch.setenv("COLUMNS", "41")
    finished = iter([False, True])
    progress.finished = SimpleNamespace(wait=lambda _: next(finished))

    bars.taken_from("stderr", f"\r{BAR}")
    progress.expect(9)
    with progress.running("size", lambda: bars.latest):
        progress.pages["a_page_with_a_long_name"] = 0, str
        progress.keep_reporting()
    line = "Running size 00:03 1/2, a_page_with_a_lo"
    assert terminal.getvalue() == f"\r{line}\r\r{' ' * 40}\rRan size in 0 s (1 of 9)"
