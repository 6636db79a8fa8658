"""Every design at once, differing by site, from the file to the screen, report and new risks."""

import json
import re
import sqlite3
from contextlib import closing
from functools import partial

import lxml.html
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from uneven_sites import HORIZON, Site, study

import recal
from recal.validation.report.reason import reason
from recal.validation.report.sharing import is_too_small, shareable

FLAGS = {"time": "time", "sample_weight": "weight", "counts": "count"}
FLAGS |= {"patients": "patient", "groups": "by", "dates": "date"}

sites = st.builds(
    Site,
    patients=st.sampled_from([150, 1, 4, 30, 500]),
    level=st.sampled_from([-1.3, -5, 2]),
    shift=st.sampled_from([0, -1.5, 1]),
    weight=st.sampled_from([1, 0.01, 300]),
    weight_spread=st.sampled_from([0, 1.5]),
    controls_kept=st.sampled_from([1, 0.3]),
    visits=st.sampled_from([1, 4]),
    followed_up_to=st.sampled_from([np.inf, 5.2, 9, 3]),
    loss_by_risk=st.sampled_from([0, 0.5]),
    competing=st.sampled_from([0, 0.3]),
    levels=st.sampled_from([0, 1, 0.3]),
)


@st.composite
def studies(draw, most_sites=4):
    """A frame of the arguments for `advise`, with any of its designs left out."""
    generator = np.random.default_rng(draw(st.integers(0, 2**32)))
    columns = study(generator, draw(st.lists(sites, min_size=1, max_size=most_sites)))
    frame = pd.DataFrame(columns).drop(columns="horizon")
    assume((frame["time"] >= HORIZON).any())
    if draw(st.booleans()):
        frame["p"] = frame["p"].round(2)
    if draw(st.booleans()):  # rows of one patient that differ, and may lie in several sites
        frame["patients"] = generator.integers(1 + len(frame) // 3, size=len(frame)).astype(str)
    if draw(st.booleans()):
        frame["time"] = np.ceil(frame["time"])
    # Sites start one after another or together, on one date, two, or many.
    days, lag = draw(st.sampled_from([(900, 0), (900, 400), (1, 0), (2, 0), (1, 30)]))
    day = generator.integers(days, size=len(frame)) + lag * frame["groups"].astype(int).to_numpy()
    frame["dates"] = (np.datetime64("2019-01-30") + day).astype(str)
    if draw(st.booleans()):  # the later risks are far too high
        frame["p"] = np.where(day > np.median(day), frame["p"] ** 0.25, frame["p"])
    frame["trait"] = generator.choice(["a", "b", "rare"], len(frame), p=[0.6, 0.39, 0.01])
    unused = draw(st.sets(st.sampled_from(sorted(FLAGS)), max_size=3))
    unused |= {"dates"} if draw(st.booleans()) else set()
    if "time" in unused:
        frame["y"] = 1 * (frame["y"] == 1)
    return frame.drop(columns=sorted(unused))


kinds = st.sampled_from(["anchored", "platt", "anchored", "intercept"])
thresholds = st.lists(st.sampled_from([0.01, 0.1, 0.3, 0.9]), max_size=2)


# These studies are extreme on purpose, and what is tested is the advice behind any doubt.
DOUBTS = ["scale", "outcomes", "horizon", "loss", "follow-up"]


def examples(count):
    # Shrinking an example would take minutes, and a study is as easy to read as it came.
    return settings(max_examples=count, phases=[Phase.generate])


def advised(frame, cuts=(), kind="anchored"):
    columns = {name: frame[name].to_numpy() for name in frame}
    columns["subgroups"] = {"trait": columns.pop("trait")}
    horizon = HORIZON if "time" in frame else None
    return recal.advise(**columns, horizon=horizon, thresholds=cuts, map=kind, ignore=DOUBTS)


def leaves(value, path=""):
    if not isinstance(value, dict | tuple):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in leaves(item, f"{path}/{key}").items()}


def figures(advice, *left_out):
    shown = {
        k: v
        for k, v in advice.to_dict().items()
        if k not in ("reason", "warnings", "dismissed", *left_out)
    }
    return {path: v for path, v in leaves(shown).items() if "/groups_from/" not in path}


