"""Inputs that several test files share."""

from pathlib import Path

import numpy as np
from hypothesis import strategies as st
from scipy.special import expit

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "data" / "example" / "long_beach.csv"

D_P = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
D_Y = [0, 0, 0, 1, 0, 0, 1, 0, 1, 1]

_risks = st.floats(0, 1) | st.sampled_from([0.0, 1.0, 0.5, 0.3, 1e-320, 1e-13])
any_sets = st.lists(st.tuples(_risks, st.integers(0, 1)), min_size=1, max_size=40).map(
    lambda rows: np.array(rows).T
)
two_class_sets = any_sets.filter(lambda rows: 0 < rows[1].mean() < 1)


def simulated(shape, intercept=0.0, slope=1.0, seed=0):
    """Predictions with logit N(−1, 1.2²), and outcomes whose true logit is a line in it."""
    generator = np.random.default_rng(seed)
    score = generator.normal(-1, 1.2, shape)
    return expit(score), 1.0 * (generator.random(shape) < expit(intercept + slope * score))
