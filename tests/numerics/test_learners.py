import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import recal
from recal.numerics.learners import LEARNERS, impute

ORACLES = {
    "logistic": LogisticRegression(C=1, solver="newton-cholesky", tol=1e-12),
    "naive_bayes": GaussianNB(),
}


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("cohort", ["wdbc", "transfusion", "pima"])
def test_learners_match_scikit_learn(name, cohort):
    cohort = recal.load_cohort(cohort)
    train, y, new = cohort.X[::3], cohort.y[::3], cohort.X[1::3]
    expected = make_pipeline(StandardScaler(), ORACLES[name]).fit(train, y).predict_proba(new)
    assert_allclose(
        LEARNERS[name](train.T[None], y[None], new.T[None])[0], expected[:, 1], atol=1e-6
    )


@pytest.mark.parametrize("learner", LEARNERS.values())
def test_a_constant_column_changes_nothing(learner):
    pima = recal.load_cohort("pima")
    X, y = pima.X.T[None], pima.y[None]
    padded = np.concatenate([X, np.full_like(X[:, :1], 0.1)], axis=1)
    assert_allclose(learner(padded, y, padded), learner(X, y, X), atol=1e-8)


@pytest.mark.parametrize("learner", LEARNERS.values())
def test_a_column_that_was_constant_in_training_is_ignored_however_far_it_moves(learner):
    pima = recal.load_cohort("pima")
    X, y = pima.X.T[None], pima.y[None]
    train, new = (np.concatenate([X, np.full_like(X[:, :1], v)], axis=1) for v in (0, 1e5))
    assert_allclose(learner(train, y, new), learner(X, y, X), atol=1e-8)


@pytest.mark.parametrize("learner", LEARNERS.values())
def test_a_predictors_origin_and_unit_change_nothing(learner):
    pima = recal.load_cohort("pima")
    X, y = pima.X.T[None], pima.y[None]
    moved = X.copy()
    moved[:, 1] += 1e9
    moved[:, 2] *= 1e-9
    assert_allclose(learner(moved, y, moved), learner(X, y, X), atol=1e-7)


@pytest.mark.parametrize("learner", LEARNERS.values())
@pytest.mark.parametrize("order", "CF")
def test_identical_patients_get_identical_risks(learner, order):
    generator = np.random.default_rng(0)
    for columns in (1, 2, 5, 9, 17, 30):
        kinds = generator.normal(size=(columns, 6))
        for rows in range(100, 108):
            kind = generator.integers(6, size=rows)
            X = np.asarray(kinds[:, kind], order=order)[None]
            y = (generator.random((1, rows)) < (kind + 1) / 8).astype(float)
            assert len(np.unique(learner(X, y, X))) <= 6


def test_gaps_take_the_training_median_or_zero():
    train = np.array([[[1, 2, 9, np.nan], [1, 4, np.nan, np.nan], [np.nan] * 4]])
    _, new = impute(train, np.array([[[np.nan, 100.0]] * 3]))
    assert_array_equal(new[0], [[2, 100], [2.5, 100], [0, 100]])
