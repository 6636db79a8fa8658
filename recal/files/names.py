"""Recognise columns by their usual names, and stop where two would do."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from recal.errors import InputError
from recal.files.cells import MISSING, number, tidy
from recal.files.table import Table

_RISK_WORDS = {"risk", "risks", "prob", "probs", "proba", "probability", "probabilities", "pred"}
_RISK_WORDS |= {"preds", "predicted", "prediction", "predictions", "phat", "fitted", "logit"}
_RISK_NAMES = {"p", "p_hat", "y_hat", "yhat", "ypred", "yprob", "score", "y_score", "model_score"}
_RISK_NAMES |= {"pre_1", "p_1", "p1"}
# Lung function is reported as "% predicted".
_NOT_RISKS = {"fev", "fev1", "fvc", "dlco"}
_OUTCOME_WORDS = {"outcome", "outcomes", "event", "observed", "label", "died", "death", "actual"}
_OUTCOME_NAMES = {"y", "y_true", "ytrue", "y_test", "y_obs", "obs", "target", "truth", "class"}
_OUTCOME_NAMES |= {"status", "dead", "mortality", "response", "ground_truth", "events", "labels"}
_NEGATIONS = {"no", "not", "non", "free", "without"}


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


@dataclass(frozen=True)
class Role:
    """A column that is needed. `plausible` judges a sample of its values, to break a tie."""

    noun: str
    usual: Callable[[list[str]], bool]
    plausible: Callable[[set[str]], bool]

    def matches(self, name: str, chosen: str | None) -> bool:
        if chosen is None:
            return self.usual(words(name))
        return tidy(name) == tidy(chosen) or words(name) == words(chosen) != []

    def find(self, table: Table, chosen: str | None, taken: Mapping[str, int] | None = None) -> int:
        """`taken` has the columns that already have a role."""
        others = {place: role for role, place in (taken or {}).items()}
        names, flag = table.names, f"--{self.noun}"
        places = [i for i, name in enumerate(names) if self.matches(name, chosen)]
        if chosen is None:
            places = [place for place in places if place not in others]
            likely = [place for place in places if self.plausible(_sampled(table, place))]
        else:
            likely = [place for place in places if names[place] == chosen.strip()]
        places = likely or places
        where = f"{table.source.name}, line {table.header.line}"
        if not places:
            missing = f"no column {chosen!r}" if chosen else f"no obvious {self.noun} column"
            listed = ", ".join(map(repr, names[:30])) + ", ..." * (len(names) > 30)
            raise InputError(f"{where}: {missing} among {listed}; name one with {flag}")
        if len(places) > 1:
            rivals = [names[place] for place in places]
            remedy = f"choose with {flag}" if len(set(rivals)) > 1 else "rename one of them"
            listed = " and ".join(map(repr, rivals))
            raise InputError(f"{where}: {listed} could each be the {self.noun}; {remedy}")
        if places[0] in others:
            raise InputError(f"{where}: {chosen!r} cannot be both --{others[places[0]]} and {flag}")
        return places[0]


def named(flag: str) -> Role:
    """A role that a column has only when its flag names it."""
    return Role(flag, lambda parts: False, lambda values: True)


def _sampled(table: Table, place: int) -> set[str]:
    return {tidy(row.cells[place]) for row in table.sample if place < len(row.cells)} - MISSING


def _names_a_risk(parts: list[str]) -> bool:
    usual = "_".join(parts) in _RISK_NAMES or bool(_RISK_WORDS & set(parts))
    return usual and not _NOT_RISKS & set(parts)


def _names_an_outcome(parts: list[str]) -> bool:
    usual = "_".join(parts) in _OUTCOME_NAMES or bool(_OUTCOME_WORDS & set(parts))
    return usual and not (_RISK_WORDS | _NEGATIONS) & set(parts)


def _could_be_risks(values: set[str]) -> bool:
    # A sample that is all missing rules nothing out.
    return not values or bool({number(value) for value in values} - {None, 0, 1})


PREDICTION = Role("prediction", _names_a_risk, _could_be_risks)
OUTCOME = Role("outcome", _names_an_outcome, lambda values: len(values) <= 4)
