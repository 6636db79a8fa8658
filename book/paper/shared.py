"""Results that several pages need, computed once and kept under `_build` until `make clean`."""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from pathlib import Path
from typing import ParamSpec, TypeVar

import cloudpickle

import recal
from paper.external import COMMON, RARE
from recal.study.cohorts import DATA, PAPER

P = ParamSpec("P")
T = TypeVar("T")

PACKAGE = Path(__file__).resolve().parent
FOLDER = PACKAGE.parents[1] / "_build" / "shared"
LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn")


def inputs() -> list[Path]:
    """The code and data that a shared result may depend on."""
    sources = [*Path(recal.__file__).parent.rglob("*.py"), *PACKAGE.glob("*.py")]
    data = [DATA / "paper" / f"{name}.csv" for name in PAPER]
    data += [DATA / "external" / f"{name}.csv" for name in (*RARE, *COMMON)]
    return sorted(sources) + data


def fingerprint(paths: list[Path]) -> bytes:
    digest = hashlib.sha256(repr([sys.version, *map(version, LIBRARIES)]).encode())
    for path in paths:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.digest()


# Taken on import, so that it describes the code that is running and not a later edit.
FINGERPRINT = fingerprint(inputs())


def shared(function: Callable[P, T]) -> Callable[P, T]:
    """Keep the function's result, under a key of its arguments and of all the code and data."""

    @wraps(function)
    def recalled(*args: P.args, **kwargs: P.kwargs) -> T:
        name = f"{function.__module__}.{function.__name__}"
        key = hashlib.sha256(FINGERPRINT + cloudpickle.dumps((args, kwargs))).hexdigest()[:24]
        path = FOLDER / f"{name}-{key}.pickle"
        if not path.exists():
            content = pickle.dumps(function(*args, **kwargs))
            FOLDER.mkdir(parents=True, exist_ok=True)
            # An interrupted run must not leave half a result.
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(content)
            draft.replace(path)
        result: T = pickle.loads(path.read_bytes())
        return result

    return recalled
