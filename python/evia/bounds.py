"""Bounds on the log evidence, as functions of log weights.

A weight is p(x, z) / q(z | x) for one draw z from q. Each function takes the log weights of a datum along `axis`, in
successive groups of `draws`, and gives an array without that axis. With W the mean weight of a group, in expectation

    elbo <= renyi <= iwae <= clbo <= log p(x) <= chi_squared

The names are those of Tao et al., "Variational Inference and Model Selection with Generalized Evidence Bounds" (2018).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import as_numbers
from ._errors import DataError, SettingError
from ._request import count

__all__ = ["chi_squared", "clbo", "effective_size", "elbo", "generalized", "iwae", "renyi"]


def elbo(log_weights: ArrayLike, *, axis: int = -1) -> Any:
    """The evidence lower bound (ELBO), E log w."""
    return _bound("elbo", log_weights, None, 1.0, axis)


def iwae(log_weights: ArrayLike, draws: int | None = None, *, axis: int = -1) -> Any:
    """The importance-weighted (IWAE) bound, E log W. Without `draws`, all the weights are one group."""
    return _bound("renyi", log_weights, draws, 1.0, axis)


def renyi(log_weights: ArrayLike, draws: int | None = None, *, temperature: float, axis: int = -1) -> Any:
    """E[T log mean w^(1/T)], the Rényi bound of order 1 - 1/T."""
    return _bound("renyi", log_weights, draws, temperature, axis)


def clbo(log_weights: ArrayLike, draws: int, *, temperature: float, axis: int = -1) -> Any:
    """CLBO, T log E[W^(1/T)]. With a single group it is exactly `iwae`, and with T under 1 it is an upper bound."""
    return _bound("clbo", log_weights, draws, temperature, axis)


def chi_squared(log_weights: ArrayLike, draws: int = 1, *, axis: int = -1) -> Any:
    """The chi-squared upper bound, log(E[W^2]) / 2. Its estimate is biased low, so check `effective_size` too."""
    return _bound("clbo", log_weights, draws, 0.5, axis)


def effective_size(log_weights: ArrayLike, *, axis: int = -1) -> Any:
    """The effective sample size (ESS) of the importance weights: (sum w)^2 / sum w^2."""
    return _bound("effective_size", log_weights, None, 1.0, axis)


def generalized(
    log_weights: ArrayLike,
    draws: int,
    *,
    phi: Callable[[Any], Any],
    psi: Callable[[Any], Any],
    inverse_psi: Callable[[Any], Any],
    axis: int = -1,
) -> Any:
    """psi^-1(E psi(phi(W))), for increasing functions of arrays. `phi` is given log W, since W may underflow.

    If phi is concave in W, psi convex and psi(phi(W)) concave, this is GLBO, a lower bound on phi(p(x)).
    """
    return inverse_psi(np.mean(psi(phi(iwae(_groups(log_weights, draws, axis)))), axis=-1))


def _groups(log_weights: ArrayLike, draws: int | None, axis: int) -> NDArray[np.float64]:
    """The log weights, reshaped so that the last two axes are the groups and their draws."""
    weights = np.moveaxis(as_numbers(log_weights, "the log weights"), axis, -1)
    total = weights.shape[-1]
    draws = total if draws is None else count("draws", draws)
    if total == 0 or total % draws:
        raise DataError(f"{total} log weights are not groups of {draws or 'any size'}. Give one or more whole groups")
    return weights.reshape(*weights.shape[:-1], total // draws, draws)


def _bound(name: str, log_weights: ArrayLike, draws: int | None, temperature: float, axis: int) -> Any:
    if not 0 < temperature < np.inf:
        raise SettingError(f"`temperature` cannot be {temperature!r}. Give a finite number above 0")
    weights = _groups(log_weights, draws, axis)
    *shape, groups, size = weights.shape
    return _native.bound(name, weights.ravel(), groups * size, size, temperature).reshape(shape)[()]
