"""What all four estimators share: their parameters, their columns' metadata, and saving and loading."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np

from ._errors import DataError, SettingError
from ._input import Input
from ._job import Job, warn
from ._native import Data, Model, Regression
from ._request import RandomState, Request, job_of, seed_of, to_json, training
from ._sklearn import BaseEstimator, NotFittedError
from ._tables import FRAMES
from ._tables.series import Series, Type

StrPath: TypeAlias = str | os.PathLike[str]
Native = TypeVar("Native", Model, Regression)
Class = TypeVar("Class", bound=type)

MODELLED = ("real", "positive", "integer", "angle", "binary", "category", "ordinal")

_SHARED = """
    Parameters for every estimator
    ------------------------------
    steps : int, optional
        The number of training steps. The default depends on the data. On a table, or few images, it may stop early.
    minutes : float, optional
        A time budget for training, instead of `steps`.
    random_state : int, Generator, RandomState or None, default 0
        The random seed. An integer gives the same results as the command line's `--seed`.
    method : str, optional
        The training method, such as "evia", "vae" or "iwae".
    preset : str, optional
        A named group of settings, such as "inpainter".
    batch_size : int, optional
        The number of rows in each training step.
    settings : dict, optional
        Any other hyperparameters, such as {"hidden": [64, 64]}. `config_` lists them.
    kind : dict, optional
        Column types, by column name or index from 0: "real", "positive", "integer", "angle", "binary", "category",
        "ordinal", "identifier", "date" or "text". The other columns' types are inferred.
    ignore : list, optional
        Columns to leave out of the model and pass through unchanged.
    na : list, optional
        Extra codes for a missing value, such as -200.
    threads : int, optional
        The number of threads. The default is all cores. Results do not depend on it.
    verbose : bool, default True
        Whether a call that takes over a second shows its progress.

    Attributes of every fitted estimator
    ------------------------------------
    config_ : dict
        The value of every setting, including those chosen from the data.
    kinds_ : dict
        The type of each column of a table.
    n_iter_ : int
        The number of training steps taken.
    n_features_in_ : int
        The number of columns in the table, or of values in an image.
    feature_names_in_ : array of str
        The columns' names, if they had any.
"""


def documented(cls: Class) -> Class:
    """Adds the shared parameters to a class's docstring."""
    cls.__doc__ = f"{cls.__doc__}{_SHARED}"
    return cls


def saved_state(run: StrPath) -> dict[str, Any]:
    """The estimator's state that a run folder holds beside the model. It is empty for the command line's runs."""
    file = Path(run, "estimator.json")
    try:
        return dict(json.loads(file.read_bytes())) if file.is_file() else {}
    except (TypeError, ValueError) as error:
        raise DataError(f"{file}: it is damaged ({error}). Copy it again, or delete it") from error


def _without_rare_categories(own: Type, field: Mapping[str, Any], series: Series) -> Type:
    """A column's type without the categories that the model leaves out, since each may belong to one person.

    A few unused ones stay, as the unused steps of a scale should. Many are the remains of a larger table.
    """
    if "categories" not in own:
        return own
    domain = field["domain"] if isinstance(field["domain"], dict) else {}
    known = {*domain.get("labels", []), *domain.get("steps", [])}
    seen = set(map(str, series.objects)) if series.objects else set(np.unique(series.values).tolist())
    unused = {it for it in own["categories"] if it not in seen and str(it) not in seen}
    kept = known | unused if len(unused) <= len(known) else known
    return {**own, "categories": [it for it in own["categories"] if it in kept or str(it) in kept]}


