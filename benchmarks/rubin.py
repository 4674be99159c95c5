"""Check that 95% intervals, pooled over multiple imputations, hold the truth as often as they claim.

Each repeat draws 400 rows of two correlated predictors, an auxiliary variable and an outcome. About 30% of each
predictor is hidden, more often where the outcome or the auxiliary variable is high. R's mice is the peer. Arguments
after the known ones go to `evia impute`. It needs the Python package too.
"""

import argparse
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import program
from evia import pool

ROWS, DRAWS = 400, 16
# Each model's formula and true coefficients.
MODELS = {
    "linear": ("y ~ a + b", {"a": 1.0, "b": 0.5}),
    "interaction": ("y ~ a * b", {"a": 1.0, "b": 0.5, "a:b": 0.3}),
    "logistic": ("y ~ a + b", {"a": 1.0, "b": 0.5}),
}


def simulate(model: str, seed: int) -> pd.DataFrame:
    random, truth = np.random.default_rng(seed), MODELS[model][1]
    a, b, auxiliary = random.multivariate_normal(np.zeros(3), 0.3 + 0.7 * np.eye(3), ROWS).T
    signal = truth["a"] * a + truth["b"] * b + truth.get("a:b", 0) * a * b
    y = (signal > random.logistic(size=ROWS)).astype(int) if model == "logistic" else signal + random.normal(size=ROWS)
    table = pd.DataFrame({"a": a, "b": b, "auxiliary": auxiliary, "y": y})
    for column, cause in [("a", y), ("b", auxiliary)]:
        table.loc[random.logistic(size=ROWS) + 1 < (cause - cause.mean()) / cause.std(), column] = np.nan
    return table


def impute(data: Path, extra: list[str]) -> None:
    out = ["--out", data.with_suffix(".tsv"), "--draws", DRAWS, "--draws-out", data.with_suffix(".evia.csv")]
    program.evia("impute", data, *out, "--seed", data.stem, "--threads", 1, *extra)


def analyse(model: str, draws: Path) -> pd.DataFrame:
    formula, truth = MODELS[model][0], pd.Series(MODELS[model][1])
    first = (smf.logit if model == "logistic" else smf.ols)(formula, pd.read_csv(draws))
    tables = zip(np.split(first.endog, DRAWS), np.split(first.exog, DRAWS), strict=True)
    pooled = pool(type(first)(*table).fit(disp=False) for table in tables).set_axis(first.exog_names).loc[truth.index]
    held = (pooled.lower <= truth) & (truth <= pooled.upper)
    return pd.DataFrame({"coverage": held, "bias": pooled.estimate - truth, "width": pooled.upper - pooled.lower})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--models", nargs="+", default=list(MODELS))
    options, extra = parser.parse_known_args()
    seeds = range(options.first_seed, options.first_seed + options.repeats)
    script = f"""for (seed in {seeds[0]}:{seeds[-1]}) {{
        imputed <- mice::mice(read.csv(paste0(seed, ".csv")), {DRAWS}, seed = seed, printFlag = FALSE)
        write.csv(mice::complete(imputed, "long"), paste0(seed, ".mice.csv")) }}"""
    for model in options.models:
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as threads:
            files = [Path(folder, f"{seed}.csv") for seed in seeds]
            for seed, file in zip(seeds, files, strict=True):
                simulate(model, seed).to_csv(file, index=False)
            peer = threads.submit(subprocess.run, ["Rscript", "-e", script], cwd=folder, check=True)
            list(threads.map(partial(impute, extra=extra), files))
            peer.result()
            found = {
                tool: pd.concat(analyse(model, file.with_suffix(f".{tool}.csv")) for file in files)
                for tool in ("evia", "mice")
            }
        print(model, pd.concat(found, axis=1).groupby(level=0).mean().round(3), sep="\n", flush=True)


if __name__ == "__main__":
    main()
