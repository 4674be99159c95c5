"""Autoencoders that answer with a posterior distribution instead of a single estimate.

`Imputer` imputes missing values, `AnomalyDetector` detects anomalies, `Regressor` predicts with intervals, and
`Autoencoder` is the model itself, for tables and images. All four are scikit-learn estimators. `compare` ranks fitted
ones, `pool` combines the analyses of multiple imputations, `solve` samples from the posterior of an inverse problem,
and `bounds` has the evidence bounds.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._errors import DataError, DataWarning, DivergedError, Error, FitWarning, SettingError
from ._native import VERSION

if TYPE_CHECKING:
    from . import bounds
    from ._anomaly import AnomalyDetector
    from ._autoencoder import Autoencoder
    from ._compare import Comparison, compare
    from ._imputer import Imputer
    from ._load import load
    from ._pool import pool
    from ._regressor import Regressor
    from ._solve import Solution, solve, to_arviz

__version__ = VERSION
__all__ = [
    "AnomalyDetector",
    "Autoencoder",
    "Comparison",
    "DataError",
    "DataWarning",
    "DivergedError",
    "Error",
    "FitWarning",
    "Imputer",
    "Regressor",
    "SettingError",
    "Solution",
    "bounds",
    "compare",
    "load",
    "pool",
    "solve",
    "to_arviz",
]

# These are imported on first use, so that the `evia` command does not wait for scikit-learn.
_HOMES = {
    "AnomalyDetector": "_anomaly",
    "Autoencoder": "_autoencoder",
    "Comparison": "_compare",
    "Imputer": "_imputer",
    "Regressor": "_regressor",
    "Solution": "_solve",
    "compare": "_compare",
    "load": "_load",
    "pool": "_pool",
    "solve": "_solve",
    "to_arviz": "_solve",
}


def _find(name: str) -> object:
    if name == "bounds":
        return import_module(".bounds", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


# A type checker that saw this would accept any misspelt name.
if not TYPE_CHECKING:
    __getattr__ = _find
