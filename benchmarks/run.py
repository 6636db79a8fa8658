"""Time recal beside its peers, after checking that they agree. Run by `make bench`."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from peers import SINGLE_FITS, loop_grid
from releases import Row, build, commands, tests
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

import recal
from recal.numerics.catalogue import MAPS
from recal.numerics.checks import Floats
from recal.numerics.logistic import sigmoid
from recal.study.parallel import ONE_THREAD


def fastest(work: Callable[[], object], runs: int = 5) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def require_agreement(what: str, gap: float, tolerance: float) -> None:
    if not gap <= tolerance:
        raise SystemExit(f"{what}: the answers differ by {gap:.2g}, so timing them means nothing")


def sample(rows: int) -> tuple[Floats, Floats]:
    generator = np.random.default_rng(0)
    score = generator.normal(-1, 1.2, rows)
    return sigmoid(score), (generator.random(rows) < sigmoid(0.8 * score - 0.3)).astype(float)


def grid() -> Iterator[Row]:
    run = partial(recal.run_grid, progress=False)
    ours, theirs = run(), loop_grid()
    for measure in ("ece", "brier", "log_loss"):
        # The peers' solvers stop early, and on separable sets each stops somewhere else.
        gaps = (ours[measure] - theirs[measure]).abs().groupby(ours["map"])
        require_agreement(f"the grid's {measure}, median row", gaps.median().max(), 1e-3)
    means = (ours["brier"] - theirs["brier"]).groupby(ours["map"]).mean()
    require_agreement("the grid's mean Brier score", means.abs().max(), 1e-3)
    # In turns, since a shared machine's speed drifts.
    rounds = [(fastest(run, 10), fastest(loop_grid, 1)) for _ in range(3)]
    mine, loop = np.min(rounds, axis=0)
    measured = f"{mine:.2f} s; the loop {loop:.1f} s; {loop / mine:.0f}×"
    yield "The logistic grid", measured, "55×", loop / mine >= 55


def single_fits() -> Iterator[Row]:
    for rows, runs, target in ((1_000_000, 5, 1.5), (100, 300, 1.0)):
        p, y = sample(rows)
        for name, available in SINGLE_FITS.items():
            peers = {
                peer: fit for peer, fit in available.items() if rows < 1e6 or peer != "probcal"
            }
            ours = MAPS[name]().fit(p, y).predict(p)
            for peer, fit in peers.items():
                require_agreement(f"{name}, {peer}", np.abs(fit(p, y)(p) - ours).max(), 5e-3)
            mine = fastest(partial(MAPS[name]().fit, p, y), runs)
            best, peer = min((fastest(partial(fit, p, y), runs), n) for n, fit in peers.items())
            measured = f"{mine * 1e3:.2f} ms; {peer} {best * 1e3:.2f} ms; {best / mine:.1f}×"
            yield f"One {name} fit, {rows:,} rows", measured, f"{target:g}×", best / mine >= target


def staircase(rows: int) -> tuple[Floats, Floats]:
    """Ever higher event rates, then no events: each pooling exposes just one more violator."""
    largest = int((2.5 * rows) ** (1 / 3))
    steps = {e / size: (e, size) for size in range(largest, 1, -1) for e in range(1, size)}
    rising = np.concatenate([np.arange(size) < e for _, (e, size) in sorted(steps.items())])
    y = np.concatenate([rising, np.zeros(rows - len(rising))], dtype=np.float64)
    return np.linspace(0, 1, rows), y


def heavy_ties(rows: int) -> tuple[Floats, Floats]:
    p, y = sample(rows)
    return p.round(2), y


def hard_isotonic() -> Iterator[Row]:
    for name, make in (("its worst ordering", staircase), ("heavy ties", heavy_ties)):
        small, large = (fastest(partial(recal.Isotonic().fit, *make(n))) for n in (10**5, 10**6))
        measured = f"{large * 1e3:.0f} ms; {large / small:.1f}× a tenth"
        yield f"Isotonic on {name}, 1,000,000 rows", measured, "≤ 20×", large / small <= 20


def predictions(design: str, rows: int) -> pd.DataFrame:
    p, y = sample(rows)
    frame, generator = pd.DataFrame({"risk": p, "outcome": y.astype(int)}), np.random.default_rng(1)
    if design == "dated":
        days = pd.to_timedelta(generator.integers(3650, size=rows), "D")
        return frame.assign(seen=pd.Timestamp("2010-01-01") + days)
    if design == "censored":
        event, loss = np.where(y, generator.random(rows), 2), generator.uniform(0, 2, rows)
        return frame.assign(outcome=(event < loss).astype(int), time=np.minimum(event, loss))
    return (
        frame.assign(site=generator.integers(rows // 1000, size=rows))
        if design == "sites"
        else frame
    )


def scaling() -> Iterator[Row]:
    def measure(work: str, size: int) -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "predictions.csv"
            if work in ("plain", "censored", "sites", "dated"):
                predictions(work, size).to_csv(path)
            script = Path(__file__).with_name("scaling.py")
            command = [sys.executable, str(script), work, str(size), str(path)]
            outputs = [subprocess.check_output(command) for _ in range(3)]
        return min([float(value) for value in output.split()] for output in outputs)

    for title, work, size, limit in (
        ("`recal advise`, 1,000,000 rows", "plain", 1_000_000, 20),
        ("The same, censored", "censored", 1_000_000, 20),
        ("The same, in 1,000 sites", "sites", 1_000_000, 20),
        ("The same, over ten years of dates", "dated", 1_000_000, 20),
        ("The grid, 5,000 repeats", "repeats", 5_000, 12),
        ("The grid, a cohort of 100,000 rows", "rows", 100_000, 12),
    ):
        (small, _), (large, memory) = measure(work, size // 10), measure(work, size)
        measured = f"{large:.1f} s; {large / small:.1f}× a tenth; {memory:.0f} MB"
        yield title, measured, f"≤ {limit}×, 1 GB", large / small <= limit and memory < 1000


def workers() -> Iterator[Row]:
    results: list[pd.DataFrame] = []

    def run(jobs: int) -> None:
        forest = RandomForestClassifier(50)
        results.append(recal.run_grid(forest, jobs=jobs, progress=False))

    rounds = [[fastest(partial(run, jobs), 1) for jobs in (1, 2)] for _ in range(3)]
    one, two = np.min(rounds, axis=0)
    require_agreement("workers", float(not results[0].equals(results[1])), 0)
    measured = f"{two:.1f} s; one worker {one:.1f} s; {one / two:.2f}×"
    yield "A forest's grid, two workers", measured, "1.7×", one / two >= 1.7


def main() -> None:
    every = (commands, build, tests, grid, workers, single_fits, hard_isotonic, scaling)
    parts = {part.__name__: part for part in every}
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Work | Measured | Target | Met |\n|---|---|---|---|")
    os.environ.update(ONE_THREAD)
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            for *row, met in parts[name]():
                print("|", " | ".join([*map(str, row), "yes" if met else "NO"]), "|", flush=True)


if __name__ == "__main__":
    main()
