"""Advice on a file: its doubts join the advice's warnings, and its map remembers its columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from recal.advice.groups import clearly_differ
from recal.advice.result import Advice
from recal.advice.verdict import advise
from recal.files.predictions import Predictions
from recal.files.risks import SIGNED
from recal.files.unflagged import unflagged
from recal.numerics.design import make_rows

_REMEMBERED = {"prediction": "column", "by": "group_column"}


def advise_on(
    read: Predictions, horizon: float | None = None, thresholds: Sequence[float] = ()
) -> Advice:
    design: dict[str, Any] = {**read.design, "horizon": horizon}
    advice = advise(read.y, read.p, **design, thresholds=thresholds, lines=read.lines)
    columns = {key: read.columns[flag] for flag, key in _REMEMBERED.items() if flag in read.columns}
    scale = SIGNED if read.all_signed else read.scale
    advice.map.about = {**advice.map.about, **columns, "scale": scale}

    def differ(groups: np.typing.ArrayLike) -> bool:
        return clearly_differ(make_rows(read.y, read.p, **design, groups=groups))

    noticed = unflagged(read.unused, read.columns, read.y, read.p, differ)
    return replace(advice, warnings=(*read.warnings, *noticed, *advice.warnings))
