"""The classical updates, the smooth curve, and the files and words that go into a paper."""

import io
import json
import sqlite3
import subprocess
from contextlib import closing

import lxml.html
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from matplotlib.image import imread
from numpy.testing import assert_allclose
from samples import EXAMPLE, ROOT, any_sets, program, simulated
from scipy.special import expit, logit
from uneven_sites import HORIZON, Site, study

import recal
from recal.validation.design.sample import make_sample
from recal.validation.measures.estimates import scaled_brier
from recal.validation.measures.smooth import smooth
from recal.validation.report import tables

AIDS = ROOT / "data" / "example" / "aids.csv"
IN_R = """
rows <- read.csv(file("stdin")); x <- qlogis(rows$p); y <- rows$y; w <- rows$w
knots <- quantile(rep(x, w), as.numeric(commandArgs(TRUE)), type = 1)
ends <- c(1, length(knots))
fit <- glm(y ~ splines::ns(x, knots = knots[-ends], Boundary.knots = knots[ends]), binomial,
           weights = w, control = list(epsilon = 1e-12))
at <- predict(fit, data.frame(x = qlogis(c(0.05, 0.2, 0.5, 0.8))), se.fit = TRUE)
band <- plogis(at$fit + outer(at$se.fit, qnorm(c(0.5, 0.025, 0.975))))
scaled <- 1 - sum(w * (y - rows$p)^2) / sum(w * (y - weighted.mean(y, w))^2)
by_loess <- mean(abs(fitted(loess(y ~ p, rows)) - rows$p))
cat(sprintf("%.12f", c(weighted.mean(abs(fitted(fit) - rows$p), w), scaled, by_loess, band)))
"""


def in_r(folder, p, y, w, knots):
    (script := folder / "smooth.R").write_text(IN_R)
    rows = pd.DataFrame({"p": p, "y": y, "w": w}).to_csv()
    words = [program("Rscript"), script, *knots.split()]
    done = subprocess.run(words, input=rows, capture_output=True, text=True, check=True)
    ici, scaled, by_loess, *band = map(float, done.stdout.split())
    return ici, scaled, by_loess, np.reshape(band, (3, 4))


def bent(rows):
    """Too low in the middle alone, which no line can show."""
    p, generator = simulated(rows)[0], np.random.default_rng(1)
    truth = expit(logit(p) + np.exp(-((logit(p) + 1) ** 2)))
    return p, 1 * (generator.random(rows) < truth), truth


@pytest.mark.parametrize(
    ("rows", "most", "knots"),
    [(100, 1, ".1 .5 .9"), (300, 1, ".05 .35 .65 .95"), (900, 4, ".05 .275 .5 .725 .95")],
)
def test_the_smooth_curve_and_its_measures_are_rs(tmp_path, rows, most, knots):
    (p, y, _), counts = bent(rows), 1 + np.arange(rows) % most
    ici, scaled, _, band = in_r(tmp_path, p, y, counts, knots)
    advice = recal.advise(y, p, counts=counts)
    assert advice.to_dict()["ici"] == pytest.approx(ici, rel=1e-6)
    assert advice.scaled_brier.value == pytest.approx(scaled, rel=1e-9)
    assert_allclose(advice.smooth.band(np.array([0.05, 0.2, 0.5, 0.8])), band, atol=1e-6)


def test_the_ici_is_near_that_by_loess_and_the_truth(tmp_path):
    p, y, truth = bent(5000)
    by_loess, ici = in_r(tmp_path, p, y, 1, ".1 .5 .9")[2], recal.advise(y, p).ici
    assert ici == pytest.approx(by_loess, abs=0.01)
    # Two standard errors of an event rate.
    assert ici == pytest.approx(np.abs(truth - p).mean(), abs=2 * 0.5 / np.sqrt(5000))


def test_the_curve_is_not_shrunk_however_narrow_the_risks():
    p, y, _ = bent(500)
    narrow, at = expit(logit(p) / 1e5), np.array([0.1, 0.3, 0.6])
    curve = recal.advise(y, narrow).smooth.band(expit(logit(at) / 1e5))
    assert_allclose(curve, recal.advise(y, p).smooth.band(at), atol=1e-6)


