"""Work that pages share, or hand to workers, gives what doing it directly would."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module, invalidate_caches

import pytest
from filelock import FileLock
from samples import ROOT

from paper import shared, workers
from paper.protocol import noise_floors
from paper.sources import sources
from paper.workers import in_parallel
from recal.study.rule import noise_floor


@pytest.mark.release
def test_the_shared_floor_is_the_rules():
    floors = noise_floors()
    assert floors["isotonic"][25] == pytest.approx(noise_floor(25))
    assert 0 < floors["platt"][25] < floors["isotonic"][25]


@pytest.fixture
def where_tasks_run(monkeypatch):
    """With this many cores idle at each look, whether each of four tasks ran in this process."""
    monkeypatch.setattr(workers, "SECONDS_ALONE", 0)
    monkeypatch.setattr(workers, "worker_count", lambda: 2)

    def run(*idle):
        monkeypatch.setattr(workers, "_idle_cores", iter([0, *idle]).__next__)
        found = in_parallel(lambda n: (n, os.getpid()), [(n,) for n in range(4)])
        assert [n for n, _ in found] == [0, 1, 2, 3]
        return [process == os.getpid() for _, process in found]

    return run


def test_workers_take_over_only_when_a_core_is_idle(where_tasks_run):
    assert where_tasks_run(0, 0, 0) == [True] * 4
    assert where_tasks_run(0, 0, 1) == [True, True, False, False]


def test_workers_keep_the_order_and_have_one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.setattr(workers, "SECONDS_ALONE", 0)
    monkeypatch.setattr(workers, "worker_count", lambda: 2)
    monkeypatch.setattr(workers, "_idle_cores", lambda: 1)
    found = in_parallel(lambda n: (n, os.environ["OMP_NUM_THREADS"]), [(n,) for n in range(9)])
    assert found == [(n, "1") for n in range(9)]


def test_one_page_has_workers_at_a_time(where_tasks_run):
    with FileLock(shared.FOLDER / "workers.lock"):
        assert where_tasks_run(1, 1, 1) == [True] * 4


def test_pages_that_ask_together_compute_a_shared_result_once():
    calls = []

    @shared.shared
    def slow():
        calls.append(time.sleep(0.2))
        return len(calls)

    with ThreadPoolExecutor(3) as pages:
        assert list(pages.map(lambda _: slow(), range(3))) == [1, 1, 1]
    assert len(calls) == 1


def restart(monkeypatch):
    invalidate_caches()
    monkeypatch.setattr(shared, "STARTED", time.time() + 1)


def test_a_shared_result_is_kept_until_anything_that_it_rests_on_changes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    code = {
        "a_setting": "SCALE = 1",
        "a_learner": "def learner(): return 10",
        "unrelated": "WORDS = 'old'",
        "an_analysis": "import a_setting\nfrom paper.shared import shared\nCALLS = []\n@shared\n"
        "def run(learner, n): CALLS.append(n); return a_setting.SCALE * learner() + n",
    }

    def after(**edits):
        """The results in a new process, and how many were computed."""
        code.update(edits)
        for name, text in code.items():
            (tmp_path / f"{name}.py").write_text(text)
            monkeypatch.delitem(sys.modules, name, raising=False)
        restart(monkeypatch)
        _, learner, _, analysis = map(import_module, code)
        return [analysis.run(learner.learner, n) for n in (1, 1, 2)], len(analysis.CALLS)

    assert after() == ([11, 11, 12], 2)
    assert after(unrelated="WORDS = 'new'") == ([11, 11, 12], 0)
    assert after(a_setting="SCALE = 2") == ([21, 21, 22], 2)
    assert after(a_learner="def learner(): return 20") == ([41, 41, 42], 2)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    (tmp_path / "site-packages" / "a_library-2.0.dist-info").mkdir(parents=True)
    assert after() == ([41, 41, 42], 2)


@shared.shared
def fitted(learner):
    return learner()


def in_a_cell(code):
    namespace = {"__name__": "__main__"}
    exec(code, namespace)
    return namespace["learner"]


@pytest.fixture
def reimport(tmp_path, monkeypatch):
    """Edit a helper of the reader's package, which is outside the book, and start afresh."""
    package = tmp_path / "elsewhere" / "mine"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(
        "def fit():\n    from .helper import VALUE\n    return VALUE\n"
        "class Model:\n    def __call__(self): return fit()"
    )
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("mine", "mine.helper"):
            sys.modules.pop(name, None)

    def with_value(value):
        (package / "helper.py").write_text(f"VALUE = {value}")
        forget()
        restart(monkeypatch)

    yield with_value
    forget()


@pytest.mark.parametrize(
    "cell",
    [
        "from mine import fit as learner",
        "from mine import Model\nlearner = Model()",
        "import mine\ndef learner(): return mine.fit()",
        "def learner():\n    import mine\n    return mine.fit()",
        # As after an editable install, whose folder need not be on the path.
        "import sys\nfrom mine import fit as learner\ndel sys.path[0]",
    ],
    ids=["function", "object", "wrapped", "imported late", "off the path"],
)
def test_editing_a_readers_own_module_refreshes_a_shared_result(reimport, cell):
    path = list(sys.path)
    for value in (1, 2, 1):
        sys.path[:] = path
        reimport(value)
        assert fitted(in_a_cell(cell)) == value
    assert len(list(shared.FOLDER.glob("*.pickle"))) == 2


def test_a_live_notebook_does_not_file_an_old_learners_result_under_its_edit(
    reimport, tmp_path, monkeypatch
):
    reimport(1)
    learner = import_module("mine").fit
    assert fitted(learner) == 1
    monkeypatch.setattr(shared, "STARTED", time.time() - 1)
    (tmp_path / "elsewhere/mine/helper.py").write_text("VALUE = 2")
    assert fitted(learner) == 1  # Python still has the old module
    reimport(2)
    assert fitted(import_module("mine").fit) == 2


def test_shared_results_rest_on_the_core_and_not_on_the_advice():
    pages = (ROOT / "book" / "paper").glob("*.py")
    sharing = [f"paper.{path.stem}" for path in pages if "@shared" in path.read_text("utf-8")]
    names = {f"{path.parent.name}/{path.name}" for path in sources(sharing)}
    assert {"numerics/shape.py", "study/splits.py", "paper/contest.py"} < names
    assert [name for name in names if name.startswith(("validation/", "files/"))] == []
    assert "numerics/anchored.py" in {f"{p.parent.name}/{p.name}" for p in sources(["paper.drift"])}
