"""Hide a fifth of the cells of penguins and Titanic, and count how many hidden categories each imputer gets right."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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


def by_classifier(peer: str, gappy: pd.DataFrame, categories: list[str], seed: int) -> pd.DataFrame:
    """A classifier for each category, on the other columns.

    An imputer run on one-hot columns would be a straw man: it predicts each from its siblings, and stays at the mode.
    """
    model = {
        "logistic": make_pipeline(StandardScaler(), IterativeImputer(random_state=seed), LogisticRegression()),
        "trees": make_pipeline(IterativeImputer(random_state=seed), ExtraTreesClassifier(random_state=seed)),
        "boosting": HistGradientBoostingClassifier(max_depth=3, random_state=seed),
    }[peer]
    parts = {
        name: pd.get_dummies(column, dtype=float).mask(column.isna()) if name in categories else column.astype(float)
        for name, column in gappy.items()
    }
    filled = gappy[categories].copy()
    for name in categories:
        others = np.column_stack([part for other, part in parts.items() if other != name])
        known = gappy[name].notna().to_numpy()
        filled.loc[~known, name] = model.fit(others[known], gappy[name][known]).predict(others[~known])
    return filled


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
            filled |= {peer: by_classifier(peer, gappy, categories, seed) for peer in ["logistic", "trees", "boosting"]}
            for column in categories:
                hidden = gappy[column].isna() & table[column].notna()
                right = {method: (it[column] == table[column])[hidden].mean() for method, it in filled.items()}
                rows.append({"table": name, "column": column} | right)
    print(pd.DataFrame(rows).groupby(["table", "column"]).mean().round(3).to_string())


if __name__ == "__main__":
    main()
