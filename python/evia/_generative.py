"""The base class of the generative estimators: `Autoencoder`, `Imputer` and `AnomalyDetector`."""

import html
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ._errors import DataError
from ._estimator import MODELLED, Estimator, StrPath, several
from ._input import Input, candidates
from ._job import Job, warn
from ._native import Data, Model, write_text
from ._request import Request, count, training
from ._tables import FRAMES, library
from ._tables.series import Type, objects_for

if TYPE_CHECKING:
    from ._native import _Columns


def _labelled(values: NDArray[np.float64], labels: Sequence[str], own: Type | None) -> NDArray[np.object_]:
    """The objects that some indices of `labels` stand for, with None for NaN."""
    objects = np.append(objects_for(labels, candidates(own)), np.array([None]))
    cells: NDArray[np.object_] = objects[np.nan_to_num(values, nan=len(labels)).astype(int)]
    return cells


@dataclass(frozen=True, repr=False)
class Report:
    """A self-contained HTML page, which a notebook shows."""

    html: str

    def __repr__(self) -> str:
        return "<evia report: show it in a notebook, or pass `path` to write it>"

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and the notebook's apart.
        style = "width: 100%; height: 80vh; border: 0"
        return f'<iframe sandbox title="evia report" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


@dataclass(eq=False, repr=False, kw_only=True)
class Generative(Estimator[Model]):
    # What the model is wanted for: "keep", "fill" or "score".
    _PURPOSE: ClassVar[str] = "keep"

    latent: int | None = None
    rules: Sequence[str] | None = None
    fill: Sequence[str | int] | None = None

    def score(self, X: Any, y: None = None) -> float:
        """The mean log evidence of X's rows. It is optimistic for training rows, which `evia.compare` is not."""
        return float(self._evidence(X).mean())

    def report(self, path: StrPath | None = None, X: Any = None) -> Report:
        """The HTML training report, or one recomputed on X. It is written to `path`, if that is given."""
        with self._job() as job:
            page = self._model.report(job, None if X is None else self._read(job, self._input(X)))
        if path is not None:
            write_text(os.fspath(path), page)
        return Report(page)

    def set_sampler(self, **settings: Any) -> Self:
        """Changes the fitted model's sampler settings without retraining, as in `set_sampler(burn_in=200)`."""
        self._adopt(self._fitted().resampled(training(settings)), self._state())
        return self

    @classmethod
    def _open(cls, run: str) -> Model:
        return Model.load(Job(), run, cls._PURPOSE)

    def _train(self, job: Job, given: Input, request: Request) -> tuple[Model, Data, dict[str, Any]]:
        """A model, its data and its state. The estimator is not touched, so a fit that fails leaves it as it was."""
        request.rules, request.fill = list(map(str, several(self.rules))), list(map(given.column, several(self.fill)))
        data = Data(job, given.source(), request, None)
        state = self._state_of(given, data, request)
        return Model.fit(job, data, request, self._PURPOSE), data, state

    def _adopt(self, model: Model, state: Mapping[str, Any]) -> dict[str, Any]:
        about = super()._adopt(model, state)
        lines = [{"step": line["step"], **line["figures"]} for line in about["history"]]
        names = dict.fromkeys(name for line in lines for name in line)
        self.history_ = {name: np.array([line.get(name, np.nan) for line in lines]) for name in names}
        self.health_: dict[str, Any] | None = about["health"]
        self.self_check_: list[dict[str, Any]] = about["self_check"] or []
        self.rules_: list[str] = about["rules"]
        self.sample_auc_: float | None = about["sample_auc"]
        return about

    def _read(self, job: Job, given: Input, request: Request | None = None) -> Data:
        return Data(job, given.source(), request or Request(), self._model)

    def _evidence(self, X: Any) -> NDArray[np.float64]:
        with self._job() as job:
            return self._model.evidence(job, self._read(job, self._input(X), Request(for_scoring=True)))

    def _fill(self, job: Job, given: Input, draws: int | None, fill_all: bool = False) -> list[Any]:
        """Imputed copies of a table: one with the posterior means, or one for each of the `draws`."""
        given.require_table()
        # A model that was trained with `fill` has no rule left for those columns, but one that was loaded may.
        named = [key for key in several(self.fill) if str(key) in (given.names or []) or not isinstance(key, str)]
        data = self._read(job, given, Request(fill=list(map(given.column, named)), fill_all=fill_all))
        if cells := data.unfilled():
            warn(f"not filled: {cells}")
        versions = self._model.impute(job, data, None if draws is None else count("draws", draws, 65_535))
        return [self._filled(given, data, fills) for fills in versions]

    def _filled(self, given: Input, data: Data, fills: "_Columns") -> Any:
        # A later step of a pipeline may go by position, so the columns take the order that they had in training.
        places = self._model.places(data)
        found = [place for place in places if place is not None]
        extra = sorted(set(range(given.shape[1])) - set(found))
        # With the width unchanged, that step would mistake the extra columns for the absent ones, whatever their names.
        if extra and len(extra) == len(places) - len(found):
            absent = [name for name, place in zip(self.kinds_, places, strict=True) if place is None]
            others = [data.columns()[place][0] for place in extra]
            raise DataError(f"X has the columns {others} in place of {absent}. Rename them, or drop them")
        trained = {place: own for place, own in zip(places, self._types, strict=False) if place is not None}
        return given.filled(data, fills, found + extra, trained)

    def _made(self, made: "NDArray[Any] | _Columns", like: Input | None = None) -> Any:
        """New images, or new rows in the kind of table that trained the model."""
        if not isinstance(made, list):
            return made
        is_named = hasattr(self, "feature_names_in_")
        kept = [
            (name if is_named else place, place)
            for place, (name, kind) in enumerate(self.kinds_.items())
            if kind in MODELLED
        ]
        types = {name: self._types[place] for name, place in kept if self._types}
        columns = {
            name: _labelled(values, labels, types.get(name)) if labels else values
            for (name, _), (values, labels) in zip(kept, made, strict=True)
        }
        wanted = [self._library] if self._library else FRAMES if is_named else []
        own = library(next(filter(find_spec, wanted), "numpy"))
        is_alike = like is not None and like.library is own
        return own.build(columns, types if self._library == own.NAME else {}, like.table if like and is_alike else None)