def several(value: object) -> list[Any]:
    """A list, for a parameter that may be given as one item."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(BaseEstimator, Generic[Native]):
    steps: int | None = None
    minutes: float | None = None
    random_state: RandomState = 0
    method: str | None = None
    preset: str | None = None
    batch_size: int | None = None
    settings: Mapping[str, Any] | None = None
    kind: Mapping[Any, str] | None = None
    ignore: Sequence[str | int] | None = None
    na: Sequence[str | float] | None = None
    threads: int | None = None
    verbose: bool = True

    def save(self, run: StrPath, *, force: bool = False) -> None:
        """Writes a run folder, which `evia.load` and the command line's `--model` open. Replacing one takes `force`."""
        self._fitted().save(os.fspath(run), force, to_json(self._state()))

    @classmethod
    def load(cls, run: StrPath) -> Self:
        """Opens a run folder or its model.safetensors as this kind of estimator, whatever wrote it."""
        model, state = cls._open(os.fspath(run)), saved_state(run)
        config = json.loads(model.about())["config"]
        estimator, params = cls(random_state=config.pop("seed")), state.get("params", {"settings": config})
        estimator.set_params(**{key: params[key] for key in estimator.get_params().keys() & params.keys()})
        estimator.kind = None if estimator.kind is None else dict(estimator.kind)
        estimator._adopt(model, state)
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @classmethod
    def _open(cls, run: str) -> Native:
        raise NotImplementedError

    def _fitted(self) -> Native:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"this {type(self).__name__} is not fitted yet. Call `fit`, or open one with `evia.load`"
            )
        return self._model

    def _job(self, seed: int | None = None) -> Job:
        """A job with the training seed, unless another is given."""
        if seed is None:
            self._fitted()
        return job_of(self.config_["seed"] if seed is None else seed, self.threads, self.verbose)

    def _drawing_job(self, method: str, random_state: RandomState) -> Job:
        """A job for new draws. Without a `random_state`, a method's first call has the training seed."""
        self._fitted()
        if random_state is not None:
            return self._job(seed_of(random_state))
        counts: dict[str, int] = vars(self).setdefault("_calls", {})
        calls = counts[method] = counts.get(method, -1) + 1
        later = np.random.SeedSequence([self.config_["seed"], calls]).generate_state(1, np.uint64)[0]
        return self._job(int(later) >> 1 if calls else None)

    def _check_input_features(self, input_features: Any) -> None:
        """Refuses names that are not those of training, in the words that scikit-learn's users know."""
        self._fitted()
        own = getattr(self, "feature_names_in_", None)
        if input_features is not None and own is not None and list(input_features) != list(own):
            raise DataError("input_features is not equal to feature_names_in_. Give those, or leave it out")
        if input_features is not None and len(input_features) != self.n_features_in_:
            raise DataError(f"input_features should have length equal to the {self.n_features_in_} columns of training")

    def _begin(self, given: Input, **stronger: object) -> tuple[Job, Request]:
        """A job and a request to train."""
        seed = seed_of(self.random_state)
        method = self.method.lower() if isinstance(self.method, str) else self.method
        request = training(
            self.settings,
            self.minutes,
            method=method,
            steps=self.steps,
            batch_size=self.batch_size,
            seed=seed,
            **stronger,
        )
        if not isinstance(self.kind, Mapping | None):
            raise SettingError(f"`kind` cannot be {self.kind!r}. Give a dict, such as {{'rooms': 'category'}}")

        kinds = [*(self.kind or {}).items(), *((key, "ignored") for key in several(self.ignore))]
        request.kinds = [(given.column(key), str(kind)) for key, kind in kinds]
        request.name, request.na = given.path or "", list(map(str, several(self.na)))
        request.preset = None if self.preset is None else str(self.preset)
        return self._job(seed), request

    def _state_of(self, given: Input, data: Data, request: Request) -> dict[str, Any]:
        """The training table's library and dtypes. Warns of numeric columns that were read as identifiers or dates."""
        declared = {name for name, _ in request.kinds}
        for place, (name, kind) in enumerate(data.columns()):
            if kind in ("identifier", "date") and given.holds_numbers(place) and not declared & {name, str(place + 1)}:
                warn(f"`{name}` is taken for the kind {kind}, and is not modelled. Settle that with `kind` or `ignore`")
        library = given.library.NAME if given.path is None else None
        return {"library": library, "types": given.types(), "series": given.series}

    def _state(self) -> dict[str, Any]:
        # JSON would turn a column index among the keys of `kind` into a name.
        params = self.get_params() | {
            "kind": self.kind and list(self.kind.items()),
            "random_state": self.config_["seed"],
        }
        return {"estimator": type(self).__name__, "params": params, "library": self._library, "types": self._types}

    def _adopt(self, model: Native, state: Mapping[str, Any]) -> dict[str, Any]:
        """Stores a fitted model and sets the fitted attributes. Returns the model's metadata."""
        about: dict[str, Any] = json.loads(model.about())
        table = about["schema"].get("table", {"fields": [], "named": False})
        inputs = [field for place, field in enumerate(table["fields"]) if place != about.get("target")]
        self._model: Native = model
        self._library: str | None = state.get("library") if state.get("library") in ("numpy", *FRAMES) else None
        self._types: list[Type] = state.get("types", [])
        if state.get("series"):
            self._types = list(map(_without_rare_categories, self._types, table["fields"], state["series"]))
        vars(self).pop("_calls", None)
        self.config_: dict[str, Any] = about["config"]
        self.kinds_: dict[str, str] = {field["name"]: field["kind"] for field in inputs}
        self.n_iter_: int = about["step"]
        self.n_features_in_ = len(inputs) or int(np.prod(about["schema"]["images"]["axes"]))
        if table["named"]:
            self.feature_names_in_ = np.array(list(self.kinds_), dtype=object)
        else:
            vars(self).pop("feature_names_in_", None)
        return about

    def _input(self, X: Any) -> Input:
        """Wraps new data. Without names on both sides, columns are matched by position, so their number must match."""
        self._fitted()
        # pandas numbers the columns of an array, and those numbers follow the columns as names do.
        given = Input(X, list(getattr(self, "feature_names_in_", map(str, range(len(self.kinds_))))))
        is_placed = len(given.shape) == 2 and not (given.names and hasattr(self, "feature_names_in_"))
        widths = (len(self.kinds_), sum(kind in MODELLED for kind in self.kinds_.values()))
        if self.kinds_ and is_placed and given.shape[1] not in widths:
            raise DataError(
                f"X has {given.shape[1]} features, but {type(self).__name__} is expecting {widths[0]} features as "
                "input. Without names on both sides they are matched by position: give the same columns"
            )
        return given
