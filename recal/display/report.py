"""The advice as one self-contained HTML page."""

import base64
from importlib.metadata import version
from importlib.resources import files

import jinja2
from numpy.typing import ArrayLike

from recal.advice.verdict import Advice
from recal.display.text import FOOTNOTE, figures
from recal.errors import InputError
from recal.files.disk import PathLike, write_text
from recal.numerics.checks import as_pair


def write_report(
    advice: Advice, y: ArrayLike, p: ArrayLike, path: PathLike, *, provenance: str = ""
) -> None:
    """Write the report for `advice = advise(y, p)`. `provenance` says where the rows came from."""
    # Imported here so that `import recal` does not load matplotlib.
    from recal.display.advice_plots import calibration_figure, decision_figure
    from recal.display.plots import rendered

    y, p = as_pair(y, p)
    if (len(y), y.sum()) != (advice.n, advice.events):
        raise InputError("these are not the rows on which the advice was given")
    calibration = rendered(lambda figure: calibration_figure(figure, y, p, advice.map), (6.4, 5.4))
    decision = rendered(lambda figure: decision_figure(figure, y, p), (6.4, 4))
    template = files("recal.display").joinpath("report.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True).render(
        advice=advice,
        figures=figures(advice),
        footnote=FOOTNOTE,
        provenance=provenance,
        methods=methods_paragraph(advice),
        calibration=base64.b64encode(calibration).decode(),
        decision=base64.b64encode(decision).decode(),
    )
    write_text(path, page)


def methods_paragraph(advice: Advice) -> str:
    shown = {name: value.partition(";")[0] for name, value in figures(advice)}
    decision = {
        "update": "The evidence favoured updating, so the map was applied to the predictions.",
        "keep": "The possible gain was negligible, so the model was left unchanged.",
        "undecided": "The sample was too small to show whether updating would help.",
    }
    return (
        f"Calibration was assessed in {advice.n:,} individuals, of whom {advice.events:,} had the "
        f"event ({advice.expected_events:,.1f} expected). With 95% intervals in brackets, the "
        f"ratio of observed to expected events was {shown['Observed / expected']}, the "
        f"calibration intercept with the slope fixed at 1 was "
        f"{shown['Intercept, slope fixed at 1']}, and the calibration slope was {shown['Slope']}. "
        f"A recalibration map was fitted to the same individuals with recal "
        f"{version('recal-paper')}, by Bayesian averaging over the unchanged model (prior weight "
        "one half) and five monotone logistic updates. Its expected reduction in the Brier score "
        f"of {shown['Brier score']} was {shown['Brier gain, anchored map*']}, a posterior "
        f"estimate that has not been validated on separate data. {decision[advice.verdict]}"
    )
