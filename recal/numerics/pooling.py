"""DerSimonian–Laird random-effects pooling."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from recal.errors import InputError
from recal.numerics.checks import as_vector

Z95 = float(ndtri(0.975))


@dataclass(frozen=True)
class Pooled:
    """A pooled effect with its 95% intervals.

    `ci_low` and `ci_high` are the normal interval. `hartung_knapp` needs two effects, and
    `prediction`, the interval for a new cohort's effect, needs three; otherwise they are NaN.
    """

    estimate: float
    standard_error: float
    ci_low: float
    ci_high: float
    tau_squared: float
    i_squared: float
    hartung_knapp: tuple[float, float]
    prediction: tuple[float, float]


def pool(effects: ArrayLike, standard_errors: ArrayLike) -> Pooled:
    """Pool with weights 1 / (SE² + τ²), where τ² is the moment estimate floored at zero.

    This is the random-effects method of DerSimonian and Laird (1986). The result has `estimate`,
    `standard_error`, `ci_low`, `ci_high`, `tau_squared`, `i_squared`, and the intervals
    `hartung_knapp` and `prediction`.

    >>> round(pool([0.1, 0.3], [0.1, 0.1]).estimate, 2)
    0.2
    """
    effects = as_vector(effects, "effects")
    errors = as_vector(standard_errors, "standard errors")
    if len(effects) != len(errors):
        raise InputError(f"lengths differ: {len(effects)} effects, {len(errors)} standard errors")
    if (errors <= 0).any():
        raise InputError(
            f"standard errors must be above zero, but position {errors.argmin()} "
            f"holds {errors.min():g}"
        )

    freedom = len(effects) - 1
    fixed = errors**-2.0
    q = float(fixed @ (effects - np.average(effects, weights=fixed)) ** 2)
    excess = max(q - freedom, 0.0) if freedom else 0.0
    # Σw − Σw²/Σw, written over pairs so that one dominant weight cannot cancel it to zero.
    spread = 2 * float(fixed[1:] @ np.cumsum(fixed)[:-1] / fixed.sum())
    tau_squared = excess / spread if excess else 0.0

    weights = 1 / (errors**2 + tau_squared)
    estimate = float(np.average(effects, weights=weights))
    error = float(weights.sum() ** -0.5)
    scatter = float(np.average((effects - estimate) ** 2, weights=weights))

    def t_interval(variance: float, degrees: int) -> tuple[float, float]:
        half = float(stdtrit(degrees, 0.975)) * variance**0.5 if degrees > 0 else np.nan
        return estimate - half, estimate + half

    return Pooled(
        estimate=estimate,
        standard_error=error,
        ci_low=estimate - Z95 * error,
        ci_high=estimate + Z95 * error,
        tau_squared=tau_squared,
        i_squared=excess / q if excess else 0.0,
        hartung_knapp=t_interval(scatter / max(freedom, 1), freedom),
        prediction=t_interval(tau_squared + error**2, freedom - 1),
    )
