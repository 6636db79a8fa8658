"""When does recalibrating a risk model help? The study's methods, and advice on your own model."""

from recal.errors import InputError
from recal.numerics.maps import Beta, Intercept, Isotonic, Platt
from recal.numerics.metrics import brier, ece, log_loss
from recal.numerics.pooling import pool
from recal.study.cohorts import Cohort
from recal.study.grid import run_grid
