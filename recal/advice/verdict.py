"""Advice on one set of predictions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from recal.advice import diagnostics
from recal.advice.diagnostics import Estimate
from recal.advice.evidence import COUNT_TOLERANCE, NEGLIGIBLE, fit_as_rounded, further_rows, weigh
from recal.advice.rule import RULE_MARGIN, noise_floor
from recal.numerics.anchored import Anchored, within
from recal.numerics.checks import Floats, as_pair, has_both_classes
from recal.numerics.maps import Isotonic, Platt
from recal.numerics.metrics import auc, batch_brier, batch_ece, ece_if_right
from recal.numerics.randomness import stream
from recal.numerics.refitting import Always

# Simulated rows per question. Larger sets vary less, so they need fewer replays.
SIMULATION_BUDGET = 500_000


@dataclass(frozen=True)
class Advice:
    """A verdict ("update", "keep" or "undecided") and the figures behind it.

    The book's reference page defines each field. A figure that these rows cannot give is None.
    """

    verdict: str
    n: int
    events: int
    expected_events: float
    observed_to_expected: Estimate
    intercept_slope_fixed: Estimate | None
    intercept: Estimate | None
    slope: Estimate | None
    auc: float | None
    brier: float
    ece: float
    ece_if_perfect: Estimate
    expected_gain: float
    gain_interval: tuple[float, float]
    gain_ceiling: float
    keep_threshold: float
    more_rows: int | None
    more_rows_if_right: int | None
    plain_change: dict[str, float]
    rule_threshold: float
    rule_fires: bool
    warnings: tuple[str, ...]
    map: Anchored = field(repr=False, compare=False)

    @property
    def reason(self) -> str:
        if self.verdict == "update":
            return (
                "These outcomes depart from the predicted risks by enough that the anchored map "
                f"is expected to lower the Brier score by {self.expected_gain:.2g} on new patients "
                "like these. Apply it, and check again as outcomes accrue."
            )
        if self.verdict == "keep":
            return (
                "There are enough rows to say that little can be gained. Recalibration is unlikely "
                f"to lower the Brier score by more than {self.gain_ceiling:.2g}, which is under "
                f"the threshold of {self.keep_threshold:.2g} ({NEGLIGIBLE:.1%} of the score), "
                f"and the count of events is within {COUNT_TOLERANCE:.0%} of that expected."
            )
        if self.more_rows == self.more_rows_if_right:
            wait = f"Roughly {self.more_rows:,} more rows would settle it."
        else:
            wait = (
                f"Roughly {self.more_rows:,} more rows would settle it if the model is as far off "
                f"as it looks, and {self.more_rows_if_right:,} if it is right."
            )
        return (
            "These rows cannot tell whether recalibration would help, and they do not show that "
            f"the risks are right. {wait} Meanwhile use the model as it is, or with the anchored "
            "map, which moves little on weak evidence; avoid plain Platt and isotonic."
        )

    def to_dict(self) -> dict[str, Any]:
        """Everything but the map, ready for JSON."""
        plain = {
            name: value._asdict() if isinstance(value, Estimate) else value
            for name, value in vars(self).items()
            if name != "map"
        }
        return {"verdict": self.verdict, "reason": self.reason, **plain}


def advise(y: ArrayLike, p: ArrayLike) -> Advice:
    """Should the predicted risks `p` be recalibrated, given the outcomes `y`?

    The rows must be independent, and must not have trained the model. Their order is immaterial.
    """
    y, p = as_pair(y, p)
    order = np.lexsort((y, p))
    y, p = y[order], p[order]
    replays = int(np.clip(SIMULATION_BUDGET // len(y), 1, 300))

    parameters = fit_as_rounded(p[None], y[None])
    anchored = Anchored().restore({name: value[0] for name, value in parameters.items()})
    unrounded = within(parameters["margin"], p[None])[0]
    evidence = weigh(parameters, p[None], y[None])
    verdict = str(evidence.verdict[0])
    if_off, if_right = (
        int(np.ceil(float(f"{rows[0]:.2g}"))) if verdict == "undecided" else None
        for rows in further_rows(evidence, len(y))
    )
    intercept, slope = diagnostics.intercept_and_slope(y, unrounded)
    discrimination = auc(y, p) if has_both_classes(y) else None
    ece = float(batch_ece(y[None], p[None])[0])
    rule_threshold = RULE_MARGIN * noise_floor(len(y), replays)

    return Advice(
        verdict=verdict,
        n=len(y),
        events=int(y.sum()),
        expected_events=float(p.sum()),
        observed_to_expected=diagnostics.observed_to_expected(y, p),
        intercept_slope_fixed=diagnostics.intercept_in_the_large(y, unrounded),
        intercept=intercept,
        slope=slope,
        auc=discrimination,
        brier=float(batch_brier(y, p)),
        ece=ece,
        ece_if_perfect=_ece_if_perfect(p, max(replays, 40)),
        expected_gain=float(evidence.expected_gain[0]),
        gain_interval=(float(evidence.gain_low[0]), float(evidence.gain_high[0])),
        gain_ceiling=float(evidence.gain_ceiling[0]),
        keep_threshold=float(evidence.threshold[0]),
        more_rows=if_off,
        more_rows_if_right=if_right,
        plain_change=_plain_change(p, anchored.predict(p), replays),
        rule_threshold=rule_threshold,
        rule_fires=bool(ece > rule_threshold and has_both_classes(y)),
        warnings=_warnings(y, p, discrimination, float(parameters["margin"][0])),
        map=anchored,
    )


def _ece_if_perfect(p: Floats, replays: int) -> Estimate:
    generator = stream(0, "perfect")
    scores = [ece_if_right(p[None], generator) for _ in range(replays)]
    return Estimate(float(np.mean(scores)), *np.quantile(scores, [0.025, 0.975]).tolist())


def _plain_change(p: Floats, truth: Floats, replays: int) -> dict[str, float]:
    """What each plain map would do to the Brier score, were the anchored curve the truth."""
    tiled = np.tile(p, (replays, 1))
    y = (stream(0, "plain").random(tiled.shape) < truth).astype(np.float64)
    return {
        plain.name: float(
            batch_brier(truth, plain.recalibrate(tiled, y, tiled)).mean() - batch_brier(truth, p)
        )
        for plain in (Always(Platt()), Always(Isotonic()))
    }


def _warnings(y: Floats, p: Floats, discrimination: float | None, margin: float) -> tuple[str, ...]:
    warnings = []
    if discrimination is None:
        warnings.append(f"Every outcome is {y[0]:.0f}, so AUC and the slope cannot be estimated.")
    # Without an AUC, the sign is a model that is confidently wrong about nearly everyone.
    if batch_brier(y, p) > 0.5 if discrimination is None else discrimination < 0.5:
        warnings.append(
            "These predictions look like the other class's: they point away from the outcomes. "
            "Check which value is the event, and which class's probability this is, "
            "before acting on the verdict."
        )
    if y.sum() >= 5 and y.sum() > 20 * p.sum():
        warnings.append("There are over 20 times the events expected. Check the risks' scale.")
    if margin > 1e-9 and (refuted := int((np.abs(p - y) == 1).sum())):
        warnings.append(
            f"Risks of exactly 0 or 1 proved wrong in {refuted:,} of the rows. All such risks were "
            f"read as rounded, and moved inwards by {margin:.2g}; unrounded ones would be better."
        )
    if ((p == 0) | (p == 1)).all():
        warnings.append("Every prediction is 0 or 1. These look like class labels, not risks.")
    elif p.min() == p.max():
        warnings.append("Every prediction is the same, so the map is untested at any other risk.")
    return tuple(warnings)
