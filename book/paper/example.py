"""The worked example: a logistic model from Cleveland, used at the Long Beach VA hospital.

`python -m paper.example` rewrites the file that ships with the project.
"""

import numpy as np
import pandas as pd

from recal.numerics.learners import impute, logistic
from recal.study.cohorts import DATA, bundled

FILE = DATA / "example" / "long_beach.csv"


def predictions() -> pd.DataFrame:
    hearts = bundled("heart4")
    home, away = (hearts.subset(np.asarray(hearts.group == site)) for site in ("Cleveland", "VA"))
    train, new = impute(home.X.T[None], away.X.T[None])
    return pd.DataFrame(
        {
            "patient": [f"{number:04d}" for number in range(1, len(away.y) + 1)],
            "risk": logistic(train, home.y[None], new)[0].round(4),
            "outcome": away.y.astype(int),
        }
    )


if __name__ == "__main__":
    predictions().to_csv(FILE, index=False, lineterminator="\n")
