"""The advice, tried where the truth is known and on real cohorts."""

import numpy as np
import pandas as pd
from scipy.stats import norm

import recal
from recal.advice.evidence import fit_as_rounded, further_rows, weigh
from recal.numerics.checks import Floats
from recal.numerics.logistic import sigmoid
from recal.numerics.metrics import batch_brier
from recal.numerics.randomness import stream
from recal.study.holdout import Holdout
from recal.study.scoring import Columns


def advised(rows: int, a: Floats, b: Floats, key: str) -> pd.DataFrame:
    """The verdict, stated gain and true gain for one simulated set per element of a and b."""
    generator, anchored, frames = stream(0, "advice", key, rows), recal.Anchored(), []
    everyone = np.tile(norm.ppf((np.arange(500) + 0.5) / 500, -1, 1.2), (10, 1))
    for shift, slope in zip(a.reshape(-1, 10, 1), b.reshape(-1, 10, 1), strict=True):
        logits = generator.normal(-1, 1.2, (10, rows))
        p, y = (
            sigmoid(logits),
            (generator.random(logits.shape) < sigmoid(shift + slope * logits)).astype(float),
        )
        fitted = fit_as_rounded(p, y)
        evidence = weigh(fitted, p, y)
        given, truth = sigmoid(everyone), sigmoid(shift + slope * everyone)
        gain = batch_brier(truth, given) - batch_brier(truth, anchored.predict_batch(fitted, given))
        more = further_rows(evidence, rows)
        frames.append(
            pd.DataFrame({**vars(evidence), "gain": gain, "off": more[0], "right": more[1]})
        )
    return pd.concat(frames).assign(rows=rows, case=key)


def stated_and_realised(holdout: Holdout) -> Columns:
    anchored, p, y = recal.Anchored(), holdout.p_test, holdout.y_test
    fitted = fit_as_rounded(holdout.p_cal, holdout.y_cal)
    gain = batch_brier(y, p) - batch_brier(y, anchored.predict_batch(fitted, p))
    return {**vars(weigh(fitted, holdout.p_cal, holdout.y_cal)), "gain": gain}