@pytest.mark.release
@pytest.mark.parametrize(
    "site", [Site(1500, controls_kept=0.3), Site(1200, loss_rate=0.15), Site(400, visits=4)]
)
def test_the_band_and_the_scaled_briers_interval_allow_for_the_design(site):
    generator, at = np.random.default_rng(0), np.array([0.1, 0.25, 0.5])
    samples = [make_sample(**study(generator, [site])).rows for _ in range(150)]
    _, low, high = np.stack([smooth(rows).band(at) for rows in samples], axis=1)
    assert 0.9 < ((low < at) & (at < high)).mean() < 0.995
    value, low, high = np.transpose([scaled_brier(rows) for rows in samples])
    assert (high - low).mean() / (2 * 1.96) == pytest.approx(value.std(), rel=0.25)


@settings(max_examples=25)
@given(any_sets)
def test_any_rows_give_a_curve_or_none(rows):
    advice = recal.advise(rows[1], rows[0])
    assert (advice.ici is None) == (advice.slope is None)
    if advice.smooth:
        middle, low, high = advice.smooth.band(np.linspace(0, 1, 5))
        assert ((low <= middle) & (middle <= high)).all()
        assert 0 <= advice.ici <= 1


def by_statsmodels(kind, p, y, w=None):
    terms, offset = (np.ones(len(p)), logit(p))
    if kind == "platt":
        terms, offset = sm.add_constant(logit(p)), None
    return sm.GLM(y, terms, sm.families.Binomial(), offset, var_weights=w).fit().params


@pytest.mark.parametrize("kind", ["intercept", "platt"])
def test_a_classical_map_is_one_weighted_fit_and_leaves_the_verdict(kind):
    sites = [Site(900, shift=0.8, weight=5, controls_kept=0.4), Site(600, slope=0.6, visits=2)]
    columns = study(np.random.default_rng(0), sites)
    default, advice = recal.advise(**columns), recal.advise(**columns, map=kind)
    y = 1 * ((columns["y"] == 1) & (columns["time"] <= HORIZON))
    weights = columns["sample_weight"] * columns["counts"]
    expected = by_statsmodels(kind, *map(np.asarray, (columns["p"], y, weights)))
    assert_allclose(list(advice.map.parameters.values()), expected, atol=1e-6)
    assert advice.map.group_labels == ()
    assert (advice.verdict, advice.groups) == (default.verdict, default.groups)
    assert advice.reason.replace("anchored map", "map") == default.reason


@pytest.mark.parametrize("kind", ["intercept", "platt"])
def test_a_classical_map_is_fitted_to_the_remembered_rows_and_saved(command, tmp_path, kind):
    saved, rows = tmp_path / "map.json", pd.read_csv(AIDS).dropna()
    out = command("advise", AIDS, "--date", "date", "--map", kind, "--save", saved, "--json")[1]
    dates, fitted = json.loads(out)["over_time"], recal.load_map(saved)
    recent = rows[rows["date"].between(dates["remembered_from"], dates["last"])]
    assert len(recent) == fitted.about["rows"] < len(rows) / 2
    expected = by_statsmodels(kind, recent["risk"].to_numpy(), recent["outcome"].to_numpy())
    assert_allclose(list(fitted.parameters.values()), expected, atol=1e-6)
    assert fitted.about["mean_risk"] == pytest.approx(recent["risk"].mean())
    assert (fitted.name, fitted.about["last_date"]) == (kind, dates["last"])


def test_the_forecast_cost_of_a_map_that_cannot_mend_the_fault_is_its_true_cost():
    p, y = simulated(20_000, 0, 0.5)
    default, advice = recal.advise(y, p), recal.advise(y, p, map="intercept", thresholds=[0.3])
    shifted, best = (
        np.mean((a.map.predict(p) - expit(logit(p) / 2)) ** 2) for a in (advice, default)
    )
    assert advice.classical.expected_cost == pytest.approx(shifted - best, rel=0.2)
    # Its decisions and bands are its own too.
    crossing = ((advice.map.predict(p) >= 0.3) & (p < 0.3)).sum()
    assert advice.decisions[0].moved_up == pytest.approx(crossing, rel=0.03)
    top = advice.bands[-1]
    assert top.recalibrated == pytest.approx(advice.map.predict(p[p >= top.low]).mean())


