"""What a notebook needs in order to show well in both JupyterLab and the book."""

import matplotlib as mpl

from recal.display.captions import show_captions
from recal.display.exhibits import download, table
from recal.display.plots import STYLE

__all__ = ["download", "table", "use_book_style"]


def use_book_style() -> None:
    """Draw this notebook's figures as SVG in the book's style."""
    from matplotlib_inline.backend_inline import set_matplotlib_formats

    mpl.use("module://matplotlib_inline.backend_inline")
    mpl.rcParams.update(STYLE)
    set_matplotlib_formats("svg", metadata={"Date": None})  # type: ignore[no-untyped-call]
    show_captions()
