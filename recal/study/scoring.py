"""Fit maps on a holdout's calibration rows and measure them on its test rows."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recal.errors import InputError
from recal.numerics.anchored import Anchored
from recal.numerics.catalogue import MAPS
from recal.numerics.checks import Floats, has_both_classes, look_up
from recal.numerics.maps import Map
from recal.numerics.metrics import MEASURES, Measure
from recal.numerics.randomness import stream
from recal.numerics.refitting import Always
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


def tolerating_one_class(maps: Mapping[str, Any]) -> dict[str, Any]:
    """The maps, with each plain one leaving the model alone on a set that holds one class."""
    return {
        name: Always(one) if _is_batched(one) and not isinstance(one, Anchored) else one
        for name, one in maps.items()
    }


def recalibrated(holdout: Holdout, name: str, recalibrator: Any) -> Floats:
    """The test predictions after a map is fitted to each repeat."""
    if _is_batched(recalibrator):
        risks: Floats = recalibrator.predict_batch(holdout.fit(recalibrator), holdout.p_test)
        return risks
    risks = holdout.p_test.copy()
    seeds = holdout.repeats if holdout.seeds is None else holdout.seeds
    for index in np.flatnonzero(has_both_classes(holdout.y_cal)):
        seed = int(stream(int(seeds[index]), "map", holdout.n_cal).integers(2**31))
        rows = holdout.p_cal[index], holdout.y_cal[index], holdout.p_test[index]
        with blamed_on(f"the map {name!r}", holdout.cohort, holdout.n_cal, holdout.repeats[index]):
            risks[index] = call_map(recalibrator, *rows, seed)
    return risks


def _is_batched(recalibrator: Any) -> bool:
    kind, parent = type(recalibrator), Anchored if isinstance(recalibrator, Anchored) else Map
    # A subclass that overrides fit or predict means them to be called.
    return isinstance(recalibrator, Map) and (kind.fit, kind.predict) == (
        parent.fit,
        parent.predict,
    )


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
