"""Hide cells of complete tables, and compare `evia impute` with the imputers that people use, each on one thread.

Each result is added to a file as it comes, so a run that is stopped carries on where it was. Arguments after the known
ones go to `evia impute`, for example `--set trees=0`, and get results of their own.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from threadpoolctl import threadpool_limits

from program import evia

Floats = NDArray[np.float64]
# The range of 19 draws should hold nine true values in ten.
DRAWS, MICE_DRAWS = 19, 5


@dataclass
class Problem:
    """A complete table, and which of its cells are hidden."""

    table: pd.DataFrame
    hidden: NDArray[np.bool_]

    @property
    def is_label(self) -> NDArray[np.bool_]:
        return np.array([dtype.kind not in "iuf" for dtype in self.table.dtypes])

    def encode(self, other: pd.DataFrame) -> Floats:
        """A table with these columns, as z-scores and the indices of labels."""
        columns = [
            pd.Index(own.unique()).get_indexer(other[name]) if is_label else (other[name] - own.mean()) / own.std()
            for (name, own), is_label in zip(self.table.items(), self.is_label, strict=True)
        ]
        return np.column_stack(columns).astype(float)

    def expand(self, values: Floats) -> list[Floats]:
        """Each column as a block of features: itself, or its labels' indicators."""
        widths = np.where(self.is_label, self.table.nunique(), 0)
        blocks = zip(values.T[:, :, None], widths, strict=True)
        return [own if not width else np.where(np.isnan(own), np.nan, own == np.arange(width)) for own, width in blocks]

    def given(self) -> Floats:
        return np.where(self.hidden, np.nan, self.encode(self.table))


