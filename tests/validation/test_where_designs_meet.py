"""Faults that appear only when two features meet. Each file stands for a kind."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import INPUTS, simulated
from scipy.special import expit, logit
from sksurv.metrics import brier_score, cumulative_dynamic_auc
from sksurv.util import Surv
from uneven_sites import CASES, DIFFERENCES, STAGGERED, Site, study, verdicts

import recal
from recal.validation.design.sample import make_sample
from recal.validation.measures.estimates import intercept_and_slope, observed_to_expected
from recal.validation.measures.map_summary import MAX_DEPARTURE

WEIGHTED = "--weight w --count n --by site"
FOLLOWED = "--count n --by site --time t --horizon 5"


@pytest.fixture
def advised(command, tmp_path):
    """The JSON for a file in the fixtures, or for a file's text."""

    def run(source, flags=""):
        path = INPUTS / f"{source}.csv"
        if "\n" in source:
            (path := tmp_path / "rows.csv").write_text(source)
        status, out, error = command("advise", path, *flags.split(), "--json")
        assert status == 0, error
        return json.loads(out)

    return run


def group_verdicts(printed):
    return {name: group["verdict"] for name, group in printed["groups"].items()}


def drawn(*sites, seed=0):
    return study(np.random.default_rng(seed), list(sites))


def test_weight_neither_adds_to_a_sites_evidence_nor_takes_from_it(advised):
    assert group_verdicts(advised("heavy_site", WEIGHTED)) == {"A": "keep", "X": "undecided"}
    light = advised("oversampled_site", WEIGHTED)
    assert (light["verdict"], group_verdicts(light)) == ("update", {"X": "update", "A": "keep"})
    assert "The furthest is 'X'" in light["reason"]
    assert "The risks are too low" not in light["reason"]
    # X is a five-hundredth of the population, and the gain is the population's.
    assert light["expected_gain"] == pytest.approx(0.2**2 / 501, rel=0.15)


@pytest.mark.release
@pytest.mark.parametrize(
    "ways", [("small", "heavy"), ("small", "repeated"), ("staggered",), ("staggered", "heavy")]
)
def test_a_right_model_is_left_alone_when_one_site_has_its_own_design(ways):
    odd = replace(Site(600), **{key: v for way in ways for key, v in DIFFERENCES[way].items()})
    assert verdicts([odd, Site(), Site()], 30)["update"].mean() <= 0.1


def test_a_light_site_that_is_off_is_found():
    assert verdicts(CASES["A light site, 0.8 logits too low"], 20)["first site"].mean() >= 0.9


def test_the_whole_is_not_kept_on_the_word_of_a_small_part_of_the_population():
    sites = Site(12_000), Site(30)
    assert recal.advise(**drawn(*sites)).verdict == "keep"
    heavy = recal.advise(**drawn(sites[0], replace(sites[1], weight=2000)))
    assert (heavy.verdict, heavy.groups["0"].verdict) == ("undecided", "keep")


def test_a_patient_seen_in_every_group_counts_once():
    p, y = simulated(300)
    again = {"patients": np.arange(300).repeat(6), "groups": np.tile(np.arange(6), 300)}
    assert make_sample(
        y.repeat(6), p.repeat(6), **again
    ).rows.likelihood_weight.sum() == pytest.approx(300)


def test_many_small_sites_do_not_bias_the_common_curve():
    rows = make_sample(**drawn(*[Site(40, level=-2.5, loss_rate=0.1)] * 400)).rows
    ratios = [w @ rows.y / (w @ rows.p) for w in (rows.likelihood_weight, rows.weight)]
    assert ratios[0] == pytest.approx(ratios[1], rel=0.02)


@pytest.mark.parametrize("last", ["1", "2", "0"])
def test_a_site_that_stops_short_is_named_and_left_out(advised, last):
    text = (INPUTS / "last_row_is_event.csv").read_text().replace("1,2.1", f"{last},2.1")
    printed = advised(text, FOLLOWED + " --competing 2" * (last == "2"))
    assert (printed["verdict"], printed["uncovered"]) == ("undecided", ["B"])
    assert (printed["n"], printed["events"], printed["lost"]) == (5000, 500, 0)
    assert printed["groups"]["B"]["observed_to_expected"] is None
    assert "'B', which cannot be judged" in printed["warnings"][0]
    assert "cannot be kept for all, because of 'B'" in printed["reason"]


