"""The maps that can be asked for, and saved, by name."""

from collections.abc import Callable
from functools import partial

from recal.numerics.anchored import Anchored
from recal.numerics.maps import Beta, Intercept, Isotonic, Map, Platt

MAPS: dict[str, Callable[[], Map]] = {
    "platt": Platt,
    "smoothed_platt": partial(Platt, smoothed=True),
    "beta": Beta,
    "isotonic": Isotonic,
    "intercept": Intercept,
    "anchored": Anchored,
}
