import logging
import os
import random
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import lxml.html
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from pandas.testing import assert_frame_equal
from samples import patients
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import recal
from recal.display.answer import break_even_row, headline, record
from recal.study.findings import Finding, Payoff
from recal.study.own_cohorts import Setting
from recal.study.splits import Fresh

SMALL = {"cohorts": "cleveland", "sizes": [50], "repeats": 3}


@pytest.fixture(scope="module")
def mine():
    frame = patients(900)
    return recal.Cohort("mine", frame.drop(columns="died"), frame["died"])


def distorted(shift):
    """A logistic model whose logits are all too high by `shift`."""

    def learner(X, y):
        model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
        return lambda new: 1 / (1 + np.exp(-model.decision_function(new) - shift))

    return learner


def test_the_papers_cohorts_give_run_grids_numbers():
    options = {"cohorts": ["pima", "haberman"], "repeats": 3, "maps": ["platt", "isotonic"]}
    results = recal.compare({"Mine": GaussianNB()}, **options).results
    assert list(results["learner"].unique()) == ["Mine", "Logistic regression"]
    for name, learner in (("Mine", GaussianNB()), ("Logistic regression", "logistic")):
        own = results[results["learner"] == name].drop(columns="learner").reset_index(drop=True)
        assert_frame_equal(own, recal.run_grid(learner, **options), check_exact=True)


def test_a_change_is_a_share_of_the_score_in_the_same_cohorts():
    study = recal.compare("logistic", ["wisc_original", "haberman"], sizes=[25, 200], repeats=3)
    largest = study.results.query("n_cal == 200")
    assert set(largest["cohort"]) == {"wisc_original"}
    scores = largest.groupby("map")["brier"].mean()
    shown = study.break_even().frame.set_index("Map")["Brier change there"]
    share = float(shown["isotonic"].replace("−", "-").rstrip("%")) / 100
    assert share == pytest.approx(scores["isotonic"] / scores["none"] - 1, rel=0.05)


def test_the_answer_names_the_learner_and_matches_a_known_fault():
    frame = patients(6000)
    cohort = recal.Cohort("mine", frame.drop(columns="died"), frame["died"])
    learners = {"Too high": distorted(0.5)}
    study = recal.compare(learners, cohort, maps=["intercept", "isotonic"], train=1800)
    faulty = study.answer.splitlines()[0]
    assert faulty.startswith("Too high, on mine: recalibration pays for a model trained on 1,800 ")
    # Half a logit moves these risks by about nine points.
    assert 8 < float(faulty.split("off by ")[1].split()[0]) < 10.5
    assert "recalibration pays" not in study.answer.split("\n\n")[1]
    assert "Isotonic shows harm at the largest size" in study.answer.split("\n\n")[1]
    sizes = study.break_even().frame.set_index(["Learner", "Map"])["Pays from"]
    assert 50 < int(sizes["Too high", "isotonic"].removeprefix("about ")) < 250
    assert sizes["Logistic regression", "isotonic"] == "harm at the largest size"


@pytest.mark.parametrize(
    ("gain", "margin", "words"),
    [
        (0.02, 0.01, "pays {}. "),
        (0.01, 0.008, "pays {}, though perhaps only slightly. "),
        (0.004, 0.001, "pays {}, but only slightly. "),
        (0.001, 0.002, "shows no clear gain {}, with up to 100 new patients, but these repeats"),
        (-0.003, 0.002, "does not pay {}, with up to 100 new patients."),
    ],
)
def test_the_headline_claims_no_more_than_the_interval(gain, margin, words):
    payoff = Payoff(
        50, 40, 90 if gain > margin else np.inf, change=-0.2 * gain, margin=0.2 * margin
    )
    found = Finding(0.2, pd.DataFrame(), {"platt": payoff})
    setting = Setting([recal.load_cohort("pima")], [100], Fresh())
    expected = words.format("for a model trained on 230 patients")
    assert headline(setting, found).startswith(f"recalibration {expected}")


