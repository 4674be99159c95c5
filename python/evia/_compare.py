"""Model comparison by log evidence."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _native
from ._errors import SettingError
from ._generative import Generative
from ._request import RandomState, job_of, seed_of


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`, with the fields of `evia compare --json`. It prints as a table."""

    ranking: list[dict[str, Any]]
    """The models, best first: each name as `run`, its `log_evidence` and `difference`, and whether it is `worse`."""
    verdict: str
    """The name of the best model if all others are worse, or else "undecided"."""
    rows: int
    """The number of rows compared."""
    text: str

    def __repr__(self) -> str:
        return self.text.rstrip()


def compare(
    models: Mapping[Any, Generative],
    X: Any,
    *,
    random_state: RandomState = 0,
    threads: int | None = None,
    verbose: bool = True,
) -> Comparison:
    """Ranks fitted models by log evidence (log marginal likelihood), and says which are significantly worse.

    Parameters
    ----------
    models : dict
        Two or more of `Autoencoder`, `Imputer` or `AnomalyDetector`, by name. The names become strings.
    X : frame, array or path
        Test data that no model has seen, or the training data of all of them, which is scored out-of-fold.
    random_state, threads, verbose
        As for the estimators.
    """
    if not isinstance(models, Mapping) or not all(isinstance(model, Generative) for model in models.values()):
        raise SettingError(
            "`models` must be a dict of estimators other than `Regressor`, such as {'small': small, ...}"
        )
    entrants = [(str(name), model._fitted(), model._input(X).source()) for name, model in models.items()]
    with job_of(seed_of(random_state), threads, verbose) as job:
        found, text = _native.compare(job, entrants)
    facts = json.loads(found)
    return Comparison(facts["ranking"], facts["verdict"], facts["rows"], text)
