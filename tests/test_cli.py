import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import EXAMPLE

import recal


def test_grid_prints_table_2_and_writes_every_row(command, tmp_path):
    status, out, _ = command("grid", "--repeats", 3, "--output", tmp_path / "all.csv")
    rows, expected = pd.read_csv(tmp_path / "all.csv"), recal.run_grid(repeats=3)
    assert status == 0
    pd.testing.assert_frame_equal(rows, expected)
    change = expected.query("n_cal == 25 and map == 'isotonic'")["delta_ece"].mean()
    assert f"25 Isotonic {change:+.4f}" in " ".join(out.split())


def test_advise_fits_one_screen_with_what_was_read_and_then_the_verdict(command):
    lines = command("advise", EXAMPLE)[1].splitlines()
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
        ("advise absent.csv", "cannot read"),
        ("advise .", "cannot read"),
        ("advise in.csv --report in.csv", "also an input"),
        ("advise in.csv --report a --save a", "another output"),
        ("advise in.csv --save no/map.json", "folder does not exist"),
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
    assert "recal.cli" in done.stderr
    assert not [name for name in ("matplotlib", "sklearn", "openpyxl") if f" {name}" in done.stderr]
