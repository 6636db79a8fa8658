"""Cohorts, and the ones that come with the project."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from recal.errors import InputError
from recal.numerics.checks import Floats, as_numbers, as_outcomes, has_both_classes, look_up
from recal.numerics.randomness import stream

_PACKAGE = Path(__file__).parents[1]
# A wheel carries its cohorts inside the package; a checkout keeps them beside it.
DATA = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent / "data"

PAPER = (
    "cleveland",
    "wdbc",
    "pima",
    "transfusion",
    "haberman",
    "wisc_original",
    "ilpd",
    "saheart",
)


@dataclass(init=False, eq=False, repr=False)
class Cohort:
    """Predictors `X`, with NaN for a missing value, and binary outcomes `y`.

    `group` optionally gives each row's site, year or diagnosis. It is never a predictor.
    """

    name: str
    X: Floats
    y: Floats
    group: NDArray[np.str_] | None

    def __init__(
        self, name: str, X: ArrayLike, y: ArrayLike, *, group: ArrayLike | None = None
    ) -> None:
        where = f"cohort {name!r}"
        if isinstance(X, pd.DataFrame):
            X = X.astype(object).where(X.notna(), np.nan)  # pd.NA has no float value
        self.name = name
        self.X = as_numbers(X, f"{where}: predictors").copy()
        self.y = as_outcomes(y, f"{where}: outcomes").copy()
        self.group = None if group is None else np.asarray(group, dtype=str)
        if self.X.ndim != 2 or self.X.shape[1] == 0:
            raise InputError(f"{where}: X needs rows and columns, not shape {self.X.shape}")
        for what, values in (("X", self.X), ("group", self.group)):
            if values is not None and len(values) != len(self.y):
                raise InputError(
                    f"{where}: lengths differ, {len(values)} rows of {what} "
                    f"and {len(self.y)} outcomes"
                )
        if np.isinf(self.X).any():
            row, column = np.argwhere(np.isinf(self.X))[0]
            raise InputError(f"{where}: X is infinite at row {row}, column {column}")
        if not has_both_classes(self.y):
            raise InputError(f"{where} needs both classes, but every outcome is {self.y[0]:.0f}")

    def __repr__(self) -> str:
        rows, columns = self.X.shape
        return f"<Cohort {self.name}: {rows} rows, {columns} predictors, {self.y.sum():.0f} events>"

    @property
    def minority(self) -> int:
        """The rarer class."""
        return int(self.y.mean() <= 0.5)

    def subset(self, rows: NDArray[Any], name: str | None = None) -> "Cohort":
        group = None if self.group is None else self.group[rows]
        return Cohort(name or self.name, self.X[rows], self.y[rows], group=group)


def bundled_files() -> dict[str, Path]:
    return {
        path.stem: path
        for folder in ("paper", "external")
        for path in sorted((DATA / folder).glob("*.csv"))
    }


def bundled(name: str) -> Cohort:
    """A fresh copy of one of the project's cohorts."""
    return _parsed(name).subset(np.arange(len(_parsed(name).y)))


@cache
def _parsed(name: str) -> Cohort:
    frame = pd.read_csv(look_up(name, bundled_files(), "cohort"))
    if name == "heart4":
        # Two of its hospitals recorded an unmeasured cholesterol as zero.
        frame["chol"] = frame["chol"].replace(0, np.nan)
    predictors = frame.drop(columns=["y", "group"], errors="ignore")
    return Cohort(name, predictors.to_numpy(), frame["y"], group=frame.get("group"))


def subsample_events(cohort: Cohort, prevalence: float, seed: int = 0) -> Cohort:
    """Keep every non-event, and a random set of events that gives `prevalence`."""
    if not 0 < prevalence <= cohort.y.mean() + 1e-12:
        raise InputError(
            f"cohort {cohort.name!r} has prevalence {cohort.y.mean():.3f}, "
            f"so removing events cannot bring it to {prevalence}"
        )
    events, others = np.flatnonzero(cohort.y == 1), np.flatnonzero(cohort.y == 0)
    wanted = round(len(others) * prevalence / (1 - prevalence))
    kept = stream(seed, cohort.name, "subsample").permutation(events)[:wanted]
    return cohort.subset(np.sort(np.concatenate([others, kept])))
