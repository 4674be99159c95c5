"""Imputation of missing values in tables."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ._errors import DataError
from ._estimator import documented
from ._generative import Generative
from ._input import Input
from ._request import RandomState
from ._sklearn import TransformerMixin, names_its_output


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class Imputer(TransformerMixin, Generative):
    """Imputes missing values in a table of numbers and categories, by posterior means or by multiple imputation.

    X is a frame or an array [N, D], and comes back as one of the same kind, with its other cells as they were.
    Identifiers, dates and free text are passed through, and are not imputed.

    Parameters
    ----------
    latent : int, optional
        The number of latent dimensions. The default depends on the data.
    rules : list of str, optional
        What holds in every row, such as "total = price * count" or "missing(lead) < 0.8". Most rules are found unasked.
    fill : list, optional
        Columns that `sample` fills even in rows that they seem not to apply to. `transform` always does.

    Attributes
    ----------
    rules_ : list of str
        The rules that every fill and draw keeps.
    self_check_ : list of dicts
        For each column, the `error` on known cells that were hidden, its `baseline` and the 90% intervals' `coverage`.
    history_, health_ : dict
        The training metrics, and the sampler's diagnostics. `report` shows them.
    """

    _PURPOSE: ClassVar[str] = "fill"

    def fit(self, X: Any, y: None = None) -> Self:
        """Trains on X, which may have missing values."""
        given = Input(X)
        given.require_table()
        job, request = self._begin(given, latent=self.latent)
        with job:
            model, _, state = self._train(job, given, request)
        self._adopt(model, state)
        return self

    def transform(self, X: Any) -> Any:
        """Imputes each missing value by its posterior mean, or mode for a category. Columns take their training order.

        Means understate a column's variance, so use `sample` for statistical inference.
        """
        with self._job() as job:
            filled = self._fill(job, self._input(X), None, fill_all=True)[0]
        if filled.shape[1] != self.n_features_in_ and names_its_output(self):
            raise DataError(
                f"X has {filled.shape[1]} columns, and `set_output` can name only the {self.n_features_in_} of "
                "training. Give just those columns, or leave out `set_output`, since a frame comes back as a frame"
            )
        return filled

    def sample(self, X: Any, draws: int = 24, *, random_state: RandomState = None) -> list[Any]:
        """Multiple imputation: completed copies of X, to analyse one by one and combine with `evia.pool`.

        Cells that do not apply to their row stay missing. The eight ensemble members take turns, so a multiple of
        eight `draws` weights them equally. Without a `random_state`, each call gives new draws, in a sequence that
        follows from the training seed.
        """
        with self._drawing_job("sample", random_state) as job:
            return self._fill(job, self._input(X), draws)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The output columns' names, which are the input's."""
        self._check_input_features(input_features)
        own = getattr(self, "feature_names_in_", None)
        if input_features is None:
            return np.array([f"x{place}" for place in range(self.n_features_in_)] if own is None else own, object)
        return np.array(input_features, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
