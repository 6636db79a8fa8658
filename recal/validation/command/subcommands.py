"""What each of the commands does, once its arguments are parsed."""

import argparse
import json
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from recal.errors import InputError
from recal.files.columns.predictions import DESIGN, Predictions
from recal.files.disk import check_outputs, display_name, write_text, writing
from recal.files.errors import trying_to
from recal.files.maps.apply import apply_map
from recal.files.maps.export import export_map
from recal.files.maps.saved import about_the_fit, check_usable, load_map, save_map
from recal.files.phrases import counted, typed
from recal.validation.command.from_file import READING, advise_on, choose_on
from recal.validation.command.stops import as_words
from recal.validation.planner import plan
from recal.validation.report import choice_page
from recal.validation.report.choice_text import choice_screen
from recal.validation.report.page import (
    FIGURE_FILES,
    check_report_name,
    write_figures,
    write_report,
)
from recal.validation.report.screen import advice_screen, grid_screen, plan_screen

# Every repeat's results are held in memory, and this many need about 3 GB.
MAX_REPEATS = 50_000
# The flags that `apply` and `export` share.
_MAP_FLAGS = ("prediction", "scale", "by", "new_sites", "ignore")


def run_grid(args: argparse.Namespace) -> None:
    if args.repeats > MAX_REPEATS:
        raise InputError(f"--repeats is over the limit of {MAX_REPEATS:,}")
    from recal.study import grid  # with its workers and bars, which no other command needs

    check_outputs([args.output], [])
    results = grid.run_grid(args.learner, repeats=args.repeats, seed=args.seed, jobs=args.jobs)
    if args.output:
        write_text(args.output, results.to_csv(index=False, lineterminator="\n"))
    if args.output != "-":
        print(grid_screen(results))


def run_advise(args: argparse.Namespace) -> None:
    if (args.time is None) != (args.horizon is None):
        raise InputError(
            "--time and --horizon go together: the follow-up, and when the risks apply"
        )
    with _folder(args.figures) as folder:
        figures = [folder / name for name in FIGURE_FILES] if folder else []
        check_outputs([args.report, args.save, *figures], [args.file])
        check_report_name(args.report or "")
        respond = _choose if isinstance(args.prediction, list) else _advise
        respond(args, folder)


def _advise(args: argparse.Namespace, folder: Path | None) -> None:
    commands = _commands_to_apply(args)
    advice, read = advise_on(args.file, vars(args), args.threshold, args.map or "anchored")
    if args.save:
        check_usable(advice.map)
    if folder:
        write_figures(advice, folder)
    if args.report:
        write_report(
            advice, read.y, read.p, args.report, provenance=read.provenance, commands=commands
        )
    if args.save:
        save_map(advice.map, args.save)
    if args.json:
        _print_json(advice.to_dict() | _source(read))
    else:
        print(advice_screen(advice, read.provenance, commands))


def _choose(args: argparse.Namespace, folder: Path | None) -> None:
    choice, reads = choose_on(args.file, vars(args), args.threshold, args.map or "anchored")
    provenance, best = next(iter(reads.values())).provenance, choice.best
    if args.save and best is None:
        raise InputError(
            f"there is no winner's map to save. {choice.reason} Leave out --save to see the table, "
            "or give one --prediction to save that model's map."
        )
    commands = (
        [] if best is None else [_advise_command(args, prediction=best, subgroup=args.subgroup)]
    )
    commands += _commands_to_apply(args) if args.save else []
    if folder:
        choice_page.write_figures(choice, folder)
    if args.report:
        choice_page.write_report(choice, args.report, provenance, commands)
    if args.save and best:
        save_map(choice.advice[best].map, args.save)
    if args.json:
        document = choice.to_dict()
        for name, read in reads.items():
            document["models"][name] |= _source(read)
        _print_json(document)
    else:
        print(choice_screen(choice, provenance, commands))


def _source(read: Predictions) -> dict[str, Any]:
    return {"columns": read.columns, "scale": read.scale, "missing": len(read.missing_lines)}


@contextmanager
def _folder(name: str | None) -> Iterator[Path | None]:
    """Made first, since the other outputs may lie in it too, and removed if it comes to nothing."""
    if name in ("", "-"):
        raise InputError("--figures needs the name of a folder")
    folder = None if name is None else Path(os.path.expanduser(name))
    if folder is None or os.path.isdir(folder):
        yield folder
        return
    with trying_to(f"make the folder {name}"):
        folder.mkdir()
    try:
        yield folder
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()


def _commands_to_apply(args: argparse.Namespace) -> list[str]:
    saved = args.save if args.save not in (None, "-") else None
    using = [
        typed("recal", "apply", saved or "map.json", "NEW.csv", "--output", "OUT.csv"),
        typed("recal", "export", saved or "map.json", "--to", "sql"),
    ]
    return using if saved else [_advise_command(args, save="map.json"), *using]


def _advise_command(args: argparse.Namespace, **changes: str | list[str]) -> str:
    """The command that reads the file in the same way."""
    given = {flag: getattr(args, flag) for flag in (*READING, *DESIGN, "horizon", "ignore", "map")}
    return typed("recal", "advise", args.file, *as_words(given | changes))


def run_apply(args: argparse.Namespace) -> None:
    check_outputs([args.output], [args.map, args.file])
    options = {flag: getattr(args, flag) for flag in (*_MAP_FLAGS, "sheet")}
    fitted = load_map(args.map)
    # They are printed below, after what was read.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        done = apply_map(fitted, args.file, args.output, **options)
    message = (
        f"Wrote {counted(done.rows, 'row')}, with {done.new_column!r} computed from "
        f"{done.prediction!r}."
    )
    message = " ".join([message, *about_the_fit(fitted.about)])
    if done.missing:
        message += f" Left empty for want of a prediction: {done.missing:,}."
    if done.escaped:
        message += f" Cells given an apostrophe so as not to run as formulas: {done.escaped:,}."
    lines = [done.provenance, *(f"Note: {note}." for note in done.warnings), message]
    print("\n".join(lines), file=sys.stderr if args.output == "-" else sys.stdout)


def run_export(args: argparse.Namespace) -> None:
    check_outputs([args.output], [args.map])
    options = {flag: getattr(args, flag) for flag in (*_MAP_FLAGS, "dialect")}
    fitted, source = load_map(args.map), display_name(args.map)
    notes = export_map(fitted, args.to, args.output, source=source, **options)
    if args.output != "-":
        print("\n".join(notes))


def run_plan(args: argparse.Namespace) -> None:
    check_outputs([args.plot], [])
    kind = Path(args.plot or "").suffix.lower().lstrip(".")
    if args.plot and kind not in ("svg", "png", "pdf"):
        raise InputError(f"--plot needs a name ending in .svg, .png or .pdf, not {args.plot!r}")
    training = {"trained_on": args.trained_on, "predictors": args.predictors}
    result = plan(args.prevalence, args.auc, args.intercept, args.slope, **training)
    if args.plot:
        from recal.display.plots import rendered  # loads matplotlib
        from recal.validation.report.figures import plan_figure

        with writing(args.plot) as stream:
            stream.write(rendered(lambda f: plan_figure(f, result.curves), (6.4, 5.6), kind))
    if args.json:
        _print_json({**vars(result), "curves": result.curves.to_dict("records")})
    else:
        print(plan_screen(result))


def _print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))
