import json

import designs
import lxml.html
import numpy as np
import pandas as pd
import pytest
from advice_trials import told_to_update
from numpy.testing import assert_allclose, assert_array_equal
from samples import INPUTS, simulated
from scipy.special import expit, logit
from statsmodels.genmod.bayes_mixed_glm import BinomialBayesMixedGLM

import recal
from paper import sites
from recal.numerics.sites import VARIATIONS

AT = np.array([0.05, 0.2, 0.5, 0.8])


def hospitals(offsets, size, slopes=1, seed=0):
    p, y = simulated((len(offsets), size), np.c_[offsets], np.c_[slopes], seed)
    return p.ravel(), y.ravel(), np.arange(len(offsets)).repeat(size)


def test_the_priors_are_frozen():
    assert_allclose(np.sum(VARIATIONS, axis=0), [1, 19.1, 13.89, 3.284])


def test_offsets_agree_with_a_random_intercept_model():
    p, y, site = hospitals(np.random.default_rng(1).normal(0, 0.6, 40), 80)
    model = BinomialBayesMixedGLM(
        y, np.c_[np.ones(len(p)), logit(p)], np.eye(40)[site], np.zeros(40, int)
    )
    mixed = model.fit_vb(mean=np.zeros(43), sd=np.full(43, 0.5))
    expected = expit(mixed.fe_mean @ [1, logit(0.3)] + mixed.vc_mean)
    found = recal.Anchored().fit(p, y, groups=site).predict(np.full(40, 0.3), groups=range(40))
    assert np.abs(found - expected).mean() < 0.15 * np.abs(expected - 0.3).mean()


def test_alike_sites_share_one_curve_and_a_new_site_gets_it():
    p, y, site = hospitals(np.full(30, -0.6), 100)
    fitted, common = recal.Anchored().fit(p, y, groups=site), recal.Anchored().fit(p, y).predict(AT)
    assert_allclose(fitted.predict(AT, groups=[3] * 4), common, atol=0.015)
    for groups in (None, ["new"] * 4, [None, np.nan, "", pd.NA]):
        assert_array_equal(fitted.predict(AT, groups=groups), fitted.predict(AT))
    assert_allclose(fitted.predict(AT), common, atol=0.005)
    assert fitted.fit(p, y).group_labels == ()
    with pytest.raises(recal.InputError, match="without groups"):
        fitted.predict(AT, groups=[3] * 4)


def test_two_large_subgroups_get_their_own_slopes():
    p, y, site = hospitals([0.2, -0.3], 20_000, [0.6, 1.4])
    fitted = recal.Anchored().fit(p, y, groups=np.array(["men", "women"])[site])
    for name, offset, slope in (("men", 0.2, 0.6), ("women", -0.3, 1.4)):
        assert_allclose(
            fitted.predict(AT, groups=[name] * 4), expit(offset + slope * logit(AT)), atol=0.025
        )


def test_partial_pooling_beats_every_rival_where_sites_differ():
    means = sites.simulated("Very different", 25, repeats=12).mean(numeric_only=True).drop("size")
    assert means.idxmin() == sites.POOLED


def test_a_sites_own_map_is_fitted_to_that_site_alone():
    p, y, site = hospitals([0, 1, -1], 30)
    calibration = sites.Patients(p[5:], y[5:], site[5:])
    risks = sites._site_by_site(recal.Platt(), calibration, sites.Patients(p, y, site))
    assert_allclose(risks[:30], recal.Platt().fit(p[5:30], y[5:30]).predict(p[:30]))
    assert_allclose(risks[60:], recal.Platt().fit(p[60:], y[60:]).predict(p[60:]))


@pytest.mark.release
def test_right_sites_are_left_alone_and_a_wrong_one_is_found():
    assert told_to_update([0] * 30, 60, 40).any(axis=1).mean() <= 0.05
    told = told_to_update([1.2] + [0] * 11, 200, 30)
    assert (told[:, 0].mean() >= 0.9, told[:, 1:].mean() < 0.02) == (True, True)


