"""A successful build shows nothing stale, and runs no more than it must."""

import json
import os
import re
import signal
import sysconfig
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell
from small_book import SmallBook

GLUE = """from myst_nb import glue
value = open('../data/value').read()
glue('value', value, display=False)"""
GATE = """import os, time
value = open('../data/value').read()
if value == 'hang':
    open('../hanging', 'w').close()
    while os.path.exists('../hanging'):
        time.sleep(0.1)"""


def one_result(root):
    book = SmallBook(root, "result")
    book.write("data/value", "first")
    book.write("book/index.md", "# Front\n\nIt is {glue:text}`result.ipynb::value:`.")
    book.page("result", "It is {eval}`value`.", GLUE)
    return book


@pytest.fixture
def book(tmp_path):
    return one_result(tmp_path)


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    """Built once. Each test ends with a good build of the same files."""
    book = one_result(tmp_path_factory.mktemp("gated"))
    book.list_chapters("result", "slow", "unrelated")
    # This fails as Sphinx reads it, by which time the page before it has been overwritten.
    book.page("slow", "{eval}`1 / (value != 'fail')`", GATE)
    book.page("unrelated", "")
    assert book.build() == {"result", "slow", "unrelated"}
    return book


def page_times(book):
    return json.loads((book.root / "_build" / "page_times.json").read_bytes())


def assert_shows(book, value):
    assert f"It is {value}." in book.text("index")
    assert f"It is {value}." in book.text("result")
    assert any(f"It is {value}." in cell.source for cell in book.download("result").cells)


@pytest.mark.release
def test_only_what_an_edit_affects_runs_again(book):
    book.list_chapters("result", "other")
    book.page("other", "")
    assert book.build() == {"result", "other"}
    assert "old output" not in book.text("result")

    book.page("Untitled", "", "1 / 0")
    book.write("data/mine.csv", "x,y")
    assert book.build() == set()

    # The one-page build takes the change first, which must not hide it from the site.
    book.write("data/value", "second")
    assert book.build("--builder", "singlehtml") == {"result"}
    assert book.text("index", "singlehtml").count("It is second.") == 2
    book.list_chapters("result")
    assert book.build() == set()
    assert_shows(book, "second")
    assert list(book.site.rglob("other.*")) == []
    assert set(page_times(book)) == {"result"}

    book.page("result", "No longer glued.")
    failed = book.attempt()
    assert failed.status != 0
    assert "'value' not found" in failed.log


# The page waits twice for the console to speak: in a silent stretch, and under recal's bar.
WAITING = """import time
from pathlib import Path
from tqdm import tqdm
from recal.study.parallel import run_tasks

def wait_for(name):
    deadline = time.monotonic() + 60
    while not Path('..', name).exists():
        assert time.monotonic() < deadline, 'the console kept silent'
        time.sleep(0.05)

wait_for('heard_the_page')
# recal's bar holds back for two seconds.
run_tasks(lambda step: step(), [(lambda: time.sleep(2.1),), (lambda: wait_for('heard_the_bar'),)])
print('Before')
for _ in tqdm(range(2)):
    for _ in tqdm(range(2), leave=False):
        pass
print('After')"""


@pytest.mark.release
def test_the_console_shows_progress_and_the_pages_show_none(book):
    book.list_chapters("result", "other")
    book.page("other", "", WAITING)
    extension = book.root / "book/_ext/build_progress.py"
    extension.write_text(extension.read_text().replace("SILENCE = 15.0", "SILENCE = 0.5"))
    signs = {"heard_the_page": r"Running other [\d:]+", "heard_the_bar": r"Running other \S+ 1/2"}
    log = ""
    with tempfile.TemporaryDirectory() as scratch:  # pytest's own may be too long for a socket
        book.environment["TMPDIR"] = scratch
        with book.start() as process:
            for line in process.stdout:
                log += line
                for name in (name for name, sign in signs.items() if re.match(sign, line)):
                    book.write(name, "")
        assert os.listdir(scratch) == []
    assert process.returncode == 0, log
    assert re.findall(r"Ran \w+ in \d+ s (.*)", log)[:2] == ["(1 of 2)", "(2 of 2)"]
    assert re.findall("TCP|execution client|█", log) == []
    (cell,) = (cell for cell in book.download("other").cells if cell.cell_type == "code")
    assert "".join(output.text for output in cell.outputs) == "Before\nAfter\n"
    assert "it/s" not in book.text("other")
    assert set(page_times(book)) == {"other", "result"}
    assert page_times(book)["other"] >= 2.1


