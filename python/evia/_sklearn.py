"""The base classes of scikit-learn if it is installed, and otherwise just enough to do without it."""

import contextlib
import dataclasses
import sys
from typing import TYPE_CHECKING, Any, Self

import numpy as np

__all__ = [
    "BaseEstimator",
    "DataConversionWarning",
    "NotFittedError",
    "OutlierMixin",
    "RegressorMixin",
    "TransformerMixin",
    "names_its_output",
]


def names_its_output(transformer: object) -> bool:
    """Whether `set_output`, or scikit-learn's configuration, turns what it returns into a frame."""
    sklearn = sys.modules.get("sklearn")
    usual = sklearn.get_config()["transform_output"] if sklearn else "default"
    return bool(getattr(transformer, "_sklearn_output_config", {}).get("transform", usual) != "default")


class BaseEstimator:
    def get_params(self: Any, deep: bool = True) -> dict[str, Any]:
        """The parameters, by name."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Changes parameters, for the next fit."""
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        changed = (f"{key}={it!r}" for key, it in self.get_params().items() if it is not getattr(type(self), key))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        raise ImportError("scikit-learn was installed after evia was imported. Start Python again")


class TransformerMixin:
    def fit_transform(self: Any, X: Any, y: Any = None) -> Any:
        """Fits to X, and transforms it."""
        return self.fit(X, y).transform(X)


class RegressorMixin:
    def score(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        guesses = self.predict(X), np.average(y, weights=sample_weight)
        error, variance = (np.average((y - guess) ** 2, weights=sample_weight) for guess in guesses)
        return float(1 - error / variance)


class OutlierMixin: ...


class DataConversionWarning(UserWarning): ...


class NotFittedError(ValueError, AttributeError): ...


if not TYPE_CHECKING:
    with contextlib.suppress(ImportError):
        from sklearn.base import BaseEstimator, OutlierMixin, RegressorMixin, TransformerMixin
        from sklearn.exceptions import DataConversionWarning, NotFittedError
