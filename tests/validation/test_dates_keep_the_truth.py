"""What must not pass for a change: another site's, a season, or follow-up that lags."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from over_time import at_sites, seasonal, visited
from scipy.special import expit, logit

import recal
from recal.validation.design.sample import make_sample
from recal.validation.design.season import out_of_season
from recal.validation.verdict.conclusion import conclude


def drawn(study, **options):
    return study(np.random.default_rng(0), **options)


def joined(*studies):
    """Each study becomes a site."""
    columns = [name for name in ("y", "p", "time", "dates") if name in studies[0]]
    rows = {name: np.concatenate([one[name] for one in studies]) for name in columns}
    sites = np.arange(len(studies)).repeat([len(one["y"]) for one in studies])
    return studies[0] | rows | {"groups": sites}


def new_risk(advice):
    return advice.map.predict([0.2]).item()


def test_a_site_keeps_its_history_when_another_is_mended():
    advice = recal.advise(**drawn(at_sites, sites=[(300, 1, 1), (5100, 1, 0)]))
    assert (advice.verdict, advice.groups["0"].verdict) == ("update", "update")
    assert (advice.groups["0"].n, list(advice.over_time.groups_from)) == (300, ["1"])
    assert "since the change in '1', and all of the other groups'" in advice.reason
    assert advice.over_time.since < pd.Timestamp("2022-04-01")


@pytest.mark.release
def test_a_site_that_stays_off_mostly_keeps_its_history_when_many_are_mended():
    sites, generator = [(300, 1, 1), *[(500, 0.7, 0)] * 10], np.random.default_rng(0)
    samples = [make_sample(**at_sites(generator, sites)) for _ in range(40)]
    kept = [one.rows.parts[0].n == 300 for one in samples]
    assert np.mean(kept) > 2 / 3


def test_small_sites_that_were_mended_together_forget_together():
    advice = recal.advise(**drawn(at_sites, sites=[(100, 1, 0)] * 40))
    assert advice.verdict != "update"
    assert advice.observed_to_expected.low < 1 < advice.observed_to_expected.high


def test_a_large_sites_change_and_a_later_one_in_small_sites_keep_their_own_dates():
    generator = np.random.default_rng(0)
    large = at_sites(generator, [(20_000, 1, 0)], at=0.1)
    small = [at_sites(generator, [(150, 0.7, 0)], at=0.7) for _ in range(20)]
    groups = recal.advise(**joined(large, *small)).groups
    assert groups["0"].n == pytest.approx(18_000, abs=500)
    assert sum(group.n < 75 for group in groups.values()) >= 15


def test_a_site_with_no_row_since_a_general_change_blocks_keep():
    generator = np.random.default_rng(0)
    rows = at_sites(generator, [(4000, 1, 0)] * 6)
    closed = (rows["groups"] == 5) & (rows["dates"] > np.datetime64("2023-01-01"))
    advice = recal.advise(**{name: values[~closed] for name, values in rows.items()})
    assert (advice.verdict, advice.uncovered) == ("undecided", ("5",))
    assert "cannot be kept for all, because of '5'" in advice.reason
    assert "No row of '5'" in advice.warnings[0]


@pytest.mark.release
@pytest.mark.parametrize("square", [False, True])
@pytest.mark.parametrize("end_month", [2, 8])
@pytest.mark.parametrize(
    "design",
    [
        {},
        {"years": 2, "form": "months"},
        {"years": 5, "form": "day numbers"},
        {"form": "month numbers"},
        {"form": "decimal years", "sites": 3},
    ],
)
def test_a_season_is_not_chased(design, end_month, square):
    sample = make_sample(**drawn(seasonal, end_month=end_month, square=square, **design))
    found = conclude(sample)
    assert sample.history.season.any()
    assert found.verdict != "update"
    assert_allclose(found.fitted.predict_rows(sample.rows).mean(), sample.rows.p.mean(), atol=0.01)


@pytest.mark.parametrize("layout", ["%Y%m", "%Y%m%d"])
def test_a_season_is_found_in_dates_that_became_integers(layout):
    rows = drawn(seasonal, end_month=2)
    numbers = pd.DatetimeIndex(rows["dates"]).strftime(layout).astype(int)
    assert make_sample(**rows | {"dates": numbers}).history.season.any()


def test_the_screen_tells_of_a_season_and_whole_years_need_no_weights():
    advice = recal.advise(**drawn(seasonal, end_month=2))
    assert "rises and falls with the time of year" in advice.reason
    assert (advice.n, advice.rows.is_plain, advice.warnings) == (20_000, True, ())


@pytest.mark.parametrize(("fault", "years"), [(0.4, (99, 0)), (-0.7, (0.5, 0))])
def test_a_fault_on_top_of_a_season_is_mended_for_the_whole_year(fault, years):
    rows = drawn(seasonal, end_month=3, n=60_000, square=True, fault=fault, fault_years=years)
    advice = recal.advise(**rows)
    assert advice.verdict == "update"
    assert logit(new_risk(advice)) - logit(0.2) == pytest.approx(fault, abs=0.1)


def test_a_high_season_since_a_mended_fault_is_no_fault():
    rows = drawn(seasonal, end_month=3, n=60_000, square=True, fault=1, fault_years=(99, 0.5))
    advice = recal.advise(**rows)
    assert (advice.verdict != "update", advice.over_time.seasonally_adjusted) == (True, True)
    assert "weighted to take the season out" in advice.reason
    assert new_risk(advice) == pytest.approx(0.2, abs=0.015)


def test_a_season_at_one_site_is_that_sites_alone():
    generator = np.random.default_rng(0)
    sites = [seasonal(generator, 2, size=size) for size in (0.4, 0)]
    history = make_sample(**joined(*sites)).history
    spread = [history.season[history.rows.group == site].std() for site in (0, 1)]
    assert spread == pytest.approx([0.4 / np.sqrt(2), 0], abs=0.08)


@pytest.mark.parametrize("years", [(0.4, 0), (1.3, 0.8)])
def test_a_fault_that_came_once_is_no_season(years):
    rows = drawn(seasonal, end_month=2, years=2, size=0, fault=0.7, fault_years=years)
    assert not make_sample(**rows).history.season.any()


def test_the_seasons_weights_restore_the_chances_of_each_outcome():
    p, shift = np.array([0.02, 0.5, 0.9]), np.array([0.3, -1, 2])
    shifted = expit(logit(p) + shift)
    assert_allclose(shifted * out_of_season(np.ones(3), p, shift), p)
    assert_allclose((1 - shifted) * out_of_season(np.zeros(3), p, shift), 1 - p)


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"every": 0.25},
        {"regular": False},
        {"dropout": 0.15},
        {"every": 0, "known_until": 0.5},
        {"years": 8, "horizon": 5},
    ],
)
def test_follow_up_that_lags_behind_the_events_is_set_aside(design):
    advice = recal.advise(**drawn(visited, **design))
    assert advice.verdict != "update"
    assert new_risk(advice) == pytest.approx(0.2, abs=0.03)
    assert "follow-up stops at their last visit" in advice.warnings[0]


def test_a_fault_is_found_in_spite_of_a_lag():
    advice = recal.advise(**drawn(visited, fault=0.7))
    assert advice.verdict == "update"
    assert new_risk(advice) == pytest.approx(expit(logit(0.2) + 0.7), abs=0.03)


def test_a_lag_at_every_date_gives_the_model_the_benefit_of_the_doubt():
    rows = drawn(visited, n=200_000, years=0.5, closed_for=0.7, regular=False)
    advice = recal.advise(**rows)
    assert advice.observed_to_expected.low > 1
    assert (advice.verdict, new_risk(advice)) == ("undecided", pytest.approx(0.2, abs=0.01))


def test_a_lag_at_one_site_costs_the_other_no_rows():
    generator = np.random.default_rng(0)
    advice = recal.advise(**joined(visited(generator, n=600), visited(generator, n=6000, every=0)))
    assert advice.groups["0"].n < 450
    assert advice.groups["1"].n == 6000
    assert "in some groups" in advice.warnings[0]


def test_a_true_rise_with_follow_up_that_is_up_to_date_is_no_lag():
    rows = drawn(visited, n=20_000, every=0, fault=0.7, fault_years=1.5)
    advice = recal.advise(**rows | {"dates": np.floor(rows["dates"] * 4)})
    assert (advice.verdict, advice.warnings) == ("update", ())


@pytest.mark.parametrize("before", [0, 0.7])
def test_a_change_too_recent_to_judge_is_never_an_update(before):
    rows = drawn(visited, every=0, fault=1.5, fault_years=0.75)
    advice = recal.advise(**rows | {"p": expit(logit(rows["p"]) - before)})
    assert (advice.verdict, advice.over_time.too_recent) == ("undecided", True)
    assert "Ask again when more have" in advice.reason
    assert new_risk(advice) == pytest.approx(expit(logit(0.2) + before), abs=0.04)
