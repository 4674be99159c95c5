"""Compare `evia impute` with scikit-learn's imputers on tables with cells hidden.

The error is the mean squared error on hidden cells, in standard deviations of the complete column. Each result is
added to a file as it comes, so a run that is stopped carries on where it was.
"""

import argparse
import json
import tempfile
import time
import warnings
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

from program import evia

Floats = NDArray[np.float64]
DRAWS = 99

TABLES: dict[str, Callable[[Path], pd.DataFrame]] = {
    "wdbc": lambda data: pd.read_csv(data / "tables/wdbc.data", header=None).iloc[:, 2:],
    "boston": lambda data: pd.read_csv(data / "uci/boston/data.csv"),
    "concrete": lambda data: pd.read_csv(data / "uci/concrete/data.csv"),
    "energy": lambda data: pd.read_csv(data / "uci/energy/data.csv"),
    "red": lambda data: pd.read_csv(data / "tables/winequality-red.csv", sep=";"),
    "white": lambda data: pd.read_csv(data / "tables/winequality-white.csv", sep=";"),
}


def hide(table: Floats, gaps: str, seed: int) -> Floats:
    """`gaps` is a share of cells, or `dependent`: a third of the columns stay whole and set the others' chances."""
    random = np.random.default_rng(seed)
    chance = np.zeros(table.shape)
    if gaps == "dependent":
        whole, rest = np.split(random.permutation(table.shape[1]), [table.shape[1] // 3])
        pull = ((table - table.mean(0)) / table.std(0))[:, whole] @ random.normal(size=(len(whole), len(rest)))
        chance[:, rest] = 1 / (1 + np.exp(1 - 1.5 * pull / pull.std(0)))
    else:
        chance += float(gaps)
    return np.where(random.random(table.shape) < chance, np.nan, table)


def by_peer(name: str, gappy: Floats, seed: int) -> Floats:
    trees = ExtraTreesRegressor(100, n_jobs=-1, random_state=seed)
    imputer = {
        "knn": KNNImputer(),
        "iterative": IterativeImputer(random_state=seed),
        "trees": IterativeImputer(trees, random_state=seed),
    }[name]
    mean, sd = np.nanmean(gappy, 0), np.nanstd(gappy, 0)
    filled: Floats = imputer.fit_transform((gappy - mean) / sd) * sd + mean
    return filled


def measure(method: str, table: Floats, gaps: str, seed: int, extra: list[str]) -> dict[str, float]:
    gappy = hide(table, gaps, seed)
    hidden, figures = np.isnan(gappy), {}
    with tempfile.TemporaryDirectory() as name:
        data, out, run, stacked = (Path(name) / file for file in ["data.npy", "filled.npy", "run", "draws.npy"])
        began = time.perf_counter()
        if method == "evia":
            np.save(data, gappy)
            figures["steps"] = evia("impute", data, "--out", out, "--save", run, "--seed", seed, *extra)["step"]
        filled = np.load(out) if method == "evia" else by_peer(method, gappy, seed)
        figures["seconds"] = time.perf_counter() - began
        figures["error"] = np.mean(((filled - table) / table.std(0))[hidden] ** 2)
        if method == "evia":
            evia("impute", data, "--model", run, "--out", out, "--draws", DRAWS, "--draws-out", stacked)
            draws = np.load(stacked)[:, 2:].reshape(DRAWS, *table.shape)
            # A hundredth draw would fall between the 5th and 95th of 99 nine times in ten.
            low, high = np.sort(draws, axis=0)[[4, 94]]
            figures["coverage"] = np.mean(((low <= table) & (table <= high))[hidden])
            # Where values tie with the draws, a random rank among the ties does not flatter the interval.
            below, tied = (draws < table).sum(0), (draws == table).sum(0)
            rank = below + np.random.default_rng(seed).integers(tied + 1)
            figures["untied"] = np.mean(((rank >= 5) & (rank < 95))[hidden])
    return figures


def summarise(results: pd.DataFrame) -> None:
    means = results.groupby(["gaps", "table", "method"]).mean().unstack("method")
    summary = means["error"].copy()
    summary["vs simple"] = summary["evia"] / summary[["knn", "iterative"]].min(axis=1)
    summary["vs trees"] = summary["evia"] / summary["trees"]
    for figure, method in [("coverage", "evia"), ("untied", "evia"), ("seconds", "evia"), ("seconds", "trees")]:
        summary[f"{figure} {method}"] = means[figure, method]
    print(pd.concat([summary, summary.mean().to_frame(("all", "mean")).T]).round(3).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the tables, laid out as docs/benchmarks.md says")
    parser.add_argument("--results", type=Path, required=True, help="a file of JSON lines to extend")
    parser.add_argument("--tables", nargs="+", default=list(TABLES))
    parser.add_argument("--gaps", nargs="+", default=["0.2", "0.5"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--methods", nargs="+", default=["knn", "iterative", "trees", "evia"])
    options, extra = parser.parse_known_args()
    warnings.simplefilter("ignore", ConvergenceWarning)

    options.results.touch()
    done, rows = [json.loads(line) for line in options.results.read_text().splitlines()], []
    for seed, gaps, name, method in product(options.seeds, options.gaps, options.tables, options.methods):
        case = {"table": name, "gaps": gaps, "seed": seed, "method": method}
        row = next((row for row in done if case.items() <= row.items()), None)
        if row is None:
            row = case | measure(method, TABLES[name](options.data).to_numpy(float), gaps, seed, extra)
            with options.results.open("a") as file:
                print(json.dumps(row), file=file)
        rows.append(row)
    if len(options.methods) == 4:
        summarise(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
