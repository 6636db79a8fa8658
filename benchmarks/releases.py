"""Time what users wait for, beside the last release. Each commit has a clone of its own."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recal.study.parallel import ONE_THREAD

LAST_RELEASE = "3aa051b"
ROOT = Path(__file__).resolve().parents[1]
# The work, what was measured, the target, and whether it was met.
Row = tuple[str, str, str, bool]
BUILD = "jupyter-book build book"


@contextmanager
def clones() -> Iterator[list[Path]]:
    """Of HEAD and of the last release, so that your own `_build` is left alone."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, commit) for commit in ("HEAD", LAST_RELEASE)]
        for folder in folders:
            subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
            subprocess.run(["git", "checkout", "--quiet", folder.name], cwd=folder, check=True)
        yield folders


def seconds(command: str, folder: Path, **variables: str) -> float:
    """Of a whole process, with Python's and the libraries' default settings."""
    program, *arguments = command.split()
    unset = {*ONE_THREAD, "PYTHONDONTWRITEBYTECODE"}
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    environment["PYTHONPATH"] = os.pathsep.join([str(folder), str(folder / "book")])
    start = time.perf_counter()
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=folder,
        env=environment | variables,
        check=False,
        stdout=subprocess.PIPE,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f"{done.stdout}\n`{command}` failed at {folder.name}")
    return time.perf_counter() - start


def row(work: str, times: list[list[float]], target: float) -> Row:
    """`times` has a pair for each run: now, and at the last release."""
    now, before = map(statistics.median, zip(*times, strict=True))
    measured = f"{now:.3g} s; {LAST_RELEASE} {before:.3g} s; {now / before:.2f}×"
    return work, measured, f"≤ {target:.2g}×", now / before <= target


def commands() -> Iterator[Row]:
    with clones() as folders:
        for arguments, runs, target in (
            ("advise data/example/long_beach.csv", 11, 0.6),
            ("plan --prevalence 0.2 --auc 0.75 --intercept -0.5", 11, 1 / 3),
        ):
            command = f"python -m recal {arguments}"
            times = [[seconds(command, folder) for folder in folders] for _ in range(runs)]
            yield row(f"`recal {arguments}`", times, target)


def build() -> Iterator[Row]:
    # A machine's speed drifts during a clean build, so each commit goes first once.
    with clones() as folders:
        before, now = (seconds(BUILD, one) for one in reversed(folders))
    with clones() as folders:

        def timed(runs: int, edited: str | None = None) -> list[list[float]]:
            times = []
            for _ in range(runs):
                for path in (folder / edited for folder in folders if edited):
                    path.write_bytes(path.read_bytes() + b"\n")
                times.append([seconds(BUILD, one) for one in folders])
            return times

        yield row("A clean build of the book", [[now, before], *timed(1)], 1)
        yield row("A build with nothing changed", timed(7), 1)
        yield row("A build after an edit", timed(3, "book/try_your_own_learner.ipynb"), 1)


def tests() -> Iterator[Row]:
    with clones() as folders:
        # At the last release, the test that is left out fails in a folder with a long path.
        command = "pytest -n 2 --dist worksteal -m not(release) -k not(advise_fits_one_screen)"
        yield row("`make test`", [[seconds(command, one, **ONE_THREAD) for one in folders]], 1)
