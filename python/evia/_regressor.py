"""Bayesian neural regression."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self, overload

import numpy as np
from numpy.typing import NDArray

from ._arrays import as_numbers
from ._errors import DataError
from ._estimator import Estimator, documented
from ._input import Input
from ._job import Job
from ._native import Data, Regression
from ._sklearn import DataConversionWarning, RegressorMixin

if TYPE_CHECKING:
    from ._native import _Floats


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class Regressor(RegressorMixin, Estimator[Regression]):
    """Regression by a Bayesian neural network, with prediction intervals.

    X is a frame or an array [N, D], and may have categories and missing values. Training skips rows whose y is NaN.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Trains to predict y from X."""
        given = Input(X)
        given.require_table()
        if given.shape[0] == 1:
            raise DataError("1 sample is too few for a regression. Give more rows")
        name = y.name if isinstance(getattr(y, "name", None), str) and y.name.strip() else None
        if name in (given.names or []):
            raise DataError(f"X has the column `{name}` too, which would give the answer away. Drop it, or rename y")
        source, (job, request) = (
            given.source_with(given.shape[1], name or "target", _target(y, given)),
            self._begin(given),
        )
        with job:
            data = Data(job, source, request, None)
            target, kind = data.columns()[-1]
            if kind not in ("real", "positive", "integer"):
                request.kinds.append((target, "real"))
                data = Data(job, source, request, None)
            state = self._state_of(given, data, request)
            self._adopt(Regression.fit(job, data, request, target), state)
        return self

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> "_Floats": ...
    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> "tuple[_Floats, _Floats]": ...
    def predict(self, X: Any, return_std: bool = False) -> "_Floats | tuple[_Floats, _Floats]":
        """The predictive mean, and with `return_std` the standard deviation too."""
        found = self._predict(self._input(X), None)
        return (found["mean"], found["sd"]) if return_std else found["mean"]

    def predict_distribution(self, X: Any, y: Any = None) -> Any:
        """The columns of `evia regress` for each row, as a frame with the same index or as a dict of arrays.

        They are `mean`, `sd`, `q05` and `q95`, and given the true values `log_density`.
        """
        given = self._input(X)
        return given.results(self._predict(given, y))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the fraction of y's variance that the predictions explain."""
        return float(super().score(X, _target(y, self._input(X)), sample_weight))

    def _predict(self, given: Input, y: Any) -> "dict[str, _Floats]":
        given.require_table()
        place, name = self._target
        source = given.source() if y is None else given.source_with(min(place, given.shape[1]), name, _target(y, given))
        with self._job() as job:
            return dict(self._model.predict(job, source))

    @classmethod
    def _open(cls, run: str) -> Regression:
        return Regression.load(Job(), run)

    def _adopt(self, model: Regression, state: Mapping[str, Any]) -> dict[str, Any]:
        about = super()._adopt(model, state)
        self._target: tuple[int, str] = about["target"], about["schema"]["table"]["fields"][about["target"]]["name"]
        return about


def _target(y: Any, given: Input) -> NDArray[np.float64]:
    if y is None:
        raise DataError("a Regressor requires y to be passed, but the target y is None")
    if given.is_shuffled(y):
        raise DataError("y has X's index in another order. Give y.loc[X.index], or y.to_numpy() to go by position")
    values = as_numbers(y, "y")
    if values.shape[1:] == (1,):
        warnings.warn("A column-vector y was passed when a 1d array was expected", DataConversionWarning, stacklevel=3)
        values = values[:, 0]
    if values.shape != given.shape[:1]:
        raise DataError(f"y has the shape {values.shape}. Give one number for each of the {given.shape[0]} rows")
    return values
