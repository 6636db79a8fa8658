import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import t
from statsmodels.stats.meta_analysis import combine_effects

import recal


def test_pooling_matches_statsmodels():
    effects, errors = np.array([0.1, 0.5, -0.2, 0.9]), np.array([0.1, 0.2, 0.15, 0.3])
    ours, theirs = recal.pool(effects, errors), combine_effects(effects, errors**2, method_re="dl")
    assert_allclose(
        [ours.estimate, ours.tau_squared, ours.i_squared],
        [theirs.mean_effect_re, theirs.tau2, theirs.i2],
    )
    assert_allclose([ours.ci_low, ours.ci_high], theirs.conf_int(use_t=False)[1])
    assert_allclose(ours.hartung_knapp, theirs.conf_int(use_t=True)[3])
    spread = np.sqrt(theirs.tau2 + theirs.sd_eff_w_re**2)
    assert_allclose(ours.prediction, t.interval(0.95, 2, ours.estimate, spread))


def test_no_heterogeneity():
    pooled = recal.pool([0.1, 0.11, 0.12], np.sqrt([0.01, 0.02, 0.04]))
    assert (pooled.tau_squared, pooled.i_squared) == (0, 0)
    assert_allclose([pooled.estimate, pooled.standard_error], [0.105714, 0.075593], atol=1e-6)


def test_one_effect_pools_to_itself():
    pooled = recal.pool([0.3], [0.1])
    assert_allclose([pooled.estimate, pooled.standard_error, pooled.i_squared], [0.3, 0.1, 0])


def test_one_dominant_weight():
    # With two effects, τ² = (difference² − both variances) / 2.
    assert recal.pool([0, 1], [1e-12, 0.1]).tau_squared == pytest.approx(0.495)


@pytest.mark.parametrize(("errors", "cause"), [([0.1, 0], "above zero"), ([0.1], "lengths differ")])
def test_bad_standard_errors(errors, cause):
    with pytest.raises(recal.InputError, match=cause):
        recal.pool([0.1, 0.2], errors)
