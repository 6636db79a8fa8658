"""macOS and Windows, as far as Linux can imitate what their Pythons and libraries do."""

import os
import subprocess
import sys
from importlib import import_module

import pytest
from samples import ROOT
from small_book import SmallBook

FRESHNESS = ROOT / "book" / "_ext" / "freshness"
# Run as Python starts. Windows has no pairs of sockets, and compiled tests of a path.
WINDOWS = """import _socket, functools, os, posix, stat
del _socket.socketpair

def test(kind, path):
    try:
        return bool(kind(posix.stat(path).st_mode))
    except (OSError, ValueError):
        return False

for name, kind in {'exists': bool, 'isfile': stat.S_ISREG, 'isdir': stat.S_ISDIR}.items():
    setattr(os.path, name, functools.partial(test, kind))
"""
LOAD = "import ctypes.util; ctypes.CDLL(ctypes.util.find_library('m'))"


def as_module(name, code):
    return f"exec({code!r}, {{'__name__': {name!r}}})"


HABITS = {
    "macOS keeps the kernel awake": as_module("appnope._nope", LOAD),
    "Windows imports ctypes": "import sys; sys.audit('ctypes.dlopen', 'kernel32')",
    "Windows splits commands": as_module("IPython.utils._process_win32", LOAD),
    "Windows loads OpenMP": as_module("sklearn._distributor_init", LOAD),
    "Windows lists for the debugger": as_module("pydevd_file_utils", "import os; os.listdir('..')"),
    "Windows makes a loop": "import asyncio; asyncio.new_event_loop().close()",
}


@pytest.fixture
def on_windows(tmp_path):
    (tmp_path / "windows").mkdir()
    (tmp_path / "windows" / "sitecustomize.py").write_text(WINDOWS)
    return str(tmp_path / "windows")


@pytest.fixture
def watch(tmp_path, monkeypatch, on_windows):
    """Run code in a watched Python, and return a function that says why it would run again."""
    monkeypatch.syspath_prepend(FRESHNESS.parent)
    monkeypatch.syspath_prepend(FRESHNESS)
    freshness = import_module("page_freshness")
    record = freshness.Record(tmp_path / "log")
    record.log.mkdir()
    (tmp_path / "book").mkdir()
    variables = {
        "PYTHONPATH": os.pathsep.join([str(FRESHNESS), on_windows]),
        freshness.LOG_VARIABLE: str(record.log),
    }

    def run(*programs):
        for code in programs:
            command = [sys.executable, "-c", code]
            subprocess.run(command, cwd=tmp_path / "book", env=os.environ | variables, check=True)
        record.read_log()
        assert record.inputs
        return lambda: record.unseen or [path for _, path in record.changed(freshness.fingerprint)]

    return run


@pytest.mark.parametrize("habit", HABITS)
def test_a_platforms_habits_do_not_run_a_page_again(watch, tmp_path, habit):
    reasons = watch(HABITS[habit])
    (tmp_path / "notes.txt").touch()
    assert reasons() == []


@pytest.mark.parametrize("test", ["exists", "isfile"])
def test_windows_notices_a_file_that_appears(watch, tmp_path, test):
    reasons = watch(f"from os.path import {test}; {test}('mine.csv')")
    assert reasons() == []
    (tmp_path / "book" / "mine.csv").touch()
    assert reasons() == [str(tmp_path / "book" / "mine.csv")]


def test_each_process_has_its_own_log_and_they_are_read_in_order(watch, tmp_path):
    (tmp_path / "book" / "input").write_text("old")
    steps = [f"open('{n}').read(); open('{n + 1}', 'w').write('old')" for n in range(5)]
    reasons = watch("open('0', 'w').write(open('input').read())", *steps)
    assert len(list((tmp_path / "log").iterdir())) == 6
    for path in (tmp_path / "book").iterdir():
        path.write_text("new")
    assert reasons() == [str(tmp_path / "book" / "input")]


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import os; max(os.listdir(), key=os.path.getmtime)", "uses getmtime"),
        ("import os; max(os.scandir(), key=lambda entry: entry.stat().st_mtime)", "uses st_mtime"),
        ("import scipy.io; scipy.io.mmread('mine.mtx')", "loads the compiled code of scipy.io"),
        (LOAD, "loads libm"),
    ],
    ids=["newest", "newest entry", "scipy.io", "library"],
)
def test_what_content_cannot_vouch_for_always_runs(watch, tmp_path, code, reason):
    matrix = "%%MatrixMarket matrix array real general\n1 1\n7\n"
    (tmp_path / "book" / "mine.mtx").write_text(matrix)
    assert str(watch(code)()).startswith(reason)


@pytest.mark.release
def test_the_books_own_code_does_not_make_a_page_always_run(watch):
    modules = [f"paper.{path.stem}" for path in (ROOT / "book" / "paper").glob("*.py")]
    modules += ["recal.comparing", "recal.validation.notebook"]
    assert watch("import " + ", ".join(modules))() == []


@pytest.mark.release
def test_a_kernel_with_every_habit_runs_again_only_for_a_change(tmp_path, on_windows):
    book = SmallBook(tmp_path / "clone", "result")
    book.environment.update(PYTHONPATH=on_windows, PYTHONIOENCODING="cp1252")
    book.write("book/index.md", "# Front")
    code = [*HABITS.values(), "import os", "found = os.path.exists('../mine.csv')"]
    book.page("result", "It is {eval}`found`.", "\n".join(code))
    assert book.build() == {"result"}
    book.write("notes.txt", "")
    assert book.build() == set()
    book.write("mine.csv", "")
    assert book.build() == {"result"}
    assert "It is True." in book.text("result")