def test_an_update_does_not_cover_a_site_that_stops_short(advised, tmp_path):
    text = (INPUTS / "site_short_of_horizon.csv").read_text()
    assert advised(text, FOLLOWED)["verdict"] == "undecided"
    printed = advised(text.replace("1,2,500", "1,2,1500"), f"{FOLLOWED} --save {tmp_path}/m.json")
    assert printed["verdict"] == "update"
    assert "Neither the verdict nor the map covers 'B'" in printed["reason"]
    assert recal.load_map(tmp_path / "m.json").group_labels == ("A",)


def test_one_patient_at_the_horizon_does_not_vouch_for_thousands(advised):
    text = (INPUTS / "last_row_is_event.csv").read_text().replace("1,2.1", "0,5")
    assert advised(text, FOLLOWED)["uncovered"] == ["B"]
    alone = advised(re.sub("A,.*\n", "", text), FOLLOWED)
    assert (alone["verdict"], alone["observed_to_expected"]["high"] > 1) == ("undecided", True)


def test_a_few_heavy_patients_do_not_show_that_loss_follows_risk():
    p, y = simulated(2000)
    time = np.where(y, 100, 360)
    time[np.flatnonzero((y == 0) & (p > 0.45))[:2]] = 365
    (warning,) = recal.advise(y, p, time=time, horizon=365).warnings
    assert "the 2 patients still followed" in warning


def test_merged_sites_that_are_off_are_named():
    advice = recal.advise(**drawn(Site(9000), Site(9000), *[Site(4, shift=2, loss_rate=0.1)] * 60))
    assert (advice.verdict, set(advice.uncovered)) == ("undecided", set(map(str, range(2, 62))))


def test_a_small_backwards_site_is_not_promised_a_cure(tmp_path):
    p, y = simulated(2150)
    y[:150], site = 1 - y[:150], np.where(np.arange(2150) < 150, "turned", "right")
    advice = recal.advise(y, p, groups=site)
    assert (advice.verdict, advice.uncovered) == ("undecided", ("turned",))
    assert advice.expected_gain < 0.001
    (tmp_path / "new.csv").write_text("risk,site\n0.2,turned\n")
    with pytest.raises(recal.InputError, match="did not cover 'turned'"):
        recal.apply_map(advice.map, tmp_path / "new.csv", tmp_path / "out.csv", by="site")
    (tmp_path / "new.csv").write_text("risk,site\n0.2,right\n")
    assert recal.apply_map(advice.map, tmp_path / "new.csv", tmp_path / "out.csv", by="site").rows


@pytest.mark.parametrize("events", [3400, 3600, 3700, 3800])
def test_a_large_sites_pooled_interval_holds_its_own_ratio(events):
    counts = [2000, 8000, 2000, 8000, events, 10_000 - events]
    advice = recal.advise([1, 0] * 3, [0.2] * 6, counts=counts, groups=list("aabbxx"))
    assert advice.groups["x"].pooled.low < events / 2000 < advice.groups["x"].pooled.high


def test_the_furthest_group_may_lie_either_side_of_one():
    counts = [380, 620, 60, 940, 200, 800]
    advice = recal.advise([1, 0] * 3, [0.2] * 6, counts=counts, groups=list("hhllrr"))
    assert "2 of 3 are clearly off. The furthest is 'l'" in advice.reason


def test_sites_too_small_for_their_own_censoring_are_judged_together():
    columns = drawn(*[Site(6, loss_rate=0.17)] * 200)
    advice, whole = recal.advise(**columns), recal.advise(**columns | {"groups": None})
    assert advice.observed_to_expected == whole.observed_to_expected
    assert (advice.n, sum(group.n for group in advice.groups.values())) == (1200, 1200)
    assert "each of 200 small groups" in advice.warnings[0]


def test_loss_that_follows_risk_at_one_site_is_allowed_for_there():
    advice = recal.advise(**drawn(Site(10_000, loss_by_risk=0.6), Site(60_000, loss_rate=0.1)))
    assert advice.groups["0"].observed_to_expected.value == pytest.approx(1, abs=0.05)


