"""Results that several pages need, computed once and kept under `_build` until `make clean`."""

import hashlib
import io
import pickle
import stat
import sys
import time
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from types import CodeType
from typing import Any, ParamSpec, TypeVar

import cloudpickle
from filelock import FileLock

from paper.external import COMMON, RARE
from paper.sources import LIBRARY_FOLDERS, sources
from recal.study.cohorts import DATA, PAPER

P = ParamSpec("P")
T = TypeVar("T")

FOLDER = Path(__file__).resolve().parents[2] / "_build" / "shared"
STARTED = time.time()
COHORTS = [DATA / "paper" / f"{name}.csv" for name in PAPER]
COHORTS += [DATA / "external" / f"{name}.csv" for name in (*RARE, *COMMON)]
COHORTS += [DATA / "dated" / f"{name}.csv" for name in ("ist", "aids2")]


def shared(function: Callable[P, T]) -> Callable[P, T]:
    """Keep the result, under a key of the arguments, the code, the libraries and the data."""
    # Taken on import, so that it describes the code that is running and not a later edit.
    own = _fingerprint([*sources([function.__module__]), *COHORTS])

    @wraps(function)
    def recalled(*args: P.args, **kwargs: P.kwargs) -> T:
        name = f"{function.__module__}.{function.__name__}"
        pickled, code = _described((args, kwargs))
        # A live notebook may be running a learner as it was before an edit, which no key describes.
        if any(_edited_since_start(source) for source in code):
            return function(*args, **kwargs)
        key = hashlib.sha256(own + pickled + _fingerprint(code)).hexdigest()[:24]
        path = FOLDER / f"{name}-{key}.pickle"
        # Pages run side by side, so the first to ask computes, and the others wait for it.
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                # An interrupted run must not leave half a result.
                draft = path.with_suffix(".draft")
                draft.write_bytes(pickle.dumps(function(*args, **kwargs)))
                draft.replace(path)
        result: T = pickle.loads(path.read_bytes())
        return result

    return recalled


def _described(arguments: object) -> tuple[bytes, list[Path]]:
    """A pickle, which holds only the name of an imported class or function, and their sources."""
    pickled, modules = io.BytesIO(), set()

    class Noting(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            modules.add(getattr(value, "__module__", None) or getattr(value, "__name__", ""))
            if isinstance(value, CodeType):  # a cell's function, which may import as it runs
                modules.update(value.co_names)
            return super().reducer_override(value)

    Noting(pickled).dump(arguments)
    return pickled.getvalue(), sources(modules - {"__main__"})


def _edited_since_start(path: Path) -> bool:
    # By index, since the build always runs a page whose code names a file's time.
    return path.stat()[stat.ST_MTIME] >= int(STARTED)


def _installed() -> list[str]:
    """Every installed library, as its record's folder, whose name has its version.

    A learner may reach any of them through another, so a result follows them all.
    """
    folders = [Path(entry) for entry in sys.path if Path(entry).name in LIBRARY_FOLDERS]
    return sorted(record.name for folder in folders for record in folder.glob("*.*-info"))


def _fingerprint(paths: Iterable[Path]) -> bytes:
    digest = hashlib.sha256(repr([sys.version, *_installed()]).encode())
    for path in paths:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.digest()
