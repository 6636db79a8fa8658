"""recal's maps as a scikit-learn classifier. This needs the extra `sklearn`."""

import warnings
from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("recal.sklearn needs scikit-learn 1.6 or later") from error
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, assert_all_finite, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter

from recal.errors import InputError
from recal.numerics.catalogue import MAPS
from recal.numerics.checks import Floats, look_up
from recal.numerics.design import as_amounts
from recal.numerics.logistic import sigmoid


class RecalibratedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier for two classes, with its probabilities recalibrated by a map.

    The map is fitted to cross-validated predictions, and the estimator is then refitted to all
    rows, as in `CalibratedClassifierCV(ensemble=False)`. A `FrozenEstimator` is not refitted, and
    all rows fit the map. An estimator without `predict_proba` has its decision function read as
    a logit.

    `estimator` is logistic regression by default. `map` is the name of one of recal's maps, or
    an unfitted one. `cv` is as in scikit-learn; rows that no split holds out do not fit the map.
    After fitting, `estimator_` and `map_` hold the two parts.

    >>> from sklearn.naive_bayes import GaussianNB
    >>> import recal
    >>> pima = recal.load_cohort("pima")
    >>> model = RecalibratedClassifier(GaussianNB()).fit(pima.X, pima.y)
    >>> model.predict_proba(pima.X[:3]).shape
    (3, 2)
    """

    def __init__(self, estimator: Any = None, map: Any = "anchored", cv: Any = 5) -> None:
        self.estimator = estimator
        self.map = map
        self.cv = cv

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Any = None,
        **fit_params: Any,
    ) -> Self:
        """`groups` goes to the splitter, and `fit_params` to the estimator.

        `sample_weight` is how many people each row stands for. The estimator gets it too, if its
        `fit` takes one.
        """
        y = np.asarray(column_or_1d(y, warn=True))
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        if (kind := type_of_target(y, input_name="y", raise_unknown=True)) != "binary":
            raise InputError(f"Only binary classification is supported, but y is {kind}.")
        X = indexable(X, y)[0]
        estimator = self._estimator()
        recalibrator, frozen = self._map(), isinstance(estimator, FrozenEstimator)
        weight = np.ones(len(y))
        if sample_weight is not None:
            weight = as_amounts(sample_weight, "weights", len(y))
            if not weight.any():
                raise InputError("every weight is zero")
            if has_fit_parameter(estimator, "sample_weight"):
                fit_params["sample_weight"] = weight
            elif not frozen and not any(name.endswith("sample_weight") for name in fit_params):
                warnings.warn(
                    f"{type(estimator).__name__} takes no sample_weight, so only the map is "
                    "weighted; for a pipeline, also pass step__sample_weight",
                    stacklevel=2,
                )

        if frozen:
            self.estimator_, self.classes_ = estimator, estimator.classes_
            if len(self.classes_) != 2 or not np.isin(y, self.classes_).all():
                raise InputError(f"y must hold the frozen estimator's two classes, {self.classes_}")
            risks = _risks(estimator, X)
        else:
            self.classes_ = np.unique(y)
            if len(np.unique(y[weight > 0])) < 2:
                raise InputError("y needs two classes, but has only one class with any weight")
            self.estimator_ = clone(estimator).fit(X, y, **fit_params)
            risks = self._held_out(estimator, X, y, groups, fit_params)

        held = ~np.isnan(risks)
        weights = {} if sample_weight is None else {"sample_weight": weight[held]}
        recalibrator.fit(risks[held], (y == self.classes_[1])[held], **weights)
        self.map_ = recalibrator
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self, "map_")
        risks = self.map_.predict(_risks(self.estimator_, X))
        return np.column_stack([1 - risks, risks])

    def predict(self, X: Any) -> NDArray[Any]:
        likelier = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likelier])

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self._estimator())
        tags.classifier_tags.multi_class = False
        tags.input_tags = deepcopy(inner.input_tags)
        return tags

    def _estimator(self) -> Any:
        return LogisticRegression() if self.estimator is None else self.estimator

    def _map(self) -> Any:
        return look_up(self.map, MAPS, "map")() if isinstance(self.map, str) else clone(self.map)

    def _held_out(
        self, estimator: Any, X: Any, y: NDArray[Any], groups: Any, fit_params: dict[str, Any]
    ) -> Floats:
        """Each row's risk when it was last held out, or NaN if it never was."""
        risks = np.full(len(y), np.nan)
        pairwise = get_tags(estimator).input_tags.pairwise
        for train, test in check_cv(self.cv, y, classifier=True).split(X, y, groups):
            if len(np.unique(y[train])) < 2:
                raise InputError("a training fold has only one class; use a stratified cv")
            columns = _safe_indexing(X, train, axis=1) if pairwise else X
            own = {
                name: _safe_indexing(value, train) if np.shape(value)[:1] == y.shape else value
                for name, value in fit_params.items()
            }
            fitted = clone(estimator).fit(_safe_indexing(columns, train), y[train], **own)
            risks[test] = _risks(fitted, _safe_indexing(columns, test))
        return risks


def _risks(estimator: Any, X: Any) -> Floats:
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X)[:, 1], dtype=np.float64)
    return sigmoid(np.asarray(estimator.decision_function(X), dtype=np.float64))