@pytest.mark.release
def test_staggered_entry_gets_the_verdict_that_its_interval_shows(advised):
    printed = advised("staggered_entry", "--time years --horizon 5")
    assert (printed["verdict"], printed["intercept_slope_fixed"]["low"] > 0) == ("update", True)
    assert printed["reason"].startswith("The risks are too low.")
    assert verdicts([replace(STAGGERED, ratio=1.5)], 30)["update"].mean() >= 0.9
    assert verdicts([STAGGERED], 40)["update"].mean() <= 0.05


@pytest.mark.parametrize("timing", [lambda u, p: u, lambda u, p: u ** (1 + 6 * p)])
def test_stabilised_weights_are_right_whenever_the_events_come(timing):
    generator = np.random.default_rng(0)
    p, y = simulated(200_000)
    event = np.where(y, timing(generator.random(len(p)), p), 9)
    last = generator.uniform(0, 1.01, len(p))
    rows = make_sample(event <= last, p, time=np.minimum(event, last), horizon=1).rows
    assert rows.stabilised.mean(rows.y) == pytest.approx(rows.mean(rows.y))
    assert_allclose([one.value for one in intercept_and_slope(rows)], [0, 1], atol=0.05)
    assert rows.effective_n > 8 * rows.follow_up.reached.sum()


@pytest.mark.parametrize(
    ("name", "verdict", "lost"),
    [("anniversary", "update", 0), ("ends_a_hair_short", "undecided", 288)],
)
def test_an_anniversary_reaches_the_horizon(advised, name, verdict, lost):
    printed = advised(name, "--time years --horizon 5")
    assert (printed["verdict"], printed["lost"]) == (verdict, lost)
    assert "taken to be at the horizon" in printed["warnings"][0]


def test_events_found_at_the_anniversary_visit_count():
    p, y = simulated(3000)
    visit = np.where(y, np.arange(3000) % 5 + 1, 5) * 1827 / 5 / 365.25
    advice = recal.advise(y, p, time=visit, horizon=5)
    assert advice.events == y.sum()
    assert advice.warnings[0].startswith("The event comes just past the horizon")


def test_staggered_entry_is_not_taken_for_an_anniversary():
    for seed in range(5):
        columns = drawn(*[replace(STAGGERED, patients=150)] * 20, seed=seed)
        assert make_sample(**columns).anniversaries == []


def test_the_last_digit_of_a_risk_does_not_change_the_folds():
    generator = np.random.default_rng(0)
    p = generator.uniform(0.05, 0.6, 300)
    y = generator.random(300) < 1.4 * p
    given, nudged = (recal.advise(y, one, thresholds=[0.3]) for one in (p, np.nextafter(p, 1)))
    assert given.decisions[0].moved_up > 0
    assert vars(nudged.decisions[0]) == pytest.approx(vars(given.decisions[0]))


def test_follow_up_that_is_truly_short_does_not_blame_the_unit():
    with pytest.raises(recal.InputError, match=r"longest follow-up, 4\.9; risks by then"):
        recal.advise([0, 1], [0.1, 0.2], time=[4.9, 2], horizon=5)


def test_delayed_entry_is_noticed_but_an_age_or_year_of_entry_is_not(advised, command, tmp_path):
    flags, frame = "--time exit_time --horizon 5", pd.read_csv(INPUTS / "delayed_entry.csv")
    in_days = (365 * frame["entry_time"]).round().where(frame.index % 4 > 0)
    for entry in (frame["entry_time"], in_days):
        frame.assign(entry_time=entry).to_csv(tmp_path / "late.csv", index=False)
        status, _, said = command("advise", tmp_path / "late.csv", *flags.split())
        assert (status, "'entry_time' looks like delayed entry" in said) == (2, True)
        assert "Only those who entered at time 0 can be judged" in said
    frame = frame.assign(age_at_entry=50 + 10 * frame["risk"], start=frame.index % 9 + 2001)
    frame = frame.drop(columns="entry_time").assign(days_from_entry=365.25 * frame["exit_time"])
    assert advised(frame.to_csv(index=False), flags)["warnings"] == []


def test_rows_without_a_site_get_no_false_promise(advised):
    rows = (INPUTS / "region_na.csv").read_text().replace("NA,", ",")
    printed = advised(rows, "--count n --by region")
    assert (printed["verdict"], printed["uncovered"]) == ("undecided", [""])
    assert "missing for 1,000 patients" in printed["warnings"][0]
    assert "the map does not mend them" in printed["warnings"][1]