@pytest.mark.parametrize(
    ("sizes", "start", "span", "words"),
    [
        ((124, 124, 124), "124 or fewer", "up to 124", "pays already with 124 patients"),
        ((124, 124, 141), "124 or fewer", "up to 150", "pays from {} patients (range {})"),
        ((124.5, 124, 195.5), "about 124", "up to 196", "pays from {} patients (range {})"),
        ((152, 139, 171), "about 150", "130 to 180", "pays from {} patients (range {})"),
        ((143, 124, np.inf), "no clear gain", "–", "shows {};"),
    ],
)
def test_table_and_prose_give_one_break_even_and_claim_no_more(sizes, start, span, words):
    payoff = Payoff(*sizes, change=-0.004, margin=0.002)
    found = Finding(0.2, pd.DataFrame(), {"platt": payoff})
    setting = Setting([recal.load_cohort("pima")], [124, 196], Fresh())
    assert f"Platt {words.format(start, span)}" in record("platt", setting, found)
    row = break_even_row(payoff, setting.sizes, found.brier, doubted=False)
    assert (row["Pays from"], row["95% range"]) == (start, span)


@pytest.mark.parametrize("source", ["simulated", "pima", "rotterdam_gbsg"])
def test_a_name_changes_no_number(mine, tmp_path, source):
    cohort = mine if source == "simulated" else recal.load_cohort(source)
    cohort.frame.assign(y=cohort.y).to_csv(tmp_path / "a copy.csv", index=False)
    renamed = [recal.Cohort(name, cohort.frame, cohort.y) for name in ("other", "wdbc")]
    # A file cannot say in which order a category's values come.
    for one in [*renamed, *[tmp_path / "a copy.csv"] * (cohort is not mine)]:
        first, second = (recal.compare("logistic", c, repeats=2).results for c in (cohort, one))
        assert_frame_equal(first.drop(columns="cohort"), second.drop(columns="cohort"))


def test_a_size_that_cannot_be_spared_is_left_out_and_named():
    study = recal.compare("logistic", sizes=[50, 200, 800], repeats=2)
    assert set(study.results["n_cal"]) == {50, 200}
    assert "too few patients to try 800 or more" in study.answer


def test_free_text_in_a_file_reaches_a_raw_learner(tmp_path):
    frame, generator = patients(400), np.random.default_rng(0)
    told = np.where(generator.random(400) < 0.1 + 0.6 * frame["died"], "frail", "well")
    frame["note"] = ["", "12", *(f"seen in bed {row}, {told[row]}" for row in range(2, 400))]
    frame.to_csv(tmp_path / "notes.csv", index=False)
    with pytest.warns(UserWarning, match="raw=True will see note"):
        cohort = recal.load_cohort(tmp_path / "notes.csv")
    assert cohort.frame["note"].tolist() == frame["note"].tolist()
    words = make_column_transformer((TfidfVectorizer(), "note"))
    study = recal.compare(make_pipeline(words, LogisticRegression()), cohort, raw=True, repeats=2)
    assert study.doubts == []
    assert study.results.query("map == 'none'")["brier"].max() < frame["died"].var()


@pytest.mark.parametrize(("other", "drops_out"), [("haberman", True), ("wdbc", False)])
def test_the_headline_says_when_a_cohort_cannot_supply_its_size(other, drops_out):
    answer = recal.compare("logistic", ["pima", other], [25, 200], ["platt"], repeats=3).answer
    first = answer.splitlines()[0]
    assert ("200 new patients (which 1 of the cohorts can supply)" in first) == drops_out
    assert ("Where one drops out" in answer) == drops_out


class Lucky:
    """A map whose tiny random moves are as likely to help as to harm."""

    def __init__(self, seed):
        self.coin = np.random.default_rng(seed)

    def __deepcopy__(self, memo):
        return self

    def fit(self, p, y):
        return self

    def predict(self, p):
        return p + self.coin.normal(0, 1e-6, len(p))


@pytest.mark.release
def test_the_luckiest_of_many_useless_maps_is_seldom_said_to_pay(mine):
    said = 0
    for seed in range(20):
        maps = {f"map {place}": Lucky([seed, place]) for place in range(30)}
        said += "pays" in recal.compare("logistic", mine, [25], maps, 6, seed, train=270).answer
    # One run in 40 is expected. Taken one by one, some map would pass in half of the runs.
    assert said <= 2


