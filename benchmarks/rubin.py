"""Check that intervals pooled over `evia impute --draws` by Rubin's rules cover the truth as often as they claim.

Each repeat draws 300 rows of y = 1 + x1 + 0.5 x2 + noise, hides 70% of y at random, and fits that regression to each
completed table. Arguments after the known ones go to `evia impute`, for example `--set refits=1`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from program import evia

Floats = NDArray[np.float64]
ROWS, DRAWS = 300, 20
TRUTH = np.array([1.0, 1.0, 0.5])


def regress(table: Floats) -> tuple[Floats, Floats]:
    """The least-squares coefficients of the last column on the others, and their variances."""
    design = np.column_stack([np.ones(len(table)), table[:, :-1]])
    coefficients, (residual,), *_ = np.linalg.lstsq(design, table[:, -1])
    return coefficients, residual / (len(table) - len(TRUTH)) * np.diag(np.linalg.inv(design.T @ design))


def pool(tables: Floats) -> tuple[Floats, Floats]:
    """The pooled estimates and the half widths of their 95% intervals, on Barnard and Rubin's degrees of freedom."""
    estimates, variances = np.array([regress(table) for table in tables]).swapaxes(0, 1)
    between = (1 + 1 / len(tables)) * estimates.var(0, ddof=1)
    total = variances.mean(0) + between
    lost, complete = between / total, ROWS - len(TRUTH)
    freedom = 1 / (lost**2 / (len(tables) - 1) + (complete + 3) / (complete + 1) / complete / (1 - lost))
    return estimates.mean(0), stats.t.ppf(0.975, freedom) * np.sqrt(total)


def repeat(seed: int, folder: Path, extra: list[str]) -> tuple[Floats, Floats]:
    random = np.random.default_rng(seed)
    x = random.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], ROWS)
    y = TRUTH[0] + x @ TRUTH[1:] + random.normal(size=ROWS)
    data, draws = folder / "data.npy", folder / "draws.npy"
    np.save(data, np.column_stack([x, np.where(random.random(ROWS) < 0.7, np.nan, y)]))
    evia("impute", data, "--out", folder / "mean.npy", "--draws", DRAWS, "--draws-out", draws, "--seed", seed, *extra)
    return pool(np.load(draws)[:, 2:].reshape(DRAWS, ROWS, -1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    options, extra = parser.parse_known_args()
    seeds = range(options.first_seed, options.first_seed + options.repeats)
    with tempfile.TemporaryDirectory() as folder:
        estimates, reaches = np.array([repeat(seed, Path(folder), extra) for seed in seeds]).swapaxes(0, 1)
    errors = estimates - TRUTH
    for name, error, reach in zip(["intercept", "x1", "x2"], errors.T, reaches.T, strict=True):
        figures = f"bias {error.mean():+.3f}, spread {error.std():.3f}, half width {reach.mean():.3f}"
        print(f"{name:9}  covered {np.mean(np.abs(error) <= reach):.1%}  {figures}")


if __name__ == "__main__":
    main()
