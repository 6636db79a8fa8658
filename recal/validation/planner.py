"""How many rows each map needs before it pays, for a supposed fault or for overfitting."""

import math
from dataclasses import dataclass, field
from numbers import Real

import numpy as np
import pandas as pd
from scipy.special import ndtri

from recal.errors import InputError
from recal.numerics.checks import Floats, as_count
from recal.numerics.crossing import zero_crossing
from recal.numerics.logistic import logit
from recal.numerics.maps import Intercept
from recal.numerics.metrics import row_log_loss
from recal.numerics.population import Population
from recal.validation.planned_curves import QUADRATURE_POINTS, Models, simulated_curves

SMALLEST, LARGEST = 10, 51_200
TRAINED_MODELS = 20


@dataclass(frozen=True)
class Plan:
    """Break-even sizes by Brier score, None where a map never pays.

    `curves` gives each map's mean change, its standard error and the chance of harm, by size.
    A break-even beyond its largest size is extrapolated, and one of 10 means "10 or fewer".
    """

    prevalence: float
    auc: float
    intercept: float
    slope: float
    removable_brier: float
    break_even: dict[str, int | None]
    break_even_events: dict[str, int | None]
    curves: pd.DataFrame = field(repr=False, compare=False)
    trained_on: int | None = None
    predictors: int | None = None


def plan(
    prevalence: float,
    auc: float,
    intercept: float = 0.0,
    slope: float = 1.0,
    *,
    trained_on: int | None = None,
    predictors: int | None = None,
) -> Plan:
    """Simulate a model whose true logit is `intercept` + `slope` × its predicted logit.

    For a logistic model, `trained_on` patients and `predictors` coefficients (the intercept aside)
    add the noise and overfitting of its own training. `prevalence` and `auc` are those in new
    patients. Scores are Gaussian with equal variance in both classes.
    The result has `break_even`, `break_even_events` and `curves`.

    >>> needed = plan(prevalence=0.5, auc=0.75, intercept=-0.5).break_even
    >>> needed["platt"] < needed["isotonic"]
    True
    """
    _require(prevalence, "prevalence", 0.001, 0.999)
    _require(auc, "auc", 0.501, 0.999)
    _require(intercept, "intercept", -10, 10)
    _require(slope, "slope", 0.05, 20)
    # In the binormal model with unit variances, AUC = Φ(separation / √2).
    separation = math.sqrt(2) * float(ndtri(auc))
    population = Population(prevalence, separation, lambda truth: (truth - intercept) / slope)
    models = Models(np.zeros(1), np.ones(1))
    if trained_on is not None or predictors is not None:
        trained_on, predictors = _training(trained_on, predictors)
        models = _trained(*population.quantiles(), trained_on, predictors)
    # Go on doubling until the rarer class has about a thousand rows.
    top = min(1300 / min(prevalence, 1 - prevalence), LARGEST)
    sizes = [SMALLEST, *(25 * 2**step for step in range(int(math.log2(top / 25)) + 1))]
    curves = simulated_curves(population, models, sizes)

    p, truth, share = population.quadrature(QUADRATURE_POINTS)
    p, truth, share = np.broadcast_arrays(models.risks(p, range(len(models.offset))), truth, share)
    shifted = Intercept().predict_batch(Intercept().fit_batch(p, truth, share), p)
    removable, left_by_shift = (
        float(np.average((risks - truth) ** 2, weights=share)) for risks in (p, shifted)
    )
    rows = {}
    for name, curve in curves.groupby("map", sort=False):
        gain = removable - left_by_shift * (name == "intercept")
        # Isotonic regression's squared error falls as n^(−2/3), a parametric map's as 1/n.
        rate = 2 / 3 if name == "isotonic" else 1
        rows[str(name)] = _break_even(curve.set_index("n_cal")["change"], gain, rate)

    return Plan(
        prevalence=prevalence,
        auc=auc,
        intercept=intercept,
        slope=slope,
        removable_brier=removable,
        break_even=rows,
        break_even_events={name: n and math.ceil(n * prevalence) for name, n in rows.items()},
        curves=curves,
        trained_on=trained_on,
        predictors=predictors,
    )


def _trained(p: Floats, truth: Floats, trained_on: int, predictors: int) -> Models:
    """The faults that the book's law of break-even derives, in standard errors of the training.

    The approximation is ours. For N patients and k predictors, the training's likelihood ratio χ²
    is about λ + k, where λ is the signal. New patients show only D = λ² / (λ + k), which is 2 N
    times the log loss that the true risks save. Solving that gives λ = (D + √(D² + 4 D k)) / 2.

    The level is off by a standard normal error. So is the slope, which overfitting also makes too
    steep by (k − 2) / √χ². With I = Σ q (1 − q) over the training's true risks q, their standard
    errors are 1 / √I and 1 / √(I Var logit p). The law ignores that maximum likelihood inflates
    every coefficient, by about 1 + (k + 1) / N (Cordeiro and McCullagh, JRSS B 1991), so that is
    applied here.
    """
    flat = np.full_like(truth, truth.mean())
    in_new = 2 * trained_on * (row_log_loss(truth, flat) - row_log_loss(truth, truth)).mean()
    # New patients see only part of the predictors' signal, and the training's χ² adds noise to it.
    signal = (in_new + np.sqrt(in_new**2 + 4 * in_new * predictors)) / 2
    too_steep = max(predictors - 2, 0) / np.sqrt(signal + predictors)

    score, information = logit(p), trained_on * truth * (1 - truth) / len(truth)
    centre = np.average(score, weights=information)
    # Evenly spaced normal errors, in an order that leaves the two uncorrelated.
    errors = ndtri((np.arange(TRAINED_MODELS // 2) + 0.5) / (TRAINED_MODELS // 2))
    errors /= errors.std()
    level = np.concatenate([errors, errors[::-1]]) / np.sqrt(information.sum())
    tilt = too_steep + np.tile(np.roll(errors, 2), 2)
    tilt /= np.sqrt(information @ (score - centre) ** 2)
    inflation = 1 + (predictors + 1) / trained_on
    return Models(inflation * (level - tilt * centre), inflation * (1 + tilt))


def _training(trained_on: int | None, predictors: int | None) -> tuple[int, int]:
    if trained_on is None or predictors is None:
        raise InputError("give the patients that trained the model and its predictors together")
    patients, terms = as_count(trained_on, "trained_on"), as_count(predictors, "predictors")
    if patients <= 2 * terms:
        raise InputError(
            f"{terms:,} predictors need over {2 * terms:,} training patients, not {patients:,}; "
            "with fewer, the penalty decides the fault, so suppose a slope instead"
        )
    return patients, terms


def _break_even(change: "pd.Series[float]", gain: float, rate: float) -> int | None:
    """The size at which a map's cost equals `gain`, what it would remove with unlimited rows.

    As change = cost − gain, that is where ln(cost / gain) = ln(change / gain + 1) crosses zero.
    Beyond the largest size, the cost is taken to fall as n^(−rate).
    """
    if gain < 1e-15:
        return None
    # Cost against size is nearly a straight line on log scales, so interpolate there.
    excess = np.log(np.maximum(change.to_numpy() / gain + 1, 1e-9))
    size = zero_crossing(change.index.to_numpy(dtype=float), excess)
    if math.isinf(size):
        size = change.index[-1] * math.exp(excess[-1] / rate)
    return round(float(f"{size:.2g}"))


def _require(value: object, name: str, low: float, high: float) -> None:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low} to {high}, not {value!r}")