def test_rows_without_a_site_are_mended_with_the_rest_if_they_are_like_them():
    p, y = simulated(3000, 1)
    advice = recal.advise(y, p, groups=["a", "b", None] * 1000)
    assert (advice.verdict, advice.uncovered) == ("update", ())
    assert advice.reason.startswith("The risks are too low.")


@pytest.mark.parametrize(
    ("names", "warned"),
    [
        (["Leeds", "leeds"], True),
        (["St. Mary's", "St Marys"], True),
        (["ward_1", "Ward 1"], True),
        (["7", "7.0"], True),
        (["A+", "A-"], False),
        (["1.1", "11"], False),
    ],
)
@pytest.mark.parametrize("role", ["groups", "patients"])
def test_labels_that_differ_only_in_spelling(names, warned, role):
    p, y = simulated(40)
    said = " ".join(recal.advise(y, p, **{role: names * 20}).warnings)
    assert all(repr(name) in said for name in names) == warned


def test_rows_that_are_left_out_are_counted_as_patients(advised):
    assert "5,000 of 6,000 patients" in advised("count_left_out", "--count n")["warnings"][0]
    weighted = advised("risk,y,w\n.1,1,1\n.2,0,2\n.3,,7\n", "--weight w")
    assert "1 of 3 rows, with 70% of the weight" in weighted["warnings"][0]


def test_a_hair_moves_nobody_across_a_threshold(advised):
    printed = advised("level_on_threshold", "--count n --threshold 0.2")
    (decision,) = printed["decisions"]
    assert decision["moved_down"] == 0
    assert decision["sensitivity_after"] == pytest.approx(4990 / 5990)
    assert "33% of patients have a risk of exactly 20%" in printed["warnings"][0]
    assert advised("level_on_threshold", "--count n --threshold 0.15")["warnings"] == []
    wrong = recal.advise([1, 0], [0.2, 0.2], counts=[1000, 9000], thresholds=[0.2])
    assert wrong.decisions[0].moved_down == 10_000


def test_rounding_is_the_finding(advised):
    printed = advised("rounded_to_zero", "--count n")
    assert printed["verdict"] == "keep"
    assert printed["reason"].startswith("The risks were rounded to the nearest 1%: of 6,024")
    assert printed["equation"]["departure"] < MAX_DEPARTURE
    assert printed["slope"]["low"] < 1 < printed["slope"]["high"]


def test_a_rare_outcome_that_is_mostly_rounded_away_is_not_blamed_on_the_model():
    generator = np.random.default_rng(0)
    truth = expit(generator.normal(-5.5, 1, 30_000))
    advice = recal.advise(generator.random(30_000) < truth, truth.round(2))
    assert (advice.verdict, "show no other fault" in advice.reason) == ("undecided", True)


@pytest.mark.parametrize(("shift", "at_zero", "rounded"), [(0.7, 0, True), (0, 0.05, False)])
def test_rounding_does_not_excuse_another_fault(shift, at_zero, rounded):
    generator = np.random.default_rng(0)
    score = generator.normal(-4.5, 1.3, 20_000)
    p = expit(score).round(2)
    advice = recal.advise(generator.random(20_000) < expit(score + shift) + at_zero * (p == 0), p)
    assert (advice.verdict, "were rounded" in advice.reason) == ("update", rounded)
    assert "0% or less" not in advice.reason


@pytest.mark.parametrize(
    ("truth", "headline"),
    [
        (lambda p: expit(logit(p) + 0.5), "The risks are too low."),
        (lambda p: expit(logit(p) - 0.5), "The risks are too high."),
        (
            lambda p: expit(0.6 * (logit(p) + 1) - 1),
            "The risks are too extreme: low risks are too low",
        ),
        (
            lambda p: expit(1.6 * (logit(p) + 1) - 1),
            "The risks are too cautious: low risks are too high",
        ),
        (lambda p: np.minimum(p, 0.5), "Risks from 5"),
    ],
)
def test_the_headline_is_the_fault(truth, headline):
    p = simulated(20_000)[0]
    y = np.random.default_rng(1).random(20_000) < truth(p)
    assert recal.advise(y, p).reason.startswith(headline)


