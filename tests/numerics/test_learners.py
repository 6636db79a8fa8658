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


def test_gaps_take_the_training_median_or_zero():
    train = np.array([[[1, 2, 9, np.nan], [1, 4, np.nan, np.nan], [np.nan] * 4]])
    _, new = impute(train, np.array([[[np.nan, 100.0]] * 3]))
    assert_array_equal(new[0], [[2, 100], [2.5, 100], [0, 100]])
