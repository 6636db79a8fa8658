"""The layouts of Tables 2 to 4, which the paper and the learner notebook share."""

import pandas as pd

from recal.display.labels import label
from recal.study.summaries import averaged, pooled

FORMATS = {
    "Harmed": ".0%",
    "harmed": ".0%",
    "Change": "+.4f",
    "change": "+.4f",
    "interval": "+.4f",
    "SE": ".4f",
    "I²": ".2f",
    "Patients": ",.0f",
    "Cohorts": ".0f",
}
FINE_FORMATS = {"Change": "+.6f", "interval": "+.6f", "SE": ".6f"}


def mean_change(cell_means: pd.DataFrame) -> pd.DataFrame:
    """Table 2."""
    means = averaged(cell_means, by=("n_cal", "map")).reindex(_maps(cell_means), level="map")
    names = {"n_cal": "Rows", "map": "Map", "change": "Change", "se": "SE", "harmed": "Harmed"}
    return _renamed(means, {**names, "cohorts": "Cohorts"})


def by_cohort(cell_means: pd.DataFrame) -> pd.DataFrame:
    """Table 3, with a row even for a size that a cohort cannot supply."""
    every = pd.MultiIndex.from_product(
        [cell_means["cohort"].unique(), sorted(cell_means["n_cal"].unique())],
        names=["Cohort", "Rows"],
    )
    wide = cell_means.set_index(["cohort", "n_cal", "map"]).unstack("map").reindex(every)
    levels = {label(name): wide["level", name] for name in cell_means["map"].unique()}
    harmed = (
        {"Isotonic harmed": wide["harmed", "isotonic"]} if ("harmed", "isotonic") in wide else {}
    )
    return pd.DataFrame({**levels, **harmed}).reset_index()


def pooled_effects(cell_means: pd.DataFrame) -> pd.DataFrame:
    """Table 4."""
    effects = pooled(cell_means).reindex(_maps(cell_means), level="map")
    effects["interval"] = list(zip(effects["ci_low"], effects["ci_high"], strict=True))
    names = {"map": "Map", "n_cal": "Rows", "estimate": "Change", "interval": "95% interval"}
    return _renamed(effects, {**names, "i_squared": "I²", "cohorts": "Cohorts"})


def _maps(cell_means: pd.DataFrame) -> list[str]:
    return [name for name in cell_means["map"].unique() if name != "none"]


def _renamed(frame: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    return frame.reset_index()[list(names)].rename(columns=names)
