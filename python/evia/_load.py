"""Opening a run folder."""

import os
from typing import Any

from ._anomaly import AnomalyDetector
from ._autoencoder import Autoencoder
from ._estimator import StrPath, saved_state
from ._imputer import Imputer
from ._native import is_regression
from ._regressor import Regressor


def load(run: StrPath) -> Any:
    """Opens a run folder as the kind of estimator that saved it.

    The command line's runs, and a model.safetensors on its own, open as an `Autoencoder` or a `Regressor`. To choose,
    use `Imputer.load` and the like.
    """
    name = saved_state(run).get("estimator")
    for estimator in (AnomalyDetector, Imputer):
        if name == estimator.__name__:
            return estimator.load(run)
    return Regressor.load(run) if is_regression(os.fspath(run)) else Autoencoder.load(run)