def test_only_a_rare_outcome_gets_six_decimals():
    frame = patients(10_000, intercept=-5.3)
    rare = recal.Cohort("rare", frame.drop(columns="died"), frame["died"])
    for cohort, decimals in ((rare, 6), ("wdbc", 4)):
        page = recal.compare("logistic", cohort, [100], ["platt"]).table2().html
        change = lxml.html.fromstring(page).xpath("//tbody//td")[-3].text_content()
        assert len(change.partition(".")[2]) == decimals


def test_two_repeats_do_not_claim_certainty(mine):
    answer = recal.compare(distorted(0.3), mine, [100], ["platt"], repeats=2, train=270).answer
    assert "these repeats cannot rule out a gain" in answer.splitlines()[0]


@pytest.mark.parametrize("name", ["rare", "pima"])
def test_a_rare_outcome_keeps_its_prevalence_and_gets_large_sizes(name):
    frame = patients(10_000, intercept=-5.3)
    rare = recal.Cohort(name, frame.drop(columns="died"), frame["died"])
    assert 0.008 < rare.y.mean() < 0.012
    study = recal.compare("logistic", rare, train=3000)
    assert sorted(study.results["n_cal"].unique()) == [200, 400, 800, 1600, 3200]
    assert "never redrawn" in study.answer

    small = recal.compare("logistic", rare, [25], repeats=200, train=3000).results
    assert small["minority_events"].mean() / 25 == pytest.approx(rare.y.mean(), rel=0.35)
    assert abs(small.query("map == 'anchored'")["delta_ece"].mean()) < 0.001
    unfitted = small.query("minority_events == 0 and map in ('platt', 'isotonic')")
    assert len(unfitted) > 100
    assert (unfitted["delta_brier"] == 0).all()


def test_a_learner_gets_named_numbers_or_the_readers_own_columns(mine):
    seen = []

    def learner(X, y):
        seen.append(X)
        return lambda new: np.full(len(new), y.mean())

    assert "Text became indicators" in recal.compare(learner, mine, [25], repeats=2).answer
    assert list(seen[0].columns) == ["age", "BMI [kg/m2]", "sex_M", "stage_II", "stage_over_II"]
    assert seen[0].notna().all(axis=None)
    fits = len(seen)
    recal.compare(learner, mine, [25], repeats=2, raw=True)
    assert seen[fits].dtypes.equals(mine.frame.dtypes)
    assert seen[fits]["BMI [kg/m2]"].isna().any()
    assert seen[fits]["age"].tolist() == seen[0]["age"].tolist()


def test_a_pipeline_by_name_on_a_file(tmp_path):
    patients(900).to_csv(tmp_path / "mine.csv", index=False)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), ["age", "BMI [kg/m2]"]),
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")),
    )
    pipeline = make_pipeline(columns, LogisticRegression())
    study = recal.compare({"Mine": pipeline}, tmp_path / "mine.csv", raw=True, repeats=3)
    ours, baseline = study.results.query("map == 'none'").groupby("learner")["brier"].mean()
    assert ours == pytest.approx(baseline, rel=0.02)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "svc"])
def test_other_libraries_work_and_say_at_most_one_line(mine, capfd, caplog, library):
    learner = {
        "lightgbm": lambda: LGBMClassifier(n_estimators=20, n_jobs=1),
        "xgboost": lambda: pytest.importorskip("xgboost").XGBClassifier(n_estimators=9, n_jobs=1),
        "svc": lambda: make_pipeline(
            StandardScaler(), CalibratedClassifierCV(SVC(), ensemble=False)
        ),
    }[library]()
    with warnings.catch_warnings(record=True) as caught:
        study = recal.compare({"Mine": learner}, mine, [50], repeats=3)
    assert study.results.query("map == 'none'")["brier"].max() < 0.3
    assert (caught, *capfd.readouterr()) == ([], "", "")
    assert len(caplog.records) == (library == "lightgbm")


def noisy(X, y):
    warnings.warn(f"only {len(X)} rows", stacklevel=1)
    print("printed", y.sum())
    os.write(2, b"from C\n")
    logging.getLogger("noisy").warning("logged")
    return lambda new: np.full(len(new), 0.4)


