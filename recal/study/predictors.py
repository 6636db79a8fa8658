"""From the reader's columns to named numbers, with text as indicators."""

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from recal.numerics.checks import Floats

MAX_CATEGORIES = 20


def encoded(frame: pd.DataFrame) -> tuple[list[tuple[Hashable, Floats]], list[Hashable]]:
    """The numeric columns with their names, and the names of those that have no numeric form."""
    numeric, left_out = [], []
    for name, column in frame.items():
        if columns := _numbers(name, column):
            numeric += columns
        else:
            left_out.append(name)
    return numeric, left_out


def distinct(names: Sequence[Hashable]) -> list[Hashable]:
    """Repeated names gain .1, .2 and so on, as they do when pandas reads a file."""
    taken: dict[Hashable, None] = {}
    for name in names:
        candidate, copies = name, 0
        while candidate in taken:
            copies += 1
            candidate = f"{name}.{copies}"
        taken[candidate] = None
    return list(taken)


def plain_name(name: Hashable) -> str:
    """A name without the punctuation that XGBoost and LightGBM refuse."""
    spelt = str(name).replace("<", "under_").replace(">", "over_")
    return re.sub(r'[\[\]{}":,]', "_", spelt)


def _numbers(name: Hashable, column: "pd.Series[Any]") -> list[tuple[Hashable, Floats]]:
    if column.dtype.kind in "Mmc":  # dates, durations and complex numbers
        return []
    with suppress(TypeError, ValueError):
        return [(name, column.to_numpy(dtype=np.float64, na_value=np.nan))]

    texts = column.astype(str).where(column.notna())
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = list(map(str, column.cat.remove_unused_categories().cat.categories))
    else:
        levels = sorted(texts.dropna().unique(), key=str.lower)
    if len(levels) > MAX_CATEGORIES:
        return []
    # The first level is the reference.
    return [
        (f"{name}_{plain_name(level)}", np.where(column.isna(), np.nan, texts == level))
        for level in levels[1:] or levels
    ]
