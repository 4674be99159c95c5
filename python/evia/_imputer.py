"""Gaps in tables."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ._errors import DataError
from ._estimator import documented
from ._generative import Generative
from ._input import Input
from ._request import RandomState
from ._sklearn import TransformerMixin


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class Imputer(TransformerMixin, Generative):
    """Fills the gaps in a table of numbers and categories, with their means or with draws for multiple imputation.

    X is a frame or an array [N, D], and comes back as one of the same kind, with its other cells as they were.
    Identifiers, dates and free text are carried through, and their gaps stay.

    Parameters
    ----------
    latent : int, optional
        The number of latents. The default suits the data.

    Attributes
    ----------
    self_check_ : list of dicts
        For each column, the `error` on known cells that were hidden, its `baseline` and the 90% intervals' `coverage`.
    history_, health_ : dict
        The figures of training, and how the sampler fared. `report` draws them.
    """

    def fit(self, X: Any, y: None = None) -> Self:
        """Trains on X, gaps and all."""
        given = Input(X)
        given.require_table()
        job, request = self._begin(given, latent=self.latent)
        with job:
            model, _, state = self._train(job, given, request)
        self._adopt(model, state)
        return self

    def transform(self, X: Any) -> Any:
        """X with each gap's posterior mean, or for a category its mode. The columns take their order in training.

        Means understate a column's variance, so use `sample` for statistics.
        """
        with self._job() as job:
            return self._fill(job, self._input(X), None)[0]

    def sample(self, X: Any, draws: int = 24, *, random_state: RandomState = None) -> list[Any]:
        """Completed copies of X, to analyse one by one and pool by Rubin's rules.

        The eight refits take turns, so a multiple of eight weighs them equally. Without a `random_state`, the seed is
        that of training.
        """
        with self._drawing_job(random_state) as job:
            return self._fill(job, self._input(X), draws)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The columns' names, which are those that came in."""
        self._fitted()
        own = getattr(self, "feature_names_in_", None)
        if input_features is None:
            return np.array([f"x{place}" for place in range(self.n_features_in_)] if own is None else own, object)
        if len(input_features) != self.n_features_in_:
            raise DataError(f"input_features should have length equal to the {self.n_features_in_} columns of training")
        return np.array(input_features, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