def test_the_whole_is_not_kept_while_a_small_group_is_off():
    p, y, site = hospitals([0] * 99 + [1.5], 300)
    assert recal.advise(y, p).verdict == "keep"
    advice = recal.advise(y, p, groups=np.minimum(site, 98) // 50 + (site == 99))
    assert advice.verdict == "update"
    assert next((name, group.verdict) for name, group in advice.groups.items()) == ("2", "update")
    assert (advice.groups["0"].verdict, advice.groups["0"].n) == ("keep", 15_000)


def test_a_backwards_site_is_named_and_does_not_bend_the_others():
    p, y, site = hospitals([-2, 0, 0], 1000, [-1, 1, 1])
    advice = recal.advise(y, p, groups=site)
    assert [group.verdict for group in advice.groups.values()] == ["undecided"] * 3
    assert "backwards in '0'" in advice.warnings[0]
    assert_allclose(advice.map.predict(AT, groups=[1] * 4), AT, atol=0.02)


def test_a_site_with_a_shape_of_its_own_gets_a_map_of_its_own(tmp_path):
    p, y, site = hospitals([0, 0, 0], 3000)
    y[:3000] = np.random.default_rng(1).random(3000) < np.where(p[:3000] < 0.3, 0.1, 0.6)
    advice = recal.advise(y, p, groups=site)
    assert [name for name, one in advice.groups.items() if one.verdict == "update"] == ["0"]
    recal.save_map(advice.map, tmp_path / "map.json")
    risks = recal.load_map(tmp_path / "map.json").predict([0.25, 0.35] * 2, groups=[0, 0, 1, 1])
    assert_allclose(risks, [0.1, 0.6, 0.25, 0.35], atol=0.05)


def test_a_small_site_that_looks_off_stops_keep():
    p, y = simulated(12_150)
    p[:150], y[:150] = 0.1, np.arange(150) < 30
    assert recal.advise(y, p).verdict == "keep"
    assert recal.advise(y, p, groups=np.arange(12_150) < 150).verdict != "keep"


def test_naming_groups_changes_no_overall_interval_and_covers_new_sites():
    offsets = np.random.default_rng(2).normal(0, 0.5, 60)
    p, y, site = hospitals(offsets, 200)
    plain, grouped = recal.advise(y, p), recal.advise(y, p, groups=site)
    for name in ("observed_to_expected", "slope", "auc_interval", "brier_interval"):
        assert_allclose(getattr(grouped, name), getattr(plain, name), rtol=1e-6)
    truths = expit(logit(p) + np.array([[-0.98], [0.98]])).mean(axis=1) / p.mean()
    assert_allclose(grouped.differences.new_group[1:], truths, rtol=0.2)


def test_a_site_with_short_follow_up_is_not_taken_for_a_wrong_one():
    generator = np.random.default_rng(0)
    parts = [designs.censored(generator, 0, 1500, rate) for rate in (0.1, 2, 0.1)]
    parts[2]["y"] &= parts[2]["time"] < 0.5
    parts[2]["time"] = np.where(parts[2]["y"], parts[2]["time"], parts[2]["time"].clip(max=0.5))
    columns = {name: np.concatenate([part[name] for part in parts]) for name in ("y", "p", "time")}
    advice = recal.advise(**columns, horizon=1, groups=np.repeat(["long", "short", "none"], 1500))
    assert advice.groups["long"].verdict != "update"
    alone = recal.advise(**parts[1]).observed_to_expected.value
    assert advice.groups["short"].observed_to_expected.value == pytest.approx(alone)
    assert advice.groups["none"].observed_to_expected is None
    assert "'none'" in advice.warnings[0]


def test_opposite_sites_are_noticed_and_told_apart(command):
    status, _, said = command("advise", INPUTS / "opposite_sites.csv")
    assert (status, "--by site" in said) == (2, True)
    printed = json.loads(
        command("advise", INPUTS / "opposite_sites.csv", "--by", "site", "--json")[1]
    )
    ratios = {name: one["observed_to_expected"]["value"] for name, one in printed["groups"].items()}
    assert (printed["verdict"], printed["warnings"]) == ("update", [])
    assert ratios == pytest.approx({"north": 1.28, "south": 0.71}, abs=0.005)


def test_five_hundred_sites_fit_one_screen_worst_first(command, tmp_path):
    p, y, site = hospitals([0] * 499 + [3], 40)
    pd.DataFrame({"risk": p, "y": y, "site": site}).to_csv(tmp_path / "rows.csv", index=False)
    lines = command("advise", tmp_path / "rows.csv", "--by", "site")[1].splitlines()
    assert len(lines) <= 30
    first = next(place for place, line in enumerate(lines) if line.startswith("  Group")) + 1
    assert lines[first].split()[:2] == ["499", "update"]


def test_labels_stay_text_from_file_to_report_and_new_risks(command, tmp_path):
    names = np.array(["007", "7", "<script>x</script> $a$"])
    p, y, site = hospitals([1.5, -1.5, 0], 300)
    rows, saved, new, out = (tmp_path / name for name in ("a.csv", "m.json", "b.csv", "c.csv"))
    pd.DataFrame({"risk": p, "y": y, "ward": names[site]}).to_csv(rows, index=False)
    command("advise", rows, "--by", "ward", "--save", saved, "--report", tmp_path / "r.html")
    page = lxml.html.fromstring((tmp_path / "r.html").read_bytes())
    assert (page.xpath("//script"), len(page.xpath("//img"))) == ([], 3)
    assert names[2] in page.text_content()

    new.write_text("risk,ward\n0.3,007\n0.3,7\n0.3,07\n0.3,\n")
    assert "never met '07'" in command("apply", saved, new, "--output", out)[2]
    status, said, _ = command("apply", saved, new, "--output", out, "--new-sites")
    high, low, unseen, missing = pd.read_csv(out)["recalibrated"]
    assert (status, high > 0.55, low < 0.15, unseen) == (0, True, True, missing)
    assert "no curve of its own ('07') and 1 row with a missing group" in said
    new.write_text("risk\n0.3\n")
    assert "'ward'" in command("apply", saved, new, "--output", out)[2]


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_sites_expected_gain_is_the_square_of_how_far_its_risks_move(seed):
    """That is the gain if the map is the posterior mean. Sites with no events are the hard case."""
    generator, site = np.random.default_rng(seed), np.arange(60).repeat(100)
    p = expit(generator.normal(-4, 1, len(site)))
    advice = recal.advise(generator.random(len(p)) < p, p, groups=site)
    moved = ((advice.map.predict(p, groups=site) - p) ** 2).reshape(60, 100).mean(axis=1)
    stated = np.array([advice.groups[str(one)].expected_gain for one in range(60)])
    assert np.abs(stated - moved).sum() < 0.25 * moved.sum()
