"""Compare `evia score` with Isolation Forest by ROC-AUC, on sets whose anomalies are labelled.

`clean` trains on half of the normal rows and tests on all other rows. `contaminated` scores each file as it is.
Arguments after the known ones go to evia's training.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from program import evia

Floats = NDArray[np.float64]


def by_evia(training: Floats | None, test: Floats, flags: list[object]) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as name:
        old, new, run, out = (Path(name) / file for file in ["old.npy", "new.npy", "run", "scores.csv"])
        np.save(new, test)
        if training is not None:
            np.save(old, training)
            evia("train", old, "--out", run, *flags)
        evia("score", new, "--out", out, *(flags if training is None else ["--model", run]))
        return pd.read_csv(out)


def measure(file: Path, setting: str, seed: int, extra: list[str]) -> dict[str, float]:
    archive, training = np.load(file), None
    rows, is_odd = archive["X"].astype(float), archive["y"] == 1
    if setting == "clean":
        chosen = np.random.default_rng(seed).permutation(np.flatnonzero(~is_odd))[: (~is_odd).sum() // 2]
        training, rows, is_odd = rows[chosen], np.delete(rows, chosen, axis=0), np.delete(is_odd, chosen)
    began = time.perf_counter()
    scores = by_evia(training, rows, ["--seed", seed, *extra])
    seconds = time.perf_counter() - began
    forest = IsolationForest(n_estimators=300, random_state=seed).fit(rows if training is None else training)
    return {
        "evidence": roc_auc_score(is_odd, -scores["log_evidence"]),
        "p-value": roc_auc_score(is_odd, -scores["p_value"]),
        "forest": roc_auc_score(is_odd, -forest.score_samples(rows)),
        "normal under 0.05": np.mean(scores["p_value"][~is_odd] <= 0.05),
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="npz files with the rows as X, and y = 1 for an anomaly")
    parser.add_argument("--settings", nargs="+", default=["clean", "contaminated"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options, extra = parser.parse_known_args()
    for setting in options.settings:
        results = {
            file.stem: pd.DataFrame(measure(file, setting, seed, extra) for seed in options.seeds).mean()
            for file in options.files
        }
        table = pd.DataFrame(results).T
        table.loc["mean"] = table.mean()
        print(setting, table.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
