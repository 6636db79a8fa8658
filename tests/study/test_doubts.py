"""`compare` doubts a faulty cohort or learner before it answers, and no sound one."""

import re

import numpy as np
import pandas as pd
import pytest
from samples import patients
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import recal
from recal.study.cohorts import bundled_files
from recal.study.doubts import about_identical_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = 600
ONCE = patients(ROWS)
DIED = ONCE["died"]
LUCK = np.random.default_rng(1).random(ROWS)
DAYS = pd.Series(np.arange(ROWS) * 37 % 365)
DATES = pd.Timestamp("2020") + pd.to_timedelta(DAYS, "D")


def as_cohort(frame):
    return recal.Cohort("mine", frame.drop(columns="died"), frame["died"])


@pytest.fixture(params=["frame", "file"])
def load(request, tmp_path):
    def from_file(frame):
        frame.to_csv(tmp_path / "mine.csv", index=False)
        return recal.load_cohort(tmp_path / "mine.csv", "died")

    return from_file if request.param == "file" else as_cohort


def study_of(cohort, learner="logistic"):
    return recal.compare(learner, cohort, [50], ["platt"], repeats=3)


def the_doubt(study):
    """Its one doubt, which must lead every form of the answer and leave no claim after it."""
    (doubt,) = study.doubts
    assert str(study).startswith(doubt)
    assert re.match("<div[^>]*><p><strong>Doubt about", study._repr_html_())
    assert "no answer while that doubt stands" in study.answer.split("\n\n")[1]
    assert study.break_even().frame["Pays from"][0] == "in doubt"
    assert not re.search("(inf|nan)%|recalibration pays", f"{study} {study.break_even()}")
    return doubt


def visits(name):
    """Three rows for each patient, no two of them alike."""
    frame = ONCE.assign(**{name: 1000 + np.arange(ROWS)}).loc[ONCE.index.repeat(3)]
    return frame.assign(age=frame["age"] + np.linspace(0, 1, len(frame)))


@pytest.mark.parametrize(
    "name",
    ["patient_id", "ID", "MRN", "subjectId", "hadm_id", "Patient Ref", "URN", "pseudonym", "name"],
)
def test_an_identifier_that_repeats_is_named(load, name):
    assert f"{name!r} repeats: 1,800 rows hold 600 patients" in the_doubt(
        study_of(load(visits(name)))
    )


def test_a_false_alarm_can_be_dismissed():
    study = recal.compare("logistic", as_cohort(visits("ID")), [50], repeats=3, ignore=["ID"])
    assert (study.doubts, "no answer" in study.answer) == ([], False)
    assert "Dismissed, for mine: 'ID' repeats" in study.answer


def test_an_identifier_counts_wherever_it_is_and_whatever_the_outcomes(tmp_path):
    frame = visits("patient_id").assign(died=np.resize(DIED[:599], 3 * ROWS))
    frame.to_csv(tmp_path / "mine.csv", index=False)
    ignored = recal.load_cohort(tmp_path / "mine.csv", ignore=["patient_id"])
    for cohort in (ignored, as_cohort(frame.set_index("patient_id"))):
        assert "'patient_id' repeats" in the_doubt(study_of(cohort))
        assert study_of(cohort.subset(np.arange(0, 3 * ROWS, 3))).doubts == []


@pytest.mark.parametrize(
    "again", [ONCE, ONCE[:150], ONCE[DIED == 1]], ids=["all", "some", "events"]
)
def test_identical_rows_need_no_identifier(load, again):
    frame = pd.concat([ONCE, again], ignore_index=True).reset_index(names="row")
    assert "rows repeat another" in the_doubt(study_of(load(frame)))


COPIES = {
    "words": DIED.map({0: "Alive", 1: "Dead"}),
    "numbers": DIED + 1,
    "inverted": DIED == 0,
    "gaps": DIED.where(LUCK > 0.2),
    "slips": DIED.where(LUCK > 0.03, 1 - DIED),
    "destination": (DAYS % 4).map(dict(enumerate("ABCD"))).where(DIED == 0, "morgue"),
    "date": DATES.where(DIED == 1),
    "cause, if known": (DAYS % 2).map({0: "heart", 1: "lung"}).where((DIED == 1) & (LUCK > 0.4)),
    "days, or a code": DAYS.where(DIED == 1, 99).where(LUCK > 0.01, 99),
    "follow-up": DAYS + 365 * (1 - DIED),
    "survivors only": DAYS.where(DIED == 0),
}


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_of_the_outcome_is_named(load, kind):
    study = study_of(load(ONCE.assign(extra=COPIES[kind])), DecisionTreeClassifier())
    assert "with ignore=['extra']" in the_doubt(study)


def test_an_outcome_that_is_spread_over_two_columns_is_noticed():
    coin = (LUCK > 0.5).astype(int)
    cohort = recal.Cohort("mine", np.column_stack([coin, coin ^ DIED]), DIED)
    assert "almost never wrong" in the_doubt(study_of(cohort, DecisionTreeClassifier()))


def backwards(X, y):
    model = GaussianNB().fit(X, y)
    return lambda new: model.predict_proba(new)[:, 0]


@pytest.mark.parametrize("cohort", [as_cohort(ONCE), ["pima", "haberman"], "saheart"])
def test_a_backwards_learner_is_doubted_and_the_baseline_is_not(cohort):
    study = study_of(cohort, backwards)
    assert "ranks patients backwards" in the_doubt(study)
    assert study.break_even().frame["Pays from"][1] != "in doubt"


@pytest.mark.release
def test_a_learner_with_no_skill_is_seldom_called_backwards():
    generator = np.random.default_rng(0)
    noise = (
        recal.Cohort("noise", generator.normal(size=(200, 4)), generator.random(200) < 0.4)
        for _ in range(60)
    )
    assert sum(bool(study_of(cohort).doubts) for cohort in noise) <= 3


def test_a_small_cohort_of_coarse_and_related_scores_is_not_taken_for_repeats():
    cytology, generator = recal.load_cohort("wisc_original"), np.random.default_rng(0)
    for _ in range(20):
        rows = generator.permutation(len(cytology.y))[:200]
        once, twice = (cytology.subset(chosen) for chosen in (rows, np.append(rows, rows[:60])))
        assert list(about_identical_rows(once.frame, once.y)) == []
        assert list(about_identical_rows(twice.frame, twice.y)) != []


def test_ordinary_columns_raise_no_doubt(load):
    frame = ONCE.assign(
        patient_id=np.arange(ROWS).clip(3),
        site_id=DAYS % 40,
        lipid=DAYS,
        seen=DATES,
        strong_test=DIED.where(LUCK > 0.15, 1 - DIED),
        seldom_measured=DAYS.where(LUCK < 0.1 + 0.4 * DIED),
        empty=np.nan,
    )
    assert study_of(load(frame.sort_values("died"))).doubts == []


@pytest.mark.parametrize("name", bundled_files())
def test_no_bundled_cohort_is_doubted(name):
    assert study_of(name, "naive_bayes").doubts == []