def pose(path: Path, gaps: str) -> Problem:
    """With `dependent` gaps a third of the columns stay whole, and hide about 40% of the others' cells."""
    table = pd.read_csv(path, keep_default_na=False)
    random = np.random.default_rng(list(f"{path.stem} {gaps}".encode()))
    chance = np.full(table.shape, 0.2)
    if gaps == "dependent":
        whole = random.choice(table.shape[1], max(table.shape[1] // 3, 1), replace=False)
        pull = table.iloc[:, whole].rank().to_numpy() @ random.normal(size=(len(whole), table.shape[1]))
        chance = 1 / (1 + np.exp(0.5 - (pull - pull.mean(0)) / pull.std(0)))
        chance[:, whole] = 0
    return Problem(table, random.random(table.shape) < chance)


def by_evia(problem: Problem, folder: Path, flags: list[str]) -> tuple[Floats, Floats]:
    data, filled, draws = (folder / f"{name}.csv" for name in ("data", "filled", "draws"))
    problem.table.astype(object).mask(problem.hidden).to_csv(data, index=False)
    evia("impute", data, "--out", filled, "--draws", DRAWS, "--draws-out", draws, "--threads", 1, *flags)
    best, drawn = (problem.encode(pd.read_csv(path, keep_default_na=False)) for path in (filled, draws))
    return best, drawn.reshape(DRAWS, *best.shape)


def by_sklearn(problem: Problem, imputer: Any) -> Floats:
    blocks = problem.expand(problem.given())
    ends = np.cumsum([block.shape[1] for block in blocks])
    filled = zip(np.split(imputer.fit_transform(np.hstack(blocks)), ends[:-1], axis=1), problem.is_label, strict=True)
    return np.column_stack([block.argmax(1) if is_label else block[:, 0] for block, is_label in filled])


def by_missforest(problem: Problem) -> Floats:
    values = np.nan_to_num(problem.given())
    for _, column in product(range(4), np.flatnonzero(problem.hidden.any(0))):
        features = np.hstack([block for at, block in enumerate(problem.expand(values)) if at != column])
        kind, rows = (
            ExtraTreesClassifier if problem.is_label[column] else ExtraTreesRegressor,
            problem.hidden[:, column],
        )
        forest = kind(max_features=0.5, random_state=0).fit(features[~rows], values[~rows, column])
        values[rows, column] = forest.predict(features[rows])
    return values


def by_mice(problem: Problem, folder: Path) -> Floats:
    np.savetxt(folder / "data.txt", problem.given())
    labels = ", ".join(map(str, 1 + np.flatnonzero(problem.is_label)))
    script = f"""table <- read.table("data.txt", na.strings = "nan")
        for (column in c({labels})) table[[column]] <- factor(table[[column]])
        imputed <- mice::mice(table, {MICE_DRAWS}, "cart", seed = 0, remove.collinear = FALSE)
        write.csv(mice::complete(imputed, "long")[names(table)], "draws.csv", row.names = FALSE)"""
    subprocess.run(["Rscript", "-e", script], cwd=folder, check=True, capture_output=True)
    draws: Floats = pd.read_csv(folder / "draws.csv").to_numpy(float).reshape(MICE_DRAWS, *problem.table.shape)
    return draws


def error(problem: Problem, best: Floats) -> float:
    """The mean squared z-score of a miss. A wrong label counts so that guessing the commonest would score 1."""
    table, truth = problem.table, problem.encode(problem.table)
    for at, (_, own) in enumerate(table.items()):
        if own.dtype.kind in "iu":
            best[:, at] = (np.round(own.mean() + own.std() * best[:, at]) - own.mean()) / own.std()
    chance = np.array([max(1 - own.value_counts().max() / len(own), 0.05) for _, own in table.items()])
    return float(np.where(problem.is_label, (best != truth) / chance, (best - truth) ** 2)[problem.hidden].mean())


def judge_draws(problem: Problem, draws: Floats) -> dict[str, float]:
    """The unbiased CRPS, which for a label is half the Brier score, and how often the range holds a true number."""
    is_label = np.broadcast_to(problem.is_label, problem.hidden.shape)[problem.hidden]
    truth, draws = problem.encode(problem.table)[problem.hidden], draws[:, problem.hidden]
    misses = [np.where(is_label, draws != other, abs(draws - other)).sum(0).mean() for other in (truth, *draws)]
    # A true value that ties with some draws takes a random rank among them, or ties would flatter the range.
    ranks = (draws < truth).sum(0) + np.random.default_rng(0).integers(1 + (draws == truth).sum(0))
    crps = (misses[0] - sum(misses[1:]) / (len(draws) - 1) / 2) / len(draws)
    return {"crps": crps, "coverage": np.mean(((ranks > 0) & (ranks < len(draws)))[~is_label])}


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def measure(case: dict[str, str], tables: Path) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    problem, (method, *flags) = pose(tables / f"{case['table']}.csv", case["gaps"]), case["method"].split()
    best, draws, began = None, None, cpu_seconds()
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        match method:
            case "evia":
                best, draws = by_evia(problem, Path(folder), flags)
            case "knn":
                best = by_sklearn(problem, KNNImputer(n_neighbors=10, weights="distance"))
            case "ridge":
                best = by_sklearn(problem, IterativeImputer(max_iter=5, random_state=0))
            case "missforest":
                best = by_missforest(problem)
            case _:
                draws = by_mice(problem, Path(folder))
    figures = {"seconds": cpu_seconds() - began} | ({} if draws is None else judge_draws(problem, draws))
    return case | figures | ({} if best is None else {"error": error(problem, best)})


def summarise(results: pd.DataFrame, ours: str) -> None:
    wide = results.pivot(index=["table", "gaps"], columns="method")
    ratios = pd.DataFrame({"error": wide.error[ours] / wide.error.drop(columns=ours).min(axis=1)})
    for figure, peer in [("crps", "mice"), ("seconds", "missforest")]:
        ratios[figure] = wide[figure][ours] / wide[figure].get(peer, np.nan)
    print(ratios.assign(coverage=wide.coverage[ours]).unstack().round(2).to_string())
    print("geometric means:", np.exp(np.log(ratios).mean()).round(3).to_dict())
    print(f"worst error {ratios.error.max():.3f}; mean coverage {wide.coverage[ours].mean():.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="a folder of complete CSV tables")
    parser.add_argument("--results", type=Path, required=True, help="a file of JSON lines to extend")
    parser.add_argument("--gaps", nargs="+", default=["random", "dependent"])
    parser.add_argument("--peers", nargs="*", default=["knn", "ridge", "missforest", "mice"])
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options, extra = parser.parse_known_args()
    ours, names = " ".join(["evia", *extra]), sorted(path.stem for path in options.tables.glob("*.csv"))
    cases = [
        {"table": name, "gaps": gaps, "method": method}
        for method, name, gaps in product([*options.peers, ours], names, options.gaps)
    ]
    options.results.touch()
    done = [json.loads(line) for line in options.results.read_text().splitlines()]
    left = [case for case in cases if not any(case.items() <= row.items() for row in done)]
    with ProcessPoolExecutor(options.jobs) as pool, options.results.open("a") as file:
        for row in pool.map(partial(measure, tables=options.tables), left):
            print(json.dumps(row), file=file, flush=True)
            done.append(row)
    summarise(pd.DataFrame(row for row in done if any(case.items() <= row.items() for case in cases)), ours)


if __name__ == "__main__":
    main()
