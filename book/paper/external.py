"""The external cohorts as the extensions use them: split at random, shifted, or through time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from recal.numerics.randomness import stream
from recal.study.cohorts import Cohort, bundled
from recal.study.splits import Nested, Split

RARE = ("nafld", "nhanes_stroke", "flchain")
COMMON = ("heart4", "monica", "support2", "rotterdam_gbsg", "nwtco")

# Name: the cohort, the groups that train, and the groups that recalibrate and test.
SHIFTS = {
    "Cleveland to Hungary": ("heart4", ["Cleveland"], ["Hungary"]),
    "Cleveland to Switzerland": ("heart4", ["Cleveland"], ["Switzerland"]),
    "Rotterdam to GBSG": ("rotterdam_gbsg", ["Rotterdam"], ["GBSG"]),
    "MONICA 1985–87 to 1991–93": ("monica", ["1985", "1986", "1987"], ["1991", "1992", "1993"]),
    "Sepsis to heart failure": ("support2", ["ARF/MOSF w/Sepsis"], ["CHF"]),
}


def unshifted() -> list[Cohort]:
    """The external cohorts, less heart4's Cleveland rows, which are among the paper's."""
    cohorts = [bundled(name) for name in (*RARE, *COMMON)]
    return [c.subset(_groups(c) != "Cleveland") if c.name == "heart4" else c for c in cohorts]


def shifted() -> tuple[list[Cohort], Nested]:
    """The shifted cohorts, and the design that trains each on its source rows alone."""
    cohorts, source_rows = [], {}
    for name, (parent, *sides) in SHIFTS.items():
        cohort = bundled(parent)
        source, target = (np.flatnonzero(np.isin(_groups(cohort), side)) for side in sides)
        cohorts.append(cohort.subset(np.concatenate([source, target]), name))
        source_rows[name] = len(source)
    return cohorts, Nested(source_rows=source_rows)


def walk_forward(
    cohort: Cohort, n_cal: int, repeats: int, seed: int = 0
) -> Iterator[tuple[int, Split]]:
    """Train on the first year; test on each year from the third, recalibrating on the one before.

    Repeats differ only in which rows of the year before are sampled.
    """
    year = _groups(cohort).astype(int)
    first, *later = np.unique(year).tolist()
    zeros = np.zeros(repeats, dtype=np.int64)
    for previous, current in pairwise(later):
        train, pool, test = (np.flatnonzero(year == one) for one in (first, previous, current))
        samples = [stream(seed, cohort.name, current, r).permutation(pool) for r in range(repeats)]
        train, test = np.tile(train, (repeats, 1)), np.tile(test, (repeats, 1))
        yield (
            current,
            Split(range(repeats), train, np.array(samples)[:, :n_cal], test, zeros, zeros),
        )


def _groups(cohort: Cohort) -> np.typing.NDArray[np.str_]:
    return np.asarray(cohort.group, dtype=str)
