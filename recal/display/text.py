"""What the command prints. Plain ASCII, so that any console can show it."""

import textwrap

import pandas as pd

from recal.advice.diagnostics import Estimate
from recal.advice.planner import SMALLEST, Plan
from recal.advice.verdict import Advice
from recal.display.labels import label
from recal.study.summaries import averaged, cells

WIDTH = 80


def figures(advice: Advice) -> list[tuple[str, str]]:
    """The advice's figures as (name, value) pairs, for the screen and the report."""
    low, high = advice.gain_interval
    digits = 4 if advice.brier >= 0.05 else 6
    rule = "recalibrate: ECE is above" if advice.rule_fires else "leave as is: its ECE limit is"
    plain = advice.plain_change
    return [
        ("Rows, events", f"{advice.n:,} rows, {advice.events:,} events"),
        ("Events expected", f"{advice.expected_events:,.1f}"),
        ("Observed / expected", _estimate(advice.observed_to_expected, "ideal 1")),
        ("Intercept, slope fixed at 1", _estimate(advice.intercept_slope_fixed, "ideal 0")),
        ("Intercept, fitted with slope", _estimate(advice.intercept, "ideal 0")),
        ("Slope", _estimate(advice.slope, "ideal 1")),
        ("AUC", "not estimable" if advice.auc is None else f"{advice.auc:.3f}"),
        ("Brier score", f"{advice.brier:.{digits}f}"),
        ("ECE", f"{advice.ece:.{digits - 1}f}"),
        ("ECE of a perfect model here", _estimate(advice.ece_if_perfect, spec=f".{digits - 1}f")),
        (
            "Brier gain, anchored map*",
            f"{advice.expected_gain:z.{digits}f} ({low:z.{digits}f} to {high:z.{digits}f})",
        ),
        ("Plain Platt at this size*", _gain_or_cost(plain["platt"], digits)),
        ("Plain isotonic at this size*", _gain_or_cost(plain["isotonic"], digits)),
        ("Singh's rule, for comparison", f"{rule} {advice.rule_threshold:.3f}"),
    ]


FOOTNOTE = (
    "Intervals are 95%. *Forecasts for new patients, made from these same rows; "
    "they are not out-of-sample measurements."
)


def advice_screen(advice: Advice, provenance: str) -> str:
    return "\n".join(
        [
            _wrapped(f"{advice.verdict.upper()}. {advice.reason}"),
            *(_wrapped(f"Warning: {warning}") for warning in advice.warnings),
            "",
            *(f"  {name:<30}{value}" for name, value in figures(advice)),
            "",
            _wrapped(FOOTNOTE),
            _wrapped(provenance),
        ]
    )


def plan_screen(plan: Plan) -> str:
    largest = plan.curves["n_cal"].max()
    lines = [
        _wrapped(
            f"Prevalence {plan.prevalence:g}, AUC {plan.auc:g}, true logit = {plan.intercept:g} + "
            f"{plan.slope:g} x predicted logit. Perfect recalibration would lower the Brier score "
            f"by {plan.removable_brier:.2g}."
        ),
        "\nBreak-even: where the mean change in Brier score turns from harm to gain",
    ]
    for name, rows in plan.break_even.items():
        if rows is None:
            answer = "never pays"
        elif rows <= SMALLEST:
            answer = f"{SMALLEST} rows or fewer"
        else:
            answer = f"about {rows:,} rows, {rows * plan.prevalence:,.1f} events"
            answer += " (extrapolated, so rough)" * int(rows > largest)
        lines.append(f"  {label(name):<11}{answer}")
    lines.append("\nChance that the fitted map makes the model worse")
    lines.append(f"{'Rows':>8}{'Events':>8}" + "".join(f"{label(n):>11}" for n in plan.break_even))
    for size, harmed in plan.curves.groupby("n_cal")["harmed"]:
        events = float(str(size)) * plan.prevalence
        lines.append(f"{size:>8,}{events:>8,.1f}" + "".join(f"{share:>11.0%}" for share in harmed))
    note = "By simulation, with Gaussian scores. A set with one class leaves a plain map unfitted."
    note += " The anchored map pays early because the fault is supposed real; at first, by little."
    return "\n".join([*lines, "", _wrapped(note)])


def grid_screen(results: pd.DataFrame) -> str:
    table = averaged(cells(results), by=("n_cal", "map"))
    lines = [
        "Table 2. Change in ECE after recalibration, as unweighted means over cohorts",
        f"{'Rows':>5}  {'Map':<9}{'Change':>9}{'SE':>8}{'Harmed':>8}{'Cohorts':>9}",
    ]
    for size in results["n_cal"].unique():
        for name in results["map"].unique()[1:]:
            row = table.loc[size].loc[name]
            error = "-" if pd.isna(row["se"]) else f"{row['se']:.4f}"
            lines.append(
                f"{size:>5}  {label(name):<9}{row['change']:>+9.4f}{error:>8}"
                f"{row['harmed']:>8.0%}{row['cohorts']:>9.0f}"
            )
    lines.append(f"A positive change is harm. Partitions redrawn: {results.attrs['redraws']}.")
    return "\n".join(lines)


def _estimate(estimate: Estimate | None, note: str = "", spec: str = "z.2f") -> str:
    if estimate is None:
        return "not estimable"
    value, low, high = (format(x, spec if abs(x) < 1e4 else ".1e") for x in estimate)
    return f"{value} ({low} to {high})" + (f"; {note}" if note else "")


def _gain_or_cost(change: float, digits: int) -> str:
    return f"would {'cost' if change > 0 else 'gain'} {abs(change):.{digits}f}"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_on_hyphens=False, break_long_words=False)
