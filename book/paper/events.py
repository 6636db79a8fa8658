"""Separating the effect of rows from that of events."""

import numpy as np
import pandas as pd
import statsmodels.api as sm


def doubling_effects(results: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """Regress one cohort's `outcome` on log₂ rows and log₂ expected events.

    Repeats that share a base model are a cluster.
    """
    design = sm.add_constant(np.log2(results[["n_cal", "expected"]]))
    clusters = results.groupby(["kept", "repeat"]).ngroup()
    fit = sm.OLS(results[outcome], design).fit(cov_type="cluster", cov_kwds={"groups": clusters})
    return pd.DataFrame({"effect": fit.params, "se": fit.bse})