@pytest.mark.parametrize("workers", ["none", "jobs", "threads"])
def test_messages_shrink_to_one_line(capfd, caplog, workers):
    handler = logging.StreamHandler(sys.stderr)
    logging.getLogger("noisy").addHandler(handler)
    with ThreadPoolExecutor(2) as pool:
        options = {"none": {}, "jobs": {"jobs": 2}, "threads": {"executor": pool}}[workers]
        study = recal.compare({"Noisy": noisy}, ["pima", "wdbc"], repeats=6, **options)
    assert capfd.readouterr() == ("", "")
    kinds = {message.split()[0] for message in study.messages["Noisy"]}
    assert kinds == {"UserWarning:", "printed", "from", "logged"}
    (line,) = (record.getMessage() for record in caplog.records if record.name == "recal")
    assert line.startswith("While fitting, Noisy said: UserWarning: only ")
    logging.getLogger("noisy").warning("heard again")
    logging.getLogger("noisy").removeHandler(handler)
    assert capfd.readouterr().err == "heard again\n"


class Jittered:
    def fit(self, p, y):
        self.noise = np.random.rand() + random.random()  # noqa: NPY002

    def predict(self, p):
        return p * self.noise / 2


class OwnGenerator(Jittered):
    def __init__(self):
        self.random_state = None

    def fit(self, p, y):
        self.noise = np.random.default_rng(self.random_state).random()


@pytest.mark.parametrize("run", [recal.run_grid, lambda *a, **k: recal.compare(*a, **k).results])
def test_two_runs_agree_whatever_is_random(run):
    search = GridSearchCV(
        Pipeline([("model", LogisticRegression())]),
        {"model": [RandomForestClassifier(3), RandomForestClassifier(4)]},
        cv=StratifiedKFold(2, shuffle=True),
    )
    options = {**SMALL, "maps": [Jittered(), OwnGenerator()]}
    first = run(search, **options)
    before = random.getstate()
    assert_frame_equal(run(search, **options), first, check_exact=True)
    assert random.getstate() == before
    assert first.query("map == 'owngenerator'")["delta_brier"].is_unique
    assert search.cv.random_state is None
    with ThreadPoolExecutor(2) as pool:
        options = {"cohorts": "pima", "sizes": [25, 50], "repeats": 3}
        assert_frame_equal(run(search, **options, executor=pool), run(search, **options))


def test_a_classifier_as_a_map_is_scored_on_its_probabilities():
    results = recal.run_grid(maps=[LogisticRegression(C=100), "platt"], **SMALL)
    scores = results.groupby("map")["brier"].mean()
    assert scores["logisticregression"] == pytest.approx(scores["platt"], abs=0.01)


@pytest.mark.parametrize("maps", [["beta"], {"Same": Jittered(), "Own": OwnGenerator()}])
@pytest.mark.parametrize("mixed", [False, True])
def test_every_table_and_figure_for_any_maps_and_cohorts(mine, maps, mixed):
    cohorts = ["pima", mine, "wdbc"] if mixed else mine
    study = recal.compare(["naive_bayes", distorted(1)], cohorts, maps=maps, repeats=2)
    for exhibit in (study.table2(), study.table3("brier"), study.table4()):
        assert exhibit.frame["Learner"].nunique() == 3
        assert "nan" not in repr(exhibit).lower()
    assert ("I²" in study.table4().frame) == mixed
    assert len(study.figure().axes) == 3 * (1 + mixed)
    assert [len(one.axes) for one in (study.figure1(), study.figure2("brier"))] == [3, 3]
    assert len(study.figure4().axes[0].get_legend().texts) == 3


def test_table_2_holds_the_means_of_the_results(mine):
    study = recal.compare("naive_bayes", mine, [50], ["platt"], repeats=4)
    changes = study.results.query("map == 'platt'").groupby("learner", sort=False)["delta_brier"]
    for shown in (study.table2("brier"), study.table4("brier")):
        assert shown.frame["Change"].tolist() == pytest.approx(changes.mean().tolist())


def test_a_map_that_changes_nothing_can_be_shown():
    class Unchanged(Jittered):
        def predict(self, p):
            return p

    study = recal.compare("logistic", ["pima", "wdbc"], maps=[Unchanged()], repeats=2)
    assert (study.table4().frame["Change"] == 0).all()