@pytest.mark.parametrize(
    ("kind", "y", "cause"),
    [
        ("intercept", [0, 0, 0], "both"),
        ("platt", [0, 0, 1], "overlap"),
        ("beta", [0, 1, 0], "beta"),
    ],
)
def test_a_map_that_cannot_be_fitted_is_refused(kind, y, cause):
    with pytest.raises(recal.InputError, match=cause):
        recal.advise(y, [0.1, 0.2, 0.3], map=kind)


def test_a_platt_map_that_turns_the_order_round_is_not_saved():
    # The events fall slightly with the risk: an AUC of 0.48, which is not clearly backwards.
    p = np.repeat([0.2, 0.4], 100)
    y = np.r_[np.arange(100) < 32, np.arange(100) < 28]
    advice = recal.advise(y, p, map="platt")
    assert (advice.backwards, advice.map.parameters["slope"] < 0) == (False, True)
    with pytest.raises(recal.InputError, match="reverses patients' order"):
        recal.save_map(advice.map, "unwritten.json")
    assert "unusable" not in recal.advise(y, p, map="intercept").map.about


def test_apply_says_which_groups_a_classical_map_does_not_cover(command, tmp_path):
    rows, saved = ROOT / "tests/fixtures/inputs/site_short_of_horizon.csv", tmp_path / "map.json"
    flags = "--count n --by site --time t --horizon 5 --map intercept"
    assert command("advise", rows, *flags.split(), "--save", saved)[0] == 0
    assert "did not cover 'B'" in command("apply", saved, rows, "--output", tmp_path / "o.csv")[2]


def test_the_reports_table_is_the_export_and_the_sql_runs(command, tmp_path):
    saved, report, table = (tmp_path / name for name in ("map.json", "r.html", "map.csv"))
    command("advise", EXAMPLE, "--save", saved, "--report", report)
    status, notes, _ = command("export", saved, "--to", "csv", "--output", table)
    assert (status, "from 'map.json'" in notes, "largest measured error" in notes) == (
        0,
        True,
        True,
    )
    (shown,) = pd.read_html(report, match="Old risk from", encoding="utf-8")
    assert_allclose(shown, pd.read_csv(table)[["start", "intercept", "slope"]], rtol=1e-12)

    sql = command("export", saved, "--to", "sql", "--prediction", "old", "--scale", "percent")[1]
    with closing(sqlite3.connect(":memory:")) as database:
        (new,) = database.execute(f"SELECT {sql} FROM (SELECT 15.0 AS old)").fetchone()
    assert new == pytest.approx(recal.load_map(saved).predict([0.15])[0], abs=0.001)
    assert "also an input" in command("export", saved, "--to", "sql", "--output", saved)[2]


def test_the_figures_come_at_a_journals_size_with_their_numbers(command, tmp_path):
    folder, names = tmp_path / "paper", np.array(["=1+1", "Zoë", 'a,"b"'])
    p, y = simulated(900, 0.5)
    rows = {"risk": p, "y": y, "site": names[np.arange(900) % 3], "day": np.arange(900)}
    pd.DataFrame(rows).to_csv(tmp_path / "in.csv", index=False)
    flags = ["--by", "site", "--date", "day", "--figures", folder, "--report", folder / "r.html"]
    printed = json.loads(command("advise", tmp_path / "in.csv", *flags, "--json")[1])
    for name in ("calibration", "decision", "groups", "over_time"):
        assert imread(folder / f"{name}.png").shape[1] == 3.5 * 600
        assert 'width="252pt"' in (folder / f"{name}.svg").read_text("utf-8")
    read = {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}

    measures = read["measures"].set_index("measure")
    assert measures.loc["ICI", "value"] == pytest.approx(printed["ici"])
    assert dict(measures.loc["Calibration slope"]) == pytest.approx(printed["slope"])
    curve = read["calibration"].query("series == 'smooth'")
    drawn = np.interp(p, curve["predicted"], curve["value"])
    assert np.abs(drawn - p).mean() == pytest.approx(printed["ici"], abs=0.001)
    thresholds = read["decision"]["threshold"]
    benefit = [np.mean((p >= t) * (y - t) / (1 - t)) for t in thresholds]
    # Pooling under ten patients' outcomes misplaces under ten events, and at a pool's edge none.
    misplaced = np.abs(read["decision"]["net_benefit"] - benefit) * (1 - thresholds) * len(p)
    assert misplaced.max() < 10
    assert (misplaced < 1e-9).mean() > 1 / 3
    assert set(read["groups"]["group"]) == {"'=1+1", "Zoë", 'a,"b"'}
    assert read["over_time"]["rows"].sum() == 900


