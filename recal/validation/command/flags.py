"""The `recal` command: its flags, and how it ends."""

import argparse
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, NoReturn

from recal import __version__
from recal.errors import InputError
from recal.files.errors import as_doubts, trying_to
from recal.files.maps.dialects import DIALECTS
from recal.files.reading.cells import SCALES

_POSITIONAL = {"advise": ["file"], "apply": ["map", "file"], "export": ["map"]}


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A column's name may hold letters that the console cannot show.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _unwinding_on_signals(), trying_to("finish"):
            run(argv)
            sys.stdout.flush()
    except InputError as error:
        return _failed(str(error))
    except MemoryError:
        return _failed("out of memory; try fewer rows, columns or repeats, or a larger machine")
    except BrokenExecutor:
        return _failed("a worker was killed, perhaps for want of memory; try fewer --jobs")
    except BrokenPipeError:
        _drop_unwritten_output()  # the reader, such as `head`, has gone
        return 141
    except KeyboardInterrupt:
        return 130
    return 0


def run(argv: Sequence[str] | None) -> None:
    """A fault raises `InputError`: in one line, or for doubts with the command to type next."""
    arguments = _parser().parse_args(argv)
    # Only now, so that --help need not wait for numpy, SciPy and pandas.
    with _without_collecting() if argv is None else nullcontext():
        from recal.validation.command import stops, subcommands

    try:
        getattr(subcommands, f"run_{arguments.command}")(arguments)
    except InputError as error:
        doubts, flags = as_doubts(error), dict(vars(arguments))
        if not any(doubt.name or doubt.options for doubt in doubts) and len(doubts) == 1:
            raise InputError(" ".join(str(error).splitlines())) from None
        start = [flags.pop(name) for name in ("command", *_POSITIONAL[arguments.command])]
        raise InputError(stops.stop_message(doubts, ["recal", *start], flags)) from None


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Libraries last as long as the process, and searching them for garbage is a fifth of a run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _failed(message: str) -> int:
    print("recal:", message, file=sys.stderr)
    _drop_unwritten_output()
    return 2


