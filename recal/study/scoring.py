"""Fit maps on a holdout's calibration rows and measure them on its test rows."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recal.errors import InputError
from recal.numerics.catalogue import MAPS
from recal.numerics.checks import Floats, look_up
from recal.numerics.maps import Map
from recal.numerics.metrics import MEASURES, Measure
from recal.study.foreign import blamed_on, call_map
from recal.study.holdout import Holdout

Columns = dict[str, NDArray[Any]]

PAPER_MAPS = ("platt", "beta", "isotonic")


def named_maps(maps: Any) -> dict[str, Any]:
    """Label each map. `maps` holds names or objects, or is a dict from label to either."""
    if isinstance(maps, Mapping):
        labelled = list(maps.items())
    else:
        items = [maps] if isinstance(maps, str) or not isinstance(maps, Iterable) else maps
        labelled = [(None, item) for item in items]

    named: dict[str, Any] = {}
    for label, item in labelled:
        chosen = look_up(item, MAPS, "map")() if isinstance(item, str) else item
        if isinstance(chosen, type):
            raise InputError(f"the map is a class; pass an instance, as in {chosen.__name__}()")
        if not (hasattr(chosen, "fit") and hasattr(chosen, "predict")):
            raise InputError(f"a map must be a name or have fit and predict, not {chosen!r}")
        name = str(label or getattr(chosen, "name", type(chosen).__name__.lower()))
        if name in named or name == "none":
            raise InputError(f"the map label {name!r} is taken; pass a dict to choose the labels")
        named[name] = chosen
    return named


def recalibrated(holdout: Holdout, name: str, recalibrator: Any) -> Floats:
    """The test predictions after a map is fitted to each repeat."""
    kind = type(recalibrator)
    # A subclass that overrides fit or predict means them to be called.
    if isinstance(recalibrator, Map) and (kind.fit, kind.predict) == (Map.fit, Map.predict):
        return recalibrator.recalibrate(holdout.p_cal, holdout.y_cal, holdout.p_test)
    risks = np.empty(holdout.p_test.shape)
    for index, repeat in enumerate(holdout.repeats):
        with blamed_on(f"the map {name!r}", holdout.cohort, holdout.n_cal, repeat):
            risks[index] = call_map(
                recalibrator, holdout.p_cal[index], holdout.y_cal[index], holdout.p_test[index]
            )
    return risks


def score(
    holdout: Holdout, maps: Mapping[str, Any], measures: Mapping[str, Measure] = MEASURES
) -> Columns:
    """One row per repeat and map, led by "none": each measure, and its change from "none"."""
    risks = [holdout.p_test, *(recalibrated(holdout, *item) for item in maps.items())]
    values = {
        name: np.stack([measure(holdout.y_test, p) for p in risks], axis=1)
        for name, measure in measures.items()
    }
    events = (holdout.y_cal == holdout.minority).sum(axis=1)
    return {
        "repeat": np.repeat(holdout.repeats, len(risks)),
        "map": np.tile(np.array(["none", *maps], dtype=object), len(holdout.repeats)),
        "minority_events": np.repeat(events, len(risks)),
        **{name: value.ravel() for name, value in values.items()},
        **{f"delta_{name}": (value - value[:, :1]).ravel() for name, value in values.items()},
        "redraws": np.repeat(np.broadcast_to(holdout.redraws, events.shape), len(risks)),
    }
