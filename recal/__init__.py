"""When does recalibrating a risk model help? The study's methods, and advice on your own model.

The names here are the public interface. The subpackages serve the book, and may change.
"""

from recal.advice.planner import plan
from recal.advice.verdict import advise
from recal.comparing import compare
from recal.display.report import write_report
from recal.errors import InputError
from recal.files.apply import apply_map
from recal.files.cohorts import load_cohort
from recal.files.saved_maps import load_map, save_map
from recal.numerics.anchored import Anchored
from recal.numerics.maps import Beta, Intercept, Isotonic, Platt
from recal.numerics.metrics import brier, ece, log_loss
from recal.numerics.pooling import pool
from recal.study.cohorts import Cohort
from recal.study.grid import run_grid

__all__ = [
    "Anchored",
    "Beta",
    "Cohort",
    "InputError",
    "Intercept",
    "Isotonic",
    "Platt",
    "advise",
    "apply_map",
    "brier",
    "compare",
    "ece",
    "load_cohort",
    "load_map",
    "log_loss",
    "plan",
    "pool",
    "run_grid",
    "save_map",
    "write_report",
]
