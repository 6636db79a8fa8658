"""The learner that the Results page follows: its runs, its name, and what may be said of it."""

from functools import partial
from html import escape
from typing import Any

import cloudpickle

from paper import protocol
from paper.reliability_figure import Reliability
from paper.workers import worker_count
from recal.display.exhibits import Exhibit, literal
from recal.display.labels import LABELS, num
from recal.study.cohorts import PAPER, bundled
from recal.study.grid import run_grid
from recal.study.splits import Fresh

BUILT_IN = {"logistic": "logistic", "naive_bayes": "naive Bayes"}

NOTICE = (
    "Its tables, figures and numbers are computed for that learner, trained on {trained} patients. "
    "With more, the answer can differ. The conclusions that were written for logistic regression "
    "are withheld. The rest of the book is unchanged: where another page cites this one's tables, "
    "figures or numbers, it means those of logistic regression and naive Bayes."
)
DOWNLOAD_NOTICE = (
    "In a notebook downloaded from the site, the text and the figures' captions stay those of the "
    "site's learner. To have them follow yours, edit book/results.ipynb in the project."
)


class Chosen:
    """Every run that the page needs, for anything that `run_grid` takes as a learner.

    `name` fits "the ... model". `contrast` has the grids of Figure 4, this learner's under `key`.
    """

    def __init__(self, learner: Any) -> None:
        self.name = name_of(learner)
        self.contrast = protocol.grids()
        if isinstance(learner, str) and learner in self.contrast:
            self.key = learner
        else:
            self.key = self.name
            # Not a shared result, since a reader's function may read data that no key describes.
            self.contrast[self.key] = run_grid(learner, jobs=_jobs(learner))
        self.grid = self.contrast[self.key]
        self.reliability = Reliability(learner, "pima", 25)

    @property
    def others(self) -> str:
        """The models that Figure 4 draws beside this one."""
        names = [name for key, name in BUILT_IN.items() if key != self.key]
        return f"the {' and '.join(names)} model{'s' if len(names) > 1 else ''}"

    @property
    def legend_title(self) -> str | None:
        return None if self.key == "logistic" else self.name

    def if_logistic(self, written: str, otherwise: str = "") -> str:
        """Words that were `written` for the paper's learner, and may be false of any other."""
        return written if self.key == "logistic" else otherwise

    def notice(self) -> Exhibit | None:
        """A warning that the page is not the paper's, unless it is."""
        if self.key == "logistic":
            return None
        title = f"This page shows the {self.name} model"
        trained = [Fresh().draw(bundled(name), 25, range(1), 0).train.shape[1] for name in PAPER]
        body = NOTICE.format(trained=num((min(trained), max(trained)), "d"))
        html = (
            '<div style="border: 2px solid #E69F00; padding: 0.8em 1em">'
            f"<p><b>{escape(title)}</b></p><p>{body}</p><p>{DOWNLOAD_NOTICE}</p></div>"
        )
        myst = f":::{{admonition}} {literal(title)}\n:class: warning\n\n{body}\n:::"
        return Exhibit(html, myst, file_name="", content="", text=f"{title}. {body}")


def name_of(learner: Any) -> str:
    """Such as "naive Bayes", "SVC" or "my_fit()". A pipeline has the name of its last step."""
    if isinstance(learner, str):
        return BUILT_IN.get(learner, learner)
    if isinstance(learner, partial):
        return name_of(learner.func)
    if hasattr(learner, "named_steps"):
        return name_of(learner[-1])
    # Matplotlib leaves out of a legend any label that starts with an underscore.
    name = str(getattr(learner, "__name__", type(learner).__name__)).lstrip("_")
    if name == "<lambda>":
        return "user-defined"
    # The brackets keep a reader's `logistic` from passing for ours.
    return f"{name}()" if hasattr(learner, "__name__") or name in LABELS else name


def _jobs(learner: Any) -> int:
    """The cores, unless the learner cannot be sent to other processes."""
    try:
        cloudpickle.dumps(learner)
    except Exception:
        return 1
    return worker_count()