def test_the_figures_never_replace_the_input(command, tmp_path):
    (rows := tmp_path / "calibration.csv").write_bytes(EXAMPLE.read_bytes())
    assert "also an input" in command("advise", rows, "--figures", tmp_path)[2]
    assert rows.read_bytes() == EXAMPLE.read_bytes()


def page_of(folder, y, p, **design):
    advice = recal.advise(y, p, **design, ignore=["outcomes"])
    recal.write_report(advice, y, p, folder / "report.html")
    return advice, lxml.html.fromstring((folder / "report.html").read_bytes())


def test_the_methods_are_those_used_and_hold_no_result(tmp_path):
    def methods(y, p, **design):
        return page_of(tmp_path, y, p, **design)[1].xpath("//p[@class='box']")[-1].text

    (p, y), time = simulated(600, 0.5), np.linspace(1, 9, 600)
    words = {"Kaplan", "competing", "weights", "cluster", "change-point", "re-estimating", "spline"}
    rival = np.where((y == 0) & (np.arange(600) % 5 == 0), 2, y)
    for outcomes, design, used in [
        (y, {}, {"spline"}),
        (0 * y, {}, set()),
        (y, {"time": time, "horizon": 5}, {"spline", "Kaplan"}),
        (rival, {"time": time, "horizon": 5}, {"spline", "Kaplan", "competing"}),
        (y, {"sample_weight": time, "dates": time}, {"spline", "weights", "change-point"}),
        (y, {"patients": time // 0.02, "map": "platt"}, {"spline", "cluster", "re-estimating"}),
    ]:
        text = methods(outcomes, p, **design)
        assert {word for word in words if word in text} == used
    assert methods(y, p) == methods(*simulated(900)[::-1])


def test_each_site_is_shown_its_own_new_risks_and_equations(tmp_path):
    columns = study(np.random.default_rng(0), [Site(400, shift=shift) for shift in (1, -1, 0)])
    y, p = 1 * (columns["time"] <= HORIZON), columns["p"]
    advice, page = page_of(tmp_path, y, p, groups=columns["groups"])

    def table(node):
        return pd.read_html(io.StringIO(lxml.html.tostring(node, encoding="unicode")))[0]

    shown = table(page.xpath("//h2[.='Find your group']/following::table")[0]).set_index("Group")
    old = np.array([float(name[:-1]) / 100 for name in shown.columns[1:]])
    for name in ("0", "1", "2", "Any other"):
        new = advice.map.predict(old, groups=[name] * len(old))
        assert_allclose([float(c[:-1]) / 100 for c in shown.loc[name].iloc[1:]], new, atol=6e-4)
        if name in advice.groups:
            assert shown.loc[name, "Verdict"] == advice.groups[name].verdict
            start, a, b = table(page.xpath(f"//details[summary='{name}']")[0]).to_numpy().T
            piece = start.searchsorted(old, "right") - 1
            assert_allclose(expit(a[piece] + b[piece] * logit(old)), new, atol=0.001)


def test_shortened_names_stay_apart():
    names = [f"University Hospital of {side} Riverside, cardiac unit" for side in ("East", "West")]
    assert len(tables.short_names(names[:1], 18)[0]) == 18
    assert len(set(tables.short_names(names, 18))) == 2


def test_undecided_says_what_is_ruled_out_and_the_legend_follows_the_figure():
    p, y = simulated(1200)
    advice = recal.advise(y, p)
    (_, low, high), slope = advice.observed_to_expected, advice.slope
    assert advice.verdict == "undecided"
    assert f"rule out under {low:.2f} or over {high:.2f} times the predicted" in advice.reason
    assert f"slope under {slope.low:.2f} or over {slope.high:.2f}" in advice.reason
    meanings = [tables.main_measures(recal.advise(y, risks))[0].meaning for risks in (p, p**0.5)]
    assert meanings == ["1 is ideal", "below 1: risks are too high"]