@pytest.mark.release
def test_a_failed_build_leaves_no_trace_after_a_revert(gated):
    gated.write("data/value", "fail")
    failed = gated.attempt()
    assert failed.status != 0
    assert "result" in failed.ran
    gated.write("data/value", "first")
    assert gated.build() == {"result", "slow"}
    assert_shows(gated, "first")


@pytest.mark.release
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill"])
def test_an_interrupted_build_leaves_no_trace_after_a_revert(gated, stop):
    gated.write("data/value", "hang")
    hanging = gated.root / "hanging"
    with gated.start() as process:
        while not hanging.exists():
            assert process.poll() is None
            time.sleep(0.1)
        process.send_signal(stop)
        hanging.unlink()
        process.communicate(timeout=60)
    assert process.returncode != 0
    gated.write("data/value", "first")
    assert gated.build() == {"result", "slow"}
    assert_shows(gated, "first")


@pytest.mark.release
@pytest.mark.parametrize(
    ("prose", "code", "cause"),
    [
        ("", "1 / 0", "ZeroDivisionError"),
        ("{numref}`absent`", GLUE, "absent"),
        ("{eval}`absent`", GLUE, "absent"),
        ("{cite:p}`absent`", GLUE, "absent"),
    ],
    ids=["cell", "numref", "eval", "cite"],
)
def test_a_fault_fails_the_build(book, prose, code, cause):
    book.page("result", prose, code)
    failed = book.attempt()
    assert failed.status != 0
    assert cause in failed.log


MEET = """import os, time
from pathlib import Path
Path('../{0}').write_text(str(os.getpid()))
deadline = time.monotonic() + 60
while not Path('../{1}').exists():
    assert time.monotonic() < deadline, 'this page ran alone'
    time.sleep(0.05)
"""


@pytest.mark.release
def test_pages_run_side_by_side_and_a_failure_stops_the_others(tmp_path):
    book = SmallBook(tmp_path, "endless", "failing")
    book.write("book/index.md", "# Front")
    book.page("endless", "", MEET.format("endless", "failing") + "time.sleep(600)")
    book.page("failing", "", MEET.format("failing", "endless") + "1 / 0")
    with book.start() as process:
        log = process.communicate(timeout=120)[0]
    assert process.returncode != 0
    assert "failing failed:" in log
    assert log.splitlines()[-1].endswith("division by zero")
    assert not psutil.pid_exists(int((tmp_path / "endless").read_text()))


@pytest.mark.release
def test_an_expression_has_the_value_of_its_own_place_on_the_page(book):
    cells = [
        new_code_cell(f"{GLUE}\nn = 1"),
        new_markdown_cell("# Result\n\nFirst {eval}`n`, and\n\n- {eval}`n +\n  10` wrapped."),
        new_code_cell("n = 2"),
        new_markdown_cell("Then {eval}``n``.\n\n```{eval} n*1000\n```"),
    ]
    book.notebook("result", cells)
    book.build()
    assert re.search(r"First 1, and\s+11 wrapped.*Then 2\.\s+2000", book.text("result"), re.DOTALL)


@pytest.mark.release
def test_a_mistake_in_a_file_ends_the_log(book):
    book.write("book/mine.csv", "age,died\n61,1\nold,0\n")
    book.page("result", "", "import recal\nrecal.load_cohort('mine.csv')")
    failed = book.attempt()
    assert failed.status != 0
    assert failed.log.splitlines()[-1].startswith("mine.csv, column 'age', line 3: 'old'")
    assert "Traceback" not in failed.log


@pytest.mark.release
def test_a_warning_shows_without_the_kernels_path(book):
    book.page("result", "", f"{GLUE}\nimport warnings\nwarnings.warn('Take' + ' care')")
    book.build()
    assert "UserWarning: Take care" in book.text("result")
    assert ".py:" not in book.text("result") + str(book.download("result"))


