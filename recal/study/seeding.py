"""Make a reader's learner or map give the same answer on every run."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np


def seeded_copy(original: Any, seed: int) -> Any:
    """A copy in which every unset `random_state` is set, however deep it lies."""
    parts: dict[int, Any] = {}
    copy = deepcopy(original, parts)
    if hasattr(copy, "get_params") and hasattr(copy, "set_params"):
        unset = [
            name
            for name, value in copy.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        copy.set_params(**{name: seed + place for place, name in enumerate(unset)})
    # get_params does not reach a splitter, or an estimator in a search's grid.
    hidden = [
        p for p in parts.values() if getattr(p, "__dict__", {}).get("random_state", 0) is None
    ]
    for place, part in enumerate(hidden):
        vars(part)["random_state"] = seed + place
    return copy


@contextmanager
def global_generators_seeded(seed: int) -> Iterator[None]:
    """For code that draws from numpy's or Python's own generator. Their states are put back."""
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)
