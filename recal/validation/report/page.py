"""The advice as one self-contained HTML page, in short for a notebook, and as files for a paper."""

import base64
import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recal import __version__
from recal.errors import InputError
from recal.files.disk import PathLike, write_text, writing
from recal.numerics.checks import as_numbers, as_probabilities, as_vector
from recal.spelling import kept_as_text
from recal.validation.design.horizon import is_followed_by_risk
from recal.validation.measures.estimates import Estimate
from recal.validation.report import subgroup_tables, tables
from recal.validation.report.findings import Findings
from recal.validation.report.next_steps import in_python, next_step
from recal.validation.report.reason import reason
from recal.validation.report.sharing import is_too_small, shareable, shareable_periods
from recal.validation.verdict.groups import FEWEST_TO_KEEP

if TYPE_CHECKING:
    import jinja2

FIGURES = ("calibration", "decision", "groups", "subgroups", "over_time")
FIGURE_FILES = [
    "measures.csv",
    "subgroup_measures.csv",
    *(f"{name}.{kind}" for name in FIGURES for kind in ("svg", "png", "csv")),
]


def write_report(
    advice: Findings,
    y: ArrayLike,
    p: ArrayLike,
    path: PathLike,
    *,
    provenance: str = "",
    commands: Sequence[str] = (),
) -> None:
    """Write the report for `advice = advise(y, p, ...)`, as one page that needs no network.

    `provenance` says where the rows came from, and `commands` how to put the map to use. The page
    is meant for sharing, so it has no figure for a set of under ten patients.

    >>> import recal
    >>> y, p = [0, 0, 1, 0, 1], [0.1, 0.3, 0.4, 0.7, 0.9]
    >>> write_report(recal.advise(y, p), y, p, "report.html")
    """
    # Imported here so that advice without a report does not load matplotlib.
    from recal.validation.report.figures import drawn

    check_report_name(path)
    y = np.nan_to_num(as_numbers(y, "outcomes"))  # with dates, some may not have arrived
    rows, y, p = advice.rows, as_vector(y, "outcomes"), as_probabilities(p)
    same = len(y) == len(p) > rows.origin.max() and (p[rows.origin] == rows.p).all()
    if not same or (advice.horizon is None and (y[rows.origin] != rows.y).any()):
        raise InputError("these are not the rows on which the advice was given")
    shared, too_small = shareable(advice), is_too_small(advice)
    pictures = [] if too_small else drawn(shared)
    page = _render(
        "report.html",
        shared,
        too_small=too_small,
        unshared=advice,
        periods_withheld=advice.over_time and shareable_periods(advice)["rows"].hasnans,
        provenance=provenance,
        commands=commands or in_python(advice),
        version=__version__,
        today=date.today().isoformat(),
        pictures={name: base64.b64encode(svg).decode() for name, _, svg, _ in pictures},
        censored_by_risk=is_followed_by_risk(rows),
    )
    write_text(path, page)


def check_report_name(path: PathLike) -> None:
    if re.fullmatch(r"\.(?!html?$)[a-z]+", suffix := Path(path).suffix.lower()):
        raise InputError(
            f"the report is a web page, so end its name in .html, not {suffix}; a browser can "
            "print it as a PDF, and --figures writes its pictures"
        )


def write_figures(advice: Findings, folder: Path) -> None:
    """Each figure as SVG and PNG, with its numbers; and the table of measures."""
    for name, content in _figure_files(advice).items():
        with writing(folder / name) as stream:
            stream.write(content)


def _figure_files(advice: Findings) -> dict[str, bytes]:
    from recal.validation.report.figures import drawn

    if is_too_small(advice):
        note = pd.DataFrame({"measure": ["All are withheld: there are under ten patients"]})
        return {"measures.csv": as_csv(note)}
    advice = shareable(advice)
    updated = [
        one._replace(name=f"{one.name}, after the map (cross-validated)")
        for one in tables.validated_measures(advice)
    ]
    measures = pd.DataFrame(
        {"measure": f"{one.name} / Brier score" if one.digits is None else one.name}
        | dict(zip(Estimate._fields, one.numbers or (), strict=False))
        for one in tables.main_measures(advice) + tables.further_measures(advice) + updated
    )
    files = {"measures.csv": as_csv(measures)}
    if advice.subgroups:
        files["subgroup_measures.csv"] = as_csv(subgroup_tables.numbers(advice))
    for name, numbers, svg, png in drawn(advice, png=True):
        files |= {f"{name}.csv": as_csv(numbers), f"{name}.svg": svg, f"{name}.png": png}
    return files


def as_csv(numbers: pd.DataFrame) -> bytes:
    labels = [name for name in ("group", "subgroup", "level", "model") if name in numbers]
    numbers = numbers.assign(**{name: numbers[name].map(kept_as_text) for name in labels})
    # With both marks as the line's end, a name that holds either is quoted.
    text = numbers.to_csv(index=False, lineterminator="\r\n")
    # Excel needs a byte-order mark to see that text is Unicode.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", errors="replace")


def short_form(advice: Findings) -> str:
    return _render("summary.html", advice, commands=in_python(advice), most_groups=8, plot="")


def _render(name: str, advice: Findings, **values: Any) -> str:
    return template(name).render(
        advice=advice, text=tables, reason=reason(advice), next_step=next_step(advice), **values
    )


def template(name: str) -> "jinja2.Template":
    import jinja2  # slow to import, and advice on the screen does without it

    loader = jinja2.PackageLoader("recal.validation.report", ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.globals["subgroup_tables"] = subgroup_tables
    environment.globals["fewest_to_keep"] = FEWEST_TO_KEEP
    return environment.get_template(name)
