"""Hide a fifth of the cells of penguins and Titanic, and count how many hidden categories each imputer gets right."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from imputation import by_peer
from program import evia

# The categories that are scored, and the columns that describe no one.
TABLES = {
    "penguins": (["species", "island", "sex"], []),
    "titanic": (["Survived", "Pclass", "Sex", "Embarked"], ["PassengerId", "Name", "Ticket", "Cabin"]),
}


def by_evia(gappy: pd.DataFrame, categories: list[str], seed: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder) / "data.csv", Path(folder) / "filled.csv"
        gappy.to_csv(data, index=False, na_rep="NA")
        evia("impute", data, "--out", out, "--seed", seed, *(f"--kind={name}=category" for name in categories))
        return pd.read_csv(out, dtype=str)


def by_one_hot(peer: str, gappy: pd.DataFrame, categories: list[str], seed: int) -> pd.DataFrame:
    """A peer fills a column for each category, and the greatest wins."""
    parts = {
        name: pd.get_dummies(column, dtype=float).mask(column.isna()) if name in categories else column.astype(float)
        for name, column in gappy.items()
    }
    wide = pd.concat(parts, axis=1)
    wide[:] = by_peer(peer, wide.to_numpy(), seed)
    return pd.DataFrame({name: wide[name].idxmax(axis=1) for name in categories})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the tables, laid out as docs/benchmarks.md says")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    rows = []
    for name, (categories, dropped) in TABLES.items():
        table = pd.read_csv(options.data / "tables" / f"{name}.csv", dtype=str).drop(columns=dropped)
        for seed in options.seeds:
            gappy = table.mask(np.random.default_rng(seed).random(table.shape) < 0.2)
            filled = {"mode": gappy.fillna(gappy.mode().iloc[0]), "evia": by_evia(gappy, categories, seed)}
            filled |= {peer: by_one_hot(peer, gappy, categories, seed) for peer in ["knn", "iterative", "trees"]}
            for column in categories:
                hidden = gappy[column].isna() & table[column].notna()
                right = {method: (it[column] == table[column])[hidden].mean() for method, it in filled.items()}
                rows.append({"table": name, "column": column} | right)
    print(pd.DataFrame(rows).groupby(["table", "column"]).mean().round(3).to_string())


if __name__ == "__main__":
    main()