def _drop_unwritten_output() -> None:
    """Python would otherwise try again as it exits, and print a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Leave by an exception, as Ctrl-C does, so that drafts are removed and workers stopped."""
    if threading.current_thread() is not threading.main_thread():
        yield  # no other thread may handle a signal
        return
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Under nohup a hang-up is ignored, and must stay so.
    previous = {
        number: signal.signal(number, lambda number, frame: sys.exit(128 + number))
        for number in endings
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class _Once(argparse.Action):
    """A flag that says what to read. Given two values, it could mean either."""

    def __call__(self, parser: Any, found: Any, value: Any, flag: str | None = None) -> None:
        if (earlier := getattr(found, self.dest)) not in (None, value):
            parser.error(f"{flag} was given twice, as {earlier!r} and {value!r}; give it once")
        setattr(found, self.dest, value)


class _Rivals(argparse.Action):
    """One name stays as it is, and several different ones make a list."""

    def __call__(self, parser: Any, found: Any, value: Any, flag: str | None = None) -> None:
        earlier = getattr(found, self.dest) or []
        names = list(dict.fromkeys([*([earlier] if isinstance(earlier, str) else earlier), value]))
        setattr(found, self.dest, names if len(names) > 1 else value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a similar flag is added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="recal", description="When does recalibrating a risk model help?")
    parser.add_argument("--version", action="version", version=f"recal {__version__}")
    commands = parser.add_subparsers(required=True, title="commands")

    def command(name: str, summary: str) -> Any:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(command=name)
        return subparser.add_argument

    def file_options(add: Any) -> Any:
        formats = "CSV, .xlsx, Stata, SPSS, SAS or Parquet, gzipped or not"
        add("file", help=f"{formats}; - for standard input")
        once = partial(add, action=_Once)
        once("--scale", choices=SCALES, help="how predictions are written, where that is in doubt")
        once("--sheet", metavar="NAME", help="the workbook's sheet, where several would do")
        ignore_option(add)
        return once

    def ignore_option(add: Any) -> None:
        summary = "dismiss a doubt that is a false alarm, by its column or its name"
        add("--ignore", metavar="NAME", help=summary, action="append", default=[])

    def site_options(add: Any) -> None:
        add("--by", metavar="COL", help="the column of groups, if not the map's own", action=_Once)
        summary = "give a site that the map has never met the risk for a new site"
        add("--new-sites", action="store_true", help=summary)

    add = command("advise", "say whether your predictions should be recalibrated")
    summary = "the column of predicted risks; repeat it to choose between models"
    add("--prediction", metavar="COL", help=summary, action=_Rivals)
    once = file_options(add)
    once("--outcome", metavar="COL", help="the column of outcomes")
    once("--event", metavar="VALUE", help="the outcome value whose risk is predicted")
    several = partial(add, action="append", default=[])
    several("--where", metavar="COL=VALUE", help="judge only these rows; also COL!=VALUE")
    once("--date", metavar="COL", help="when each risk was predicted, to judge the model now")
    once("--time", metavar="COL", help="each row's follow-up or, with --date, the date it ended")
    once(
        "--horizon",
        metavar="H",
        help="when the risks apply, in the unit of --time; for dates, such as 5y, 6m or 30d",
    )
    several("--competing", metavar="VALUE", help="the outcome value of a competing event")
    several(
        "--censored", metavar="VALUE", help="an outcome value that means censored, if several do"
    )
    once("--weight", metavar="COL", help="how many people each row stands for")
    once("--count", metavar="COL", help="how many patients were seen with each row's values")
    once("--patient", metavar="COL", help="who each row is, if some patients have several")
    once("--by", metavar="COL", help="the site, each to get a verdict and a map")
    several(
        "--subgroup", metavar="COL", help="a trait, such as sex, by which to report performance"
    )
    add(
        "--threshold",
        type=float,
        metavar="T",
        help="risks at which patients are treated, such as 0.2",
        action="extend",
        nargs="+",
        default=[],
    )
    add("--json", action="store_true", help="print JSON")
    add("--report", metavar="OUT.html", help="write a self-contained report")
    add("--figures", metavar="DIR", help="write the figures and their numbers, for a paper")
    kinds = ("anchored", "common", "intercept", "platt")
    once("--map", choices=kinds, help="the update (default anchored); common is one for all groups")
    add("--save", metavar="MAP.json", help="write the map, unless it must not be used")

    add = command("apply", "copy a file, adding a column of recalibrated risks")
    add("map", help="a map written by advise --save")
    add("--prediction", metavar="COL", help="the column of predicted risks", action=_Once)
    file_options(add)
    site_options(add)
    add("--output", required=True, metavar="OUT", help="the new file; - for standard output")

    add = command("export", "write a map as SQL, a workbook, R or a table, to use without recal")
    add("map", help="a map written by advise --save")
    once = partial(add, action=_Once)
    once("--to", required=True, choices=("sql", "excel", "r", "csv"))
    once("--dialect", choices=list(DIALECTS), help="the database (default: SQLite and PostgreSQL)")
    once("--prediction", metavar="COL", help="the column of risks, if not the map's own")
    once("--scale", choices=SCALES, help="how they are written, if not on the map's own scale")
    site_options(add)
    ignore_option(add)
    add("--output", default="-", metavar="OUT", help="the new file (default: standard output)")

    add = command("plan", "find how many rows recalibration needs, with no data")
    add("--prevalence", type=float, required=True, help="the true event rate, such as 0.2")
    add("--auc", type=float, required=True, help="the model's AUC, such as 0.75")
    add("--intercept", type=float, default=0.0, help="below 0 if risks are too high (default 0)")
    add("--slope", type=float, default=1.0, help="below 1 if risks are too extreme (default 1)")
    add("--trained-on", type=int, metavar="N", help="the patients that trained a logistic model")
    add("--predictors", type=int, metavar="K", help="its coefficients, the intercept aside")
    add("--json", action="store_true", help="print JSON")
    add("--plot", metavar="OUT.svg", help="draw the curves as .svg, .png or .pdf")

    add = command("grid", "run the paper's experiment and print its Table 2")
    add("--learner", default="logistic", help="logistic (default) or naive_bayes")
    add("--repeats", type=int, default=50, metavar="N", help="partitions per cell (default 50)")
    add("--seed", type=int, default=0, metavar="N", help="default 0, as in the book")
    add("--jobs", type=int, default=1, metavar="N", help="local processes (default 1)")
    add("--output", metavar="OUT.csv", help="write every repeat's results")
    return parser