def alike(expected):
    near = partial(pytest.approx, rel=1e-4, abs=1e-7)
    return {name: near(v) if isinstance(v, float) else v for name, v in expected.items()}


@pytest.mark.release
@examples(20)
@given(studies(), thresholds, kinds, st.booleans())
def test_any_study_runs_from_file_to_new_risks(command, tmp_path, frame, cuts, kind, drawn):
    rows, saved, report, out = (tmp_path / n for n in ("a.csv", "m.json", "r.html", "b.csv"))
    frame.to_csv(rows, index=False)
    flags = [word for name in FLAGS if name in frame for word in (f"--{FLAGS[name]}", name)]
    flags += ["--horizon", HORIZON] * ("time" in frame) + ["--competing", 2] * (
        2 in set(frame["y"])
    )
    flags += ["--prediction", "p", "--scale", "probability", *(f"--threshold={t}" for t in cuts)]
    flags += ["--subgroup", "trait", "--map", kind, *(f"--ignore={name}" for name in DOUBTS)]
    outputs = ["--save", saved, "--report", report] + ["--figures", tmp_path / "figures"] * drawn
    status, screen, error = command("advise", rows, *flags, *outputs)
    default = advised(frame, cuts)
    if {"platt": default.slope, "intercept": default.intercept_slope_fixed}.get(kind, 1) is None:
        assert (status, "needs both outcomes" in error) == (2, True)
        return
    if "unusable" in advised(frame, cuts, kind).map.about:
        assert (status, "is not saved" in error) == (2, True)
        return
    assert status == 0, error
    printed = json.loads(command("advise", rows, *flags, "--json")[1])
    advice = advised(frame, cuts, kind)
    assert (advice.verdict, advice.groups) == (default.verdict, default.groups)
    if drawn and not is_too_small(advice):
        measures = pd.read_csv(tmp_path / "figures" / "measures.csv", index_col="measure")
        assert measures.loc["Brier score", "value"] == pytest.approx(advice.brier)
    expected = json.loads(json.dumps(advice.to_dict()))
    assert {name: printed[name] for name in expected} == expected | {
        name: printed[name] for name in ("warnings", "dismissed")
    }
    page = lxml.html.fromstring(report.read_bytes()).body.text_content()
    for text, words in ((screen, advice.reason), (page, reason(shareable(advice)))):
        assert words in " ".join(text.split()) or (text is page and is_too_small(advice))
        assert not re.search(r"\b(nan|inf|None)\b|\de[-+]\d", text)

    applying = ["apply", saved, rows, "--output", out, "--scale", "probability"]
    assert command(*applying)[0] == (2 if "uncovered" in advice.map.about else 0)
    assert command(*applying, "--ignore", "uncovered")[0] == 0
    groups = {"groups": frame.get("groups")} if kind == "anchored" else {}
    new_risks = advice.map.predict(frame["p"], **groups)
    assert_allclose(pd.read_csv(out)["recalibrated"], new_risks, rtol=1e-9)
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("study", database)
        sql = command("export", saved, "--to", "sql", "--ignore", "uncovered")[1]
        query = f"SELECT {sql} FROM study"
        assert_allclose(np.ravel(database.execute(query).fetchall()), new_risks, atol=0.001)


@pytest.mark.release
@examples(25)
@given(studies(), thresholds)
def test_names_order_counts_and_the_weights_unit_change_nothing(frame, cuts):
    advice, other = advised(frame, cuts), frame
    if "counts" in frame:
        other = pd.concat([frame.assign(counts=1), frame.assign(counts=frame["counts"] - 1)])
    if "sample_weight" in frame:
        other = other.assign(sample_weight=other["sample_weight"] * 1024)
    other = other.sample(frac=1, random_state=0)
    backwards = str.maketrans("0123456789", "jihgfedcba")
    for name in {"groups", "patients"} & set(frame):
        other[name] = other[name].str.translate(backwards)
    again = advised(other, cuts)
    if "dates" in frame:
        later = advice.over_time.groups_from
        assert again.over_time.groups_from == {k.translate(backwards): later[k] for k in later}
    assert figures(again, "groups", "uncovered") == alike(figures(advice, "groups", "uncovered"))
    for name, group in advice.to_dict()["groups"].items():
        assert leaves(again.to_dict()["groups"][name.translate(backwards)]) == alike(leaves(group))
    assert len(again.warnings) == len(advice.warnings)