def test_names_stay_text_and_may_repeat_the_baselines():
    name = "<script>x</script> $a$"
    study = recal.compare({name: "naive_bayes", "Logistic regression": distorted(0)}, **SMALL)
    page = lxml.html.fromstring(study._repr_html_())
    assert page.xpath("//script") == []
    assert page.text_content().startswith(name)
    assert [len(page.xpath(f"//{tag}")) for tag in ("table", "img")] == [1, 1]
    assert study.results["learner"].nunique() == 3


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"learners": SVC()}, r"CalibratedClassifierCV\(SVC\(\), ensemble=False\)"),
        ({"learners": [GaussianNB(), GaussianNB()]}, "a name of its own"),
        ({"learners": lambda X, y: GaussianNB().fit(X, y).predict}, "use predict_proba"),
        ({"learners": lambda X, y: X[:, 0]}, r"X.to_numpy\(\)"),
        ({"learners": {"Mine": lambda X, y: X["sex"]}}, r"(?s)^Mine: .*KeyError.*Pass raw=True"),
        ({"learners": GridSearchCV(GaussianNB(), {}), "raw": True}, "(?s)string.*leave out raw"),
        ({"maps": [RidgeClassifier()]}, "class labels"),
        ({"maps": []}, "name at least one"),
        ({"cohorts": patients(100)}, r"recal.Cohort\("),
        ({"cohorts": "absent.csv"}, "give its full path"),
        ({"cohorts": "tiny.csv"}, r"50 rows.*sizes=\[20\]"),
        ({"cohorts": "unnamed.csv"}, r"outcome= in recal.load_cohort\('unnamed.csv'"),
        ({"cohorts": recal.Cohort("few", np.eye(500, 2), np.arange(500) < 4)}, "at least 10"),
        ({"sizes": [5000]}, r"sizes=\[360\]"),
        ({"repeats": 1}, "try repeats=20"),
        ({"train": 900}, "900 rows, too few to train on 900.*Without train="),
        ({"train": 0.8}, "a training size must be"),
        ({"train": []}, "train is empty"),
        ({"learners": LGBMClassifier(early_stopping_rounds=5)}, "(?s)^(?!.*raw=).*function"),
    ],
)
def test_a_mistake_gets_a_short_remedy(mine, tmp_path, monkeypatch, options, remedy):
    monkeypatch.chdir(tmp_path)
    patients(50, intercept=0).to_csv("tiny.csv", index=False)
    patients(50).rename(columns={"died": "fate"}).to_csv("unnamed.csv", index=False)
    with pytest.raises(recal.InputError, match=remedy) as caught:
        recal.compare(**{"learners": "naive_bayes", "cohorts": mine, **options})
    assert len(str(caught.value)) < 600
    assert (len(caught.traceback), caught.value.__cause__) == (2, None)


def test_dates_and_free_text_are_kept_for_raw_learners_only():
    frame = patients(60).drop(columns="died")
    frame = frame.assign(seen=pd.date_range("2020", periods=60), note=[f"n{i}" for i in range(60)])
    with pytest.warns(UserWarning, match="raw=True will see seen, note"):
        cohort = recal.Cohort("mine", frame, np.arange(60) % 2)
    assert cohort.X.shape == (60, 5)
    assert_frame_equal(cohort.subset(np.arange(9)).frame, frame[:9])


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_a_frozen_learner_runs_but_is_doubted(wrap):
    cleveland = recal.load_cohort("cleveland")
    frozen = wrap(FrozenEstimator(GaussianNB().fit(np.nan_to_num(cleveland.X), cleveland.y)))
    study = recal.compare({"Old": frozen}, **SMALL)
    assert "its own training rows" in study.answer.partition("\n")[0]
    assert "Old, on Cleveland: recalibration" not in study.answer
    assert (
        "Old, on Cleveland: recal"
        in recal.compare({"Old": frozen}, **SMALL, ignore=["frozen"]).answer
    )
    with pytest.raises(recal.InputError, match="its own training rows"):
        recal.run_grid(frozen, ["cleveland"], [50], repeats=2)
