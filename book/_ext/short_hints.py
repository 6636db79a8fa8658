"""Show array types in the reference by their short names, which Python has forgotten by then."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sphinx.application import Sphinx
from sphinx.util.typing import stringify_annotation

NAMES: dict[object, str] = {ArrayLike: "ArrayLike", NDArray[np.float64]: "ndarray"}


def shortened(text: str | None) -> str | None:
    for hint, name in NAMES.items():
        text = text and text.replace(stringify_annotation(hint, "smart"), name)
    return text


def shorten(app: Sphinx, *described: str | None) -> tuple[str | None, str | None]:
    *_, arguments, result = described
    return shortened(arguments), shortened(result)


def setup(app: Sphinx) -> None:
    app.setup_extension("sphinx.ext.autodoc")
    app.connect("autodoc-process-signature", shorten)
