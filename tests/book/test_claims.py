from copy import deepcopy

import pytest

from paper.claims import verdicts
from paper.judging import Check, judge, near
from paper.reruns import rerun
from recal.study.parallel import run_tasks


@pytest.fixture(scope="module")
def reruns():
    return run_tasks(rerun, [(0, True), (1, True)], jobs=2)


def test_verdicts_follow_the_results(reruns):
    before = verdicts(reruns).set_index("No.")["Verdict"]
    altered = deepcopy(reruns)
    for run in altered:
        run.ece["change"] = -1.0 - run.ece["change"]
        run.naive_bayes["change"] -= 1
    after = verdicts(altered).set_index("No.")["Verdict"]
    assert len(before) == 22
    assert (before[3] != "fails", after[3]) == (True, "fails")
    assert (before[16] != "holds", after[16]) == (True, "holds")
    assert before[17] == after[17]


@pytest.mark.parametrize(
    ("means", "indivisible", "verdict"),
    [
        ([1, 2], False, "holds"),
        ([1, -1], False, "partly"),
        ([1, -1], True, "fails"),
        ([0, -1], False, "fails"),
        ([1, 0], False, "undecided"),
    ],
)
def test_the_four_verdicts(means, indivisible, verdict):
    checks = [[Check("it", mean + noise, low=0) for mean in means] for noise in (-0.1, 0, 0.1)]
    assert judge(checks, indivisible).verdict == verdict


def test_a_published_figure_is_allowed_its_own_noise():
    def judged(published):
        return judge([[near("it", value, published, 2)] for value in (0.9, 1, 1.1)])

    assert judged(1.3) == ("holds", 1, "Checks passed: 1 of 1.")
    assert judged(1.5)[:2] == ("fails", pytest.approx(1 / 3))
    assert judged(1.5).reason.endswith("it is 1, where the manuscript has 1.5.")
