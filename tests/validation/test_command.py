import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose
from samples import EXAMPLE

import recal

RECAL = [sys.executable, "-m", "recal"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses its signals, limits or devices")


def test_grid_prints_table_2_and_writes_every_row(command, tmp_path):
    status, out, _ = command("grid", "--repeats", 3, "--output", tmp_path / "all.csv")
    rows, expected = pd.read_csv(tmp_path / "all.csv"), recal.run_grid(repeats=3)
    assert status == 0
    pd.testing.assert_frame_equal(rows, expected)
    change = expected.query("n_cal == 25 and map == 'isotonic'")["delta_ece"].mean()
    assert f"25 Isotonic {change:+.4f}" in " ".join(out.split())


def test_advise_fits_one_screen_with_what_was_read_and_then_the_verdict(command, monkeypatch):
    # The screen ends with a command to copy, which holds the path as typed and is never wrapped.
    monkeypatch.chdir(EXAMPLE.parent)
    lines = command("advise", EXAMPLE.name)[1].splitlines()
    assert lines[0].startswith("Read long_beach.csv")
    assert lines[3].startswith("UPDATE.")
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80


def test_advise_save_and_apply(command, tmp_path):
    rows, saved, out = pd.read_csv(EXAMPLE), tmp_path / "map.json", tmp_path / "out.csv"
    advice = recal.advise(rows["outcome"], rows["risk"])
    printed = json.loads(command("advise", EXAMPLE, "--json", "--save", saved)[1])
    assert (printed["n"], printed["events"]) == (200, 149)
    assert (printed["verdict"], printed["expected_gain"]) == (advice.verdict, advice.expected_gain)
    assert printed["brier"] == pytest.approx(recal.brier(rows["outcome"], rows["risk"]))
    assert command("apply", saved, EXAMPLE, "--output", out)[0] == 0
    assert_allclose(pd.read_csv(out)["recalibrated"], advice.map.predict(rows["risk"]))


def test_plan_prints_json_and_draws(command, tmp_path):
    options = ["--prevalence", 0.5, "--auc", 0.8, "--slope", 0.5, "--plot", tmp_path / "plan.svg"]
    sizes = json.loads(command("plan", *options, "--json")[1])["break_even"]
    assert sizes["platt"] < sizes["isotonic"]
    # A symmetric fault in the slope leaves nothing for an intercept to mend.
    assert sizes["intercept"] is None
    assert "<svg" in (tmp_path / "plan.svg").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required"),
        ("grid --learner oak", "unknown learner"),
        ("grid --repeats many", "invalid int"),
        ("grid --repeats 1000000000", "over the limit"),
        ("advise absent.csv", "cannot read"),
        ("advise ~absent.csv", "cannot read"),
        pytest.param(f"advise {'x' * 300}.csv", "too long", id="a long input"),
        pytest.param(f"advise in.csv --save {'x' * 300}.json", "too long", id="a long output"),
        ("advise .", "is a folder"),
        ("advise in.csv --report in.csv", "also an input"),
        ("advise in.csv --report a --save a", "another output"),
        ("advise in.csv --save no/map.json", "folder does not exist"),
        ("advise in.csv --report r.PDF --save m.json --figures f", "web page"),
        ("advise absent.csv --figures f", "cannot read"),
        ("advise in.csv --figures in.csv", "cannot make the folder"),
        ("advise in.csv --figures -", "name of a folder"),
        ("export in.csv --to sql", "not a saved map"),
        ("export in.csv", "--to"),
        ("apply in.csv in.csv --output out.csv", "not a saved map"),
        ("plan --prevalence 0.2 --auc 75", "auc must be"),
        ("plan --prevalence 0.2 --auc 0.7 --plot a.doc", ".svg"),
    ],
)
def test_bad_input_is_one_line_and_status_2(command, tmp_path, monkeypatch, line, cause):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLE, "in.csv")
    status, out, err = command(*line.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_help_loads_no_heavy_library():
    run = [sys.executable, "-X", "importtime", "-m", "recal", "--help"]
    done = subprocess.run(run, capture_output=True, text=True, check=True)
    assert "recal.validation.command" in done.stderr
    heavy = ("matplotlib", "sklearn", "openpyxl", "lxml", "bs4")
    assert not [name for name in heavy if f" {name}" in done.stderr]


def test_a_read_only_output_is_refused_before_any_work(command, tmp_path, monkeypatch):
    monkeypatch.delattr("recal.study.grid.run_grid")
    (kept := tmp_path / "kept.csv").write_text("old")
    kept.chmod(0o444)
    assert command("grid", "--output", kept)[2] == f"recal: cannot write {kept}: it is read-only\n"
    with pytest.raises(recal.InputError, match="read-only"):
        recal.save_map(recal.Platt().fit([0.2, 0.7], [0, 1]), kept)
    assert kept.read_text() == "old"


@on_linux
def test_a_folder_that_takes_no_file_is_refused_before_any_work(command, monkeypatch):
    monkeypatch.delattr("recal.study.grid.run_grid")
    assert "cannot write /proc/all.csv" in command("grid", "--output", "/proc/all.csv")[2]


@on_linux
@pytest.mark.parametrize("flags", [[], ["--save", "/dev/full"]])
def test_a_full_disk_is_one_line(flags):
    with open("/dev/full", "w") as full:
        run = [*RECAL, "advise", EXAMPLE, *flags]
        done = subprocess.run(run, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left" in done.stderr


@on_linux
@pytest.mark.parametrize(
    ("source", "status", "said"), [(EXAMPLE, 0, ""), ("/dev/zero", 2, "memory")]
)
def test_standard_input_under_a_cap_on_memory(source, status, said):
    script = (
        "import psutil, recal.validation.command\n"
        "own = psutil.Process()\n"
        "own.rlimit(psutil.RLIMIT_AS, [own.memory_info().vms + 2**29] * 2)\n"
        "raise SystemExit(recal.validation.command.main(['advise', '-']))"
    )
    with open(source) as rows:
        run = [sys.executable, "-c", script]
        done = subprocess.run(run, stdin=rows, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (status, bool(said))
    assert said in done.stderr


@pytest.fixture
def busy_grid():
    """A long run on two workers, once both have started."""
    line = [*RECAL, "grid", "--repeats", "20000", "--jobs", "2"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as run:
        workers = []
        while len(workers) < 2 and run.poll() is None:
            time.sleep(0.1)
            children = psutil.Process(run.pid).children()
            # A worker has started once it has a second thread, to watch its parent. A signal
            # that lands while loky is still spawning it brings a traceback from loky.
            started = [one for one in children if one.num_threads() > 1]
            workers = [one for one in started if "--process-name" in one.cmdline()]
        yield run, workers
        run.kill()


@on_linux
def test_a_killed_worker_is_one_line(busy_grid):
    run, workers = busy_grid
    workers[0].kill()
    said = run.communicate(timeout=120)[1]
    assert (run.returncode, said.count("\n")) == (2, 1), said
    assert "a worker was killed" in said


@on_linux
@pytest.mark.parametrize(("stop", "status"), [("terminate", 143), ("kill", -9)])
def test_no_worker_outlives_the_command(busy_grid, stop, status):
    run, _ = busy_grid
    getattr(run, stop)()
    # Each worker holds the pipe open for as long as it lives.
    said = run.communicate(timeout=60)[1]
    assert run.returncode == status
    assert stop == "kill" or said == ""


@on_linux
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", "143"), ("SIGHUP", "129")])
def test_a_signal_leaves_no_draft(command, tmp_path, monkeypatch, request, name, status):
    number = getattr(signal, name)
    # The tests themselves may be running under nohup.
    request.addfinalizer(partial(signal.signal, number, signal.signal(number, signal.SIG_DFL)))

    def terminated(*_):
        assert signal.getsignal(number) != signal.SIG_DFL
        os.kill(os.getpid(), number)

    monkeypatch.setattr("recal.files.writing.copying._extend_lines", terminated)
    saved = EXAMPLE.parents[2] / "tests" / "fixtures" / "maps-v1" / "platt.json"
    with pytest.raises(SystemExit, match=status):
        command("apply", saved, EXAMPLE, "--output", tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("platform", "quote"), [("win32", '"'), ("linux", "'")])
def test_suggested_commands_are_quoted_for_the_shell(
    command, tmp_path, monkeypatch, platform, quote
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("recal.files.phrases.sys", SimpleNamespace(platform=platform))
    rows = "risk,y,n of patients\n0.1,1,300\n0.1,0,700\n0.2,1,500\n0.2,0,500\n"
    (tmp_path / "R&D.csv").write_text(rows)
    screen = command("advise", "R&D.csv", "--count", "n of patients")[1]
    assert "recal advise 'R&D.csv' --count 'n of patients' --save".replace("'", quote) in screen
    stop = command("advise", "R&D.csv")[2]
    assert stop.endswith("recal advise 'R&D.csv' --count 'n of patients'\n".replace("'", quote))
    saved = command("advise", "R&D.csv", "--count", "n of patients", "--save", "my map.json")[1]
    assert f"recal apply {quote}my map.json{quote} NEW.csv" in saved


def test_patients_without_events_are_not_taken_for_biased_copies(command, tmp_path):
    (rows := tmp_path / "rows.csv").write_text("risk,outcome,patient\n0.1,0,a\n0.2,0,b\n")
    assert command("advise", rows, "--patient", "patient")[0] == 0
