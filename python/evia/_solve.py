"""Posterior sampling for inverse problems."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import as_numbers, path_or_numbers
from ._errors import DataError, SettingError
from ._operator import Function
from ._request import RandomState, count, job_of, seed_of, to_json, training

MAX_LATENTS = 1024


@dataclass(frozen=True, eq=False)
class Solution:
    """The result of `solve`: posterior samples and diagnostics. `np.asarray` gives its `draws`."""

    draws: NDArray[np.float64]
    """The posterior samples, as [N, K, d]: K for each of N observations, in d dimensions."""
    exact: bool
    """Whether the samples came from a closed-form posterior."""
    unexplained: list[int]
    """The indices of the observations that the samples miss by far more than the noise allows."""
    doubtful: list[int]
    """The indices of the observations on which two runs of the sampler disagreed."""
    prior: dict[str, float] | None
    """For a prior given by examples: its Gaussian `components`, the critic's `steps` and `gain`, and `edges`."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.draws, dtype) if copy else np.asarray(self.draws, dtype)


def solve(
    observations: ArrayLike,
    operator: Any,
    noise: ArrayLike,
    prior: Any = "normal",
    draws: int = 1000,
    *,
    latents: int | None = None,
    random_state: RandomState = 0,
    steps: int | None = None,
    minutes: float | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    verbose: bool = True,
) -> Solution:
    """Samples from the posterior of z, where each observation is operator(z) + noise.

    If the matrix is a frame or a table, its rows are matched by name to a frame of observations and to a series of
    noise, and its columns to a frame of examples.

    Parameters
    ----------
    observations : array
        [N, D], or [D] for one. A row may have any shape. NaN marks a value that was not measured.
    operator : array, path or function
        A matrix [D, d], the path of one or of an ONNX network, or a function of float32 latents [B, d] that treats each
        row on its own. The function returns the values [B, D] and their gradient: either the Jacobians [B, D, d], or a
        function from [B, D] to [B, d] for vector-Jacobian products, as `torch.func.vjp` gives. It runs on this thread.
    noise : float or array
        The standard deviation of the Gaussian noise: one for all values, or one for each.
    prior : str, array, list of dicts or path, default "normal"
        "normal", "binary" or "binary:0.1"; example latents as [M, d]; or Gaussians such as
        [{"weight": 0.7, "mean": [2, 0], "sd": 0.5}, ...], each with an `sd` or a `covariance`.
    draws : int, default 1000
        The number of posterior samples for each observation.
    latents : int, optional
        The dimension d of z, which is needed if the operator is a function and the prior a name or a path.
    steps, minutes : optional
        The budget for learning a prior from examples.
    random_state, settings, threads, verbose
        As for the estimators.
    """
    seed, seen = seed_of(random_state), as_numbers(observations, "the observations")
    names = {"observations": _names(observations), "noise": _names(noise), "examples": _names(prior)}
    names |= {"latents": _names(operator), "sensors": _index(operator)}
    prior, own = _prior(prior)
    if callable(operator):
        if (latents := latents or own) is None:
            raise SettingError("neither the function nor the prior says how many latents there are. Give `latents`")
        cells = seen.size if seen.ndim == 1 else int(np.prod(seen.shape[1:]))
        operator = Function(operator, (cells, count("latents", latents, MAX_LATENTS)))
    else:
        operator = path_or_numbers(operator, "the operator")
    sds, request = as_numbers(noise, "the noise").ravel().tolist(), training(settings, minutes, steps=steps, seed=seed)
    with job_of(seed, threads, verbose) as job:
        drawn, found = _native.solve(job, seen, operator, sds, prior, names, count("draws", draws), request)
    facts = json.loads(found)
    unexplained, doubtful = ([number - 1 for number in facts[key]] for key in ("unexplained", "doubtful"))
    return Solution(drawn, facts["exact"], unexplained, doubtful, facts["prior"])


def _index(given: Any) -> list[str]:
    """The labels of the rows of a pandas frame or series."""
    return list(map(str, given.index)) if hasattr(given, "iloc") else []


def _names(given: Any) -> list[str]:
    """The names of the values in one row: a frame's columns, or the index of a series."""
    return list(map(str, given.columns)) if hasattr(given, "columns") else _index(given)


def _prior(prior: Any) -> tuple[str | NDArray[np.float64] | list[str], int | None]:
    """The prior for the native module, and the number of latents if the prior implies it."""
    parts = [prior] if isinstance(prior, Mapping) else prior
    if isinstance(parts, list | tuple) and parts and isinstance(parts[0], Mapping):
        return [to_json(parts)], np.size(parts[0].get("mean", 0))
    examples = path_or_numbers(prior, "the prior")
    return examples, None if isinstance(examples, str) else int(np.prod(examples.shape[1:]))


def to_arviz(draws: ArrayLike | Solution, name: str = "z") -> dict[str, NDArray[Any]]:
    """Converts samples [N, K, ...] for ArviZ: a dict with one variable, whose axes are chain, draw, N and the rest.

    The samples are not successive MCMC steps, so they are given as a single chain, and R-hat is meaningless for them.
    """
    array = np.asarray(draws)
    if array.ndim < 3:
        raise DataError(f"the draws have the shape {array.shape}. Give [N, K, d]")
    return {name: np.swapaxes(array, 0, 1)[np.newaxis]}