# Each page's value is "old" at first, and "new" once its own input has changed.
READERS = {
    "outside": "value = Path('../../elsewhere/mine.csv').read_text()",
    "module": "from my_learner import value",
    "worker": "from recal.study.parallel import run_tasks\n"
    "value, _ = run_tasks(lambda: Path('../data/worker').read_text(), [(), ()], jobs=2)",
    "deleted": "try:\n    value = open('../data/deleted').read()\n"
    "except OSError:\n    value = 'new'",
    "appeared": "value = 'new' if Path('../data/appeared').exists() else 'old'",
    "globbed": "value = min(path.stem for path in Path('../data/folder').glob('*.csv'))",
    "upgraded": "from some_package import value",
    "installed": "try:\n    from optional import value\nexcept ImportError:\n    value = 'old'",
    "a_consumer": "made = Path('made.txt')\nvalue = made.read_text() if made.exists() else 'none'",
    "z_producer": "value = Path('../data/source').read_text()\nPath('made.txt').write_text(value)",
}
BYSTANDER = """import tempfile
from pathlib import Path
import matplotlib.pyplot as plt
from sklearn.ensemble import HistGradientBoostingClassifier
import recal, recal.validation.command
from recal.display.page import use_book_style

use_book_style()
recal.run_grid(HistGradientBoostingClassifier(max_iter=2), ['pima'], [25], repeats=2, jobs=2)
plt.plot([0, 1])
plt.show()
with tempfile.TemporaryDirectory() as scratch:
    for folder in (Path(scratch), Path('outputs')):
        folder.mkdir(exist_ok=True)
        if not (folder / 'report').exists():
            (folder / 'report').write_text(scratch)
        print((folder / 'report').read_text(), *folder.iterdir())"""


def replace(path, shift=0):
    """Turn "old" into "new", keeping the size and moving the time by `shift` seconds."""
    then = path.stat().st_mtime_ns + shift * 10**9
    path.write_text(path.read_text().replace("old", "new"))
    os.utime(path, ns=(then, then))


@pytest.mark.release
def test_a_page_follows_everything_that_it_read(tmp_path):
    book = SmallBook(tmp_path / "clone", *READERS, "edited", "bystander")
    home = tmp_path / "home"  # empty, so that this is also the first use of each library
    packages = Path(sysconfig.get_path("purelib", "posix_user", {"userbase": home}))
    path = os.pathsep.join(filter(None, [str(packages), os.environ.get("PYTHONPATH")]))
    book.environment.update(HOME=str(home), PYTHONUSERBASE=str(home), PYTHONPATH=path)
    book.environment.pop("PYTHONDONTWRITEBYTECODE", None)
    book.write("book/index.md", "# Front")
    for name, code in READERS.items():
        book.page(name, "It is {eval}`value`.", f"from pathlib import Path\n{code}")
    book.page("edited", "It is {eval}`value`.", "value = 'old'")
    book.page("bystander", "", BYSTANDER)
    data = ["../elsewhere/mine.csv", "data/worker", "data/source"]
    for name in (*data, "data/deleted", "data/folder/old.csv"):
        book.write(name, "old")
    for name in ("book/my_learner.py", packages / "some_package.py"):
        book.write(name, "value = 'old'")
    pages = {*READERS, "edited"}

    def showing(value):
        return {page for page in pages if f"It is {value}." in book.text(page)}

    assert book.build() == {*pages, "bystander"}
    assert showing("old") == pages

    book.page("Untitled", "")
    for name in ("data/mine.csv", "book/mine.py", packages / "unrelated.py"):
        book.write(name, "")
    assert book.build() == set()

    for name in (*data, "book/edited.ipynb", packages / "some_package.py"):
        replace(book.root / name, shift=-3600)
    replace(book.root / "book/my_learner.py")
    (book.root / "data/deleted").unlink()
    for name in ("data/appeared", "data/folder/new.csv", packages / "optional.py"):
        book.write(name, "value = 'new'")
    assert book.build() == pages
    assert showing("new") == pages

    (book.root / "book/outputs/report").unlink()
    assert book.build() == {"bystander"}


UNKNOWABLE = {
    "program": "import subprocess\nsubprocess.run(['true'])",
    "shell": "!true",
    "database": "import sqlite3\nsqlite3.connect('mine.db').close()",
    "network": "import socket\nwith socket.create_server(('127.0.0.1', 0)) as server:\n"
    "    socket.create_connection(server.getsockname()).close()",
    "extension": "import greenlet",
    "library": "import ctypes.util\nctypes.CDLL(ctypes.util.find_library('m'))",
    "parser": "from lxml import etree",
    "counter": "from pathlib import Path\ncount = Path('count')\n"
    "count.write_text(count.read_text() + '1')",
}


@pytest.mark.release
def test_a_page_whose_inputs_cannot_be_known_always_runs(tmp_path):
    book = SmallBook(tmp_path, *UNKNOWABLE)
    book.write("book/count", "")
    book.page("index", "", "pass")
    for name, code in UNKNOWABLE.items():
        book.page(name, "", code)
    book.build()
    assert book.build() == set(UNKNOWABLE)
