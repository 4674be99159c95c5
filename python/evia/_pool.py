"""Rubin's rules, which combine the analyses of multiple imputations."""

from collections.abc import Iterable
from importlib.util import find_spec
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import DataError, SettingError

_COLUMNS = ("estimate", "std_error", "statistic", "df", "p_value", "lower", "upper", "fmi")


def pool(
    fits: Iterable[Any], variances: ArrayLike | None = None, *, df: float | None = None, level: float = 0.95
) -> Any:
    """Pools one analysis of each imputed table, as `pool` in R's mice does.

    Parameters
    ----------
    fits : list of statsmodels results, or array [M] or [M, P]
        The M fitted models, or their estimates of P parameters.
    variances : array [M], [M, P] or [M, P, P], optional
        With estimates: their squared standard errors, or their covariance matrices.
    df : float, optional
        The residual degrees of freedom if nothing were missing. The default is the models' own, or else infinite.
    level : float, default 0.95
        The confidence level of the intervals.

    Returns
    -------
    A pandas frame with a row for each parameter, or without pandas a dict of arrays. It has `estimate`, `std_error`,
    `statistic`, Barnard and Rubin's `df`, the two-sided `p_value`, the interval's `lower` and `upper` ends, and `fmi`,
    the fraction of missing information.
    """
    fits = list(fits)
    if len(fits) < 2:
        raise DataError(f"pooling takes at least 2 analyses, and there are {len(fits)}. Ask for more draws")
    if variances is None:
        if not all(hasattr(fit, "params") and hasattr(fit, "bse") for fit in fits):
            raise DataError(
                "these are not fitted statsmodels results. Give those, or give the estimates' `variances` too"
            )
        if df is None:
            df = min(getattr(fit, "df_resid", np.inf) for fit in fits)
        fits, variances = [fit.params for fit in fits], [fit.bse**2 for fit in fits]
    names = _names(fits)
    estimates, within = _matrices(fits, variances)
    if not (isinstance(level, Real) and 0 < level < 1):
        raise SettingError(f"`level` cannot be {level!r}. Give a number between 0 and 1, such as 0.95")
    if not (df is None or (isinstance(df, Real) and df > 0)):
        raise SettingError(f"`df` cannot be {df!r}. Give a number above 0")
    pairs = zip(estimates.T.tolist(), within.T.tolist(), strict=True)
    rows = np.array([_native.pool(*pair, np.inf if df is None else df, level) for pair in pairs])
    columns = dict(zip(_COLUMNS, rows.T, strict=True))
    if not find_spec("pandas"):
        return columns
    import pandas as pd

    return pd.DataFrame(columns, index=names)


def _names(estimates: list[Any]) -> list[Any] | None:
    """The parameters' names, which must be the same in every analysis."""
    each = [list(own.index) if hasattr(own, "iloc") else None for own in estimates]
    if others := [own for own in each if own != each[0]]:
        raise DataError(
            f"the analyses have different parameters: {each[0]} and {others[0]}. Fit the same model to every table, "
            "with the same categories"
        )
    return each[0]


def _matrices(estimates: list[Any], variances: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The estimates and their variances, each as [M, P]."""
    try:
        means, within = np.array(estimates, float), np.array(variances, float)
    except (TypeError, ValueError) as error:
        raise DataError(
            "the estimates or the variances are not arrays of numbers. Give each as [M] or [M, P]"
        ) from error
    if means.ndim == 2 and within.shape == (*means.shape, means.shape[1]):
        within = np.diagonal(within, axis1=1, axis2=2)
    if within.shape != means.shape or means.ndim > 2 or not means.size:
        raise DataError(
            f"the estimates have the shape {means.shape} and the variances {within.shape}. Give both as [M, P]"
        )
    if (within < 0).any():
        raise DataError("a variance is negative. Give the estimates first, and then their squared standard errors")
    return means.reshape(len(means), -1), within.reshape(len(means), -1)