def test_a_fault_in_the_middle_is_not_called_a_slope():
    p = np.linspace(0.1, 0.8, 8)
    events = 600 * (p + np.array([0, 0, 0, -0.07, -0.1, -0.11, 0, 0.05]))
    advice = recal.advise([1] * 8 + [0] * 8, [*p, *p], counts=np.r_[events, 600 - events].round())
    assert advice.slope.low < 1 < advice.slope.high
    assert advice.reason.startswith("Risks from 40% to 60% are too high")


def test_undecided_owns_up_to_an_interval_that_leaves_out_one():
    advice = recal.advise([1, 0], [0.1, 0.1], counts=[122, 878])
    assert (advice.verdict, advice.observed_to_expected.low > 1) == ("undecided", True)
    assert advice.reason.startswith("The risks look too low")


def test_a_risk_and_its_outcome_on_different_rows(command):
    status, _, error = command("advise", INPUTS / "redcap_long.csv", "--outcome", "outcome")
    assert (status, "lie on different rows" in error, "workbook" in error) == (2, True, False)


def test_ten_patients_with_equal_rows_get_students_allowance():
    generator, covered = np.random.default_rng(0), []
    for _ in range(600):
        y = generator.random(200) < generator.beta(3, 7, 10).repeat(20)
        rows = make_sample(y, np.full(200, 0.3), patients=np.arange(10).repeat(20)).rows
        _, low, high = observed_to_expected(rows)
        covered.append(low < 1 < high)
    assert np.mean(covered) >= 0.94


def test_at_a_tie_the_event_comes_before_the_loss():
    """scikit-survival agrees, once every loss is put a moment after its tie."""
    columns = drawn(Site(1500, loss_rate=0.15))
    y, p, time = columns["y"] == 1, columns["p"], np.ceil(columns["time"]).clip(max=7)
    y &= time <= 5
    advice = recal.advise(y, p, time=time, horizon=5)
    survival = Surv.from_arrays(y, time + 0.01 * ~y)
    earlier = Surv.from_arrays(y, survival["time"].clip(max=5.5))
    assert advice.brier == pytest.approx(brier_score(survival, earlier, 1 - p, 5.001)[1][0])
    assert advice.auc == pytest.approx(cumulative_dynamic_auc(survival, earlier, p, 5.001)[0][0])


def test_columns_with_one_index_in_two_orders():
    p, y = map(pd.Series, simulated(200))
    assert recal.advise(y, p).warnings == recal.advise(y[::-1], p[::-1]).warnings == ()
    with pytest.raises(recal.InputError, match="the predictions have the same index"):
        recal.advise(y, p.sort_values())
    with pytest.raises(recal.InputError, match="the weights have the same index"):
        recal.advise(y, p, sample_weight=p.sort_values())
    with pytest.raises(recal.InputError, match="match the outcomes by their index"):
        recal.Platt().fit(p.sort_values(), y)


def test_fresh_predictions_for_shuffled_outcomes_are_paired_by_position():
    p, y = simulated(600)
    shuffled = pd.Series(y, index=np.random.default_rng(0).permutation(600))
    assert recal.advise(shuffled, pd.Series(p)) == recal.advise(y, p)
    assert recal.brier(shuffled, pd.Series(p)) == recal.brier(y, p)


def test_durations_are_not_read_as_nanoseconds():
    with pytest.raises(recal.InputError, match="dates or durations"):
        recal.advise([0, 1], [0.1, 0.2], time=pd.to_timedelta([2000, 3], "D"), horizon=1826)


@pytest.mark.parametrize(("flag", "last"), [("--outcome", "outcome"), ("--by", "site")])
def test_a_flag_with_two_values_is_refused(command, flag, last):
    status, _, error = command("advise", INPUTS / "one_site.csv", flag, "a", flag, last)
    assert (status, f"{flag} was given twice" in error) == (2, True)
    twice = [flag, last, flag, last]
    assert command("advise", INPUTS / "one_site.csv", "--count", "n", *twice)[0] == 0


def test_unfitted_maps_do_not_share_what_they_are_about():
    recal.Platt().about["source"] = "mine"
    assert recal.Platt().about == recal.Isotonic().about == {}
