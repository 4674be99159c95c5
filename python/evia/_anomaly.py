"""Anomaly detection for tables and images."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ._errors import DataError, SettingError
from ._estimator import documented
from ._generative import Generative
from ._input import Input
from ._job import warn
from ._native import Acquaintance, Data, Model
from ._request import Request
from ._sklearn import OutlierMixin

if TYPE_CHECKING:
    from ._native import _Scored


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class AnomalyDetector(OutlierMixin, Generative):
    """Detects anomalies: gives each row a p-value, and names its most anomalous cell.

    X is a frame, an array of rows or images, or a path. A model overfits its training rows, so a hash of each
    row's content chooses the ensemble members that leave it out of training, and only those score it. No record of the
    training rows is needed for that, and none is kept.

    Parameters
    ----------
    contamination : float, default 0.05
        The p-value up to which `predict` flags a row. That fraction of the training rows is flagged, and about that
        fraction of new rows from the same distribution.
    latent : int, optional
        The number of latent dimensions. The default depends on the data.
    size, crop : optional
        How images are resized, as for `Autoencoder`.

    Attributes
    ----------
    scores_ : frame or dict of arrays
        What `explain` gives for the training data. It holds some of its cells, so it is neither saved nor pickled.
    offset_ : float
        The smallest p-value that is not flagged.
    history_, health_ : dict
        The training metrics, and the sampler's diagnostics. `report` shows them.
    """

    _PURPOSE: ClassVar[str] = "score"

    contamination: float = 0.05
    size: int | tuple[int, int] | None = None
    crop: bool = False

    def fit(self, X: Any, y: None = None) -> Self:
        """Trains on X, and scores it."""
        self._offset()
        given = Input(X)
        if given.shape[:1] == (1,):
            raise DataError("1 sample has no others to be judged by. Give more rows")
        job, request = self._begin(given, latent=self.latent)
        request.for_scoring = True
        request.frame(self.size, self.crop)
        with job:
            model, data, state = self._train(job, given, request)
            model, scored = model.score_training_data(job, data)
        self._adopt(model, state)
        self.scores_ = given.results(_columns(scored, data))
        return self

    def explain(self, X: Any) -> Any:
        """The columns of `evia score` for each row, as a frame with the same index or as a dict of arrays.

        They are `log_evidence`, `stderr`, `upper`, `ess`, `n_observed`, `p_value` and `q_value`, and the most
        anomalous cell as `top_column`, `observed` and `expected`. Images from files have their `file` first.
        """
        given = self._input(X)
        return given.results(self._score(given))

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Each row's p-value: the fraction of normal rows with the same cells missing that are at least as unusual."""
        given = self._input(X)
        if self._known is None and self._least_p_value is None:
            raise DataError("the model has no calibration. Finish its run, or train for longer with rows held out")
        return self._score(given)["p_value"]

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The p-value minus `offset_`, which is negative for a row that is flagged as an anomaly."""
        scores = self.score_samples(X)
        if (self._least_p_value or 0) >= self.offset_ and scores.min() >= self.offset_:
            warn(f"no new row can be flagged, since the least p-value is {self._least_p_value:.2g}. Train on more rows")
        return scores - self.offset_

    def predict(self, X: Any) -> NDArray[np.int_]:
        """-1 for a row that is flagged as an anomaly, and 1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def fit_predict(self, X: Any, y: None = None) -> NDArray[np.int_]:
        """Equivalent to `fit(X).predict(X)`, but it scores the rows only once."""
        return np.where(np.asarray(self.fit(X).scores_["p_value"]) < self.offset_, -1, 1)

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        return {key: value for key, value in state.items() if key != "scores_"}

    def _offset(self) -> float:
        if not isinstance(self.contamination, Real) or not 0 < self.contamination <= 0.5:
            raise SettingError(f"`contamination` cannot be {self.contamination!r}. Give a share above 0, up to 0.5")
        return float(np.nextafter(self.contamination, 1))

    def _score(self, given: Input) -> dict[str, NDArray[Any]]:
        with self._job() as job:
            data = self._read(job, given, Request(for_scoring=True))
            return _columns(self._model.score(job, data, self._known), data)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "offset": self.offset_,
            "acquaintance": self._known and self._known.__getnewargs__()[0],
        }

    def _adopt(self, model: Model, state: Mapping[str, Any]) -> dict[str, Any]:
        about = super()._adopt(model, state)
        # Only a detector that was saved in format 4 has hashes of its rows.
        self._known = Acquaintance(state["acquaintance"]) if state.get("acquaintance") else None
        self._least_p_value: float | None = about["least_p_value"]
        self.offset_: float = state.get("offset") or self._offset()
        return about


def _columns(scored: "_Scored", data: Data) -> dict[str, NDArray[Any]]:
    names, figures, worst_cells = scored
    parts = np.array([cell or (None, None, None) for cell in worst_cells], dtype=object).T
    # A table of numbers alone gets columns of numbers.
    cells = [part if any(isinstance(cell, str) for cell in part) else part.astype(float) for part in parts[1:]]
    columns: dict[str, NDArray[Any]] = dict(zip(names, [*figures, parts[0], *cells], strict=True))
    if files := data.files():
        columns = {"file": np.array(files, dtype=object)} | columns
    return columns | {"n_observed": columns["n_observed"].astype(int)}