@pytest.mark.release
@examples(12)
@given(studies(), thresholds, kinds)
def test_any_study_can_choose_between_models(command, tmp_path, frame, cuts, kind):
    frame = frame.assign(rough=frame["p"].round(1) * 0.8 + 0.05, copy=frame["p"])
    names, rows, report = ["p", "rough", "copy"], tmp_path / "a.csv", tmp_path / "r.html"
    frame.to_csv(rows, index=False)
    flags = [word for name in FLAGS if name in frame for word in (f"--{FLAGS[name]}", name)]
    flags += ["--horizon", HORIZON] * ("time" in frame) + ["--competing", 2] * (
        2 in set(frame["y"])
    )
    flags += [f"--prediction={name}" for name in names] + [f"--threshold={t}" for t in cuts]
    flags += ["--scale", "probability", "--map", kind, *(f"--ignore={name}" for name in DOUBTS)]
    status, screen, error = command("advise", rows, *flags, "--report", report)
    if "needs both outcomes" in error:
        return
    assert status == 0, error

    design = {name: frame[name].to_numpy() for name in FLAGS if name in frame}
    design["horizon"] = HORIZON if "time" in frame else None
    choice = recal.choose(frame["y"], frame[names], **design, map=kind, ignore=DOUBTS)
    assert choice.reason in " ".join(screen.split())
    page = lxml.html.fromstring(report.read_bytes()).body.text_content()
    assert not re.search(r"\b(nan|inf|None)\b|\de[-+]\d", screen + page)
    json.dumps(choice.to_dict(), allow_nan=False)
    # Only the same folds and the same weights give a copy the same score.
    assert choice.standings["p"].brier_after == choice.standings["copy"].brier_after
    assert choice.best in (None, "rough")


@examples(15)
@given(studies(most_sites=1), thresholds)
def test_one_site_is_no_site(frame, cuts):
    one = advised(frame.assign(groups="only"), cuts)
    none = advised(frame.drop(columns="groups", errors="ignore"), cuts)
    assert figures(one, "groups") == alike(figures(none, "groups"))
    assert (one.reason, one.warnings) == (none.reason, none.warnings)
    at = np.linspace(0, 1, 11)
    assert_allclose(one.map.predict(at, groups=["only"] * 11), none.map.predict(at), atol=1e-9)


@examples(40)
@given(studies())
def test_a_site_stands_on_its_own_patients_and_the_words_agree(frame):
    advice = advised(frame)
    if found := advice.over_time:
        assert found.periods["rows"].sum() == frame.assign(n=frame.get("counts", 1))["n"].sum()
        assert found.alarm is None or (found.no_alarm_because is None and advice.rows.is_plain)
        own = frame["groups"].map(found.groups_from.get) if "groups" in frame else None
        start = found.remembered_from if own is None else own.fillna(found.remembered_from)
        frame = frame[frame["dates"] >= start]
    rows, counted = advice.rows, frame.assign(n=frame.get("counts", 1))
    for place, name in enumerate(rows.group_labels):
        own, group = counted[counted["groups"] == name], advice.groups[name]
        assert group.n == own["n"].sum()
        copies = "patients" in own and own["patients"].is_unique
        assert (
            rows.likelihood_weight[rows.group == place].sum()
            <= (len(own) if copies else group.n) + 1e-6
        )
    judged = [group for name, group in advice.groups.items() if name in rows.group_labels]
    assert advice.n == (sum(group.n for group in judged) if judged else counted["n"].sum())
    for name in set(advice.groups) - set(rows.group_labels):
        assert (advice.verdict != "keep", advice.groups[name].verdict) == (True, "undecided")
        assert repr(name) in advice.reason
    levels = advice.subgroups["trait"].values()
    assert sum(one.n for one in levels) == advice.n
    assert sum(one.events for one in levels) == advice.events
    ratio = advice.observed_to_expected
    assert ratio.low <= ratio.value <= ratio.high
    assert ratio.low > 1 or "The risks are too low." not in advice.reason
    assert ratio.high < 1 or "The risks are too high." not in advice.reason
