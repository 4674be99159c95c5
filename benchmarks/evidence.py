"""Train on 5,000 linear-Gaussian rows, and set `evia score` and `evia compare` on new rows beside the truth.

Arguments after the known ones go to `evia train`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from program import evia

Floats = NDArray[np.float64]


def log_density(row: Floats, covariance: Floats) -> float:
    known = ~np.isnan(row)
    return float(stats.multivariate_normal.logpdf(row[known], cov=covariance[known][:, known])) if known.any() else 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", type=int, default=10)
    parser.add_argument("--latents", type=int, default=3)
    parser.add_argument("--noise", type=float, default=0.5)
    parser.add_argument("--data-seed", type=int, default=0)
    parser.add_argument(
        "--rivals", nargs="*", type=int, default=[2, 3], help="latent sizes to compare with the default"
    )
    options, extra = parser.parse_known_args()
    random = np.random.default_rng(options.data_seed)
    loadings = random.normal(size=(options.columns, options.latents))
    covariance = loadings @ loadings.T + options.noise**2 * np.eye(options.columns)
    training, test = np.split(random.multivariate_normal(np.zeros(options.columns), covariance, 7000), [5000])
    with tempfile.TemporaryDirectory() as name:
        old, new, run, out = (Path(name) / file for file in ["old.npy", "new.npy", "default", "scores.csv"])
        np.save(old, training)
        evia("train", old, "--out", run, *extra)
        for share in [0.5, 0.2, 0.0]:
            rows = np.where(random.random(test.shape) < share, np.nan, test)
            np.save(new, rows)
            evia("score", new, "--model", run, "--out", out)
            scores = pd.read_csv(out)
            errors, p = scores["log_evidence"] - [log_density(row, covariance) for row in rows], scores["p_value"]
            print(
                f"{share:.0%} gaps: error {errors.mean():+.3f}, absolute {errors.abs().mean():.3f}, "
                f"stderr {scores['stderr'].mean():.3f}; distance from uniform {stats.kstest(p, 'uniform')[0]:.3f}, "
                f"under 0.05 {np.mean(p <= 0.05):.3f}, under 0.01 {np.mean(p <= 0.01):.3f}",
                flush=True,
            )
        rivals = [Path(name) / f"latent-{latent}" for latent in options.rivals]
        for latent, rival in zip(options.rivals, rivals, strict=True):
            evia("train", old, "--out", rival, *extra, "--set", f"latent={latent}")
        for standing in evia("compare", run, *rivals, "--data", new)["ranking"] if rivals else []:
            behind, verdict = standing["difference"], "worse" if standing["worse"] else "not worse"
            print(f"{Path(standing['run']).name}: {behind['mean']:+.3f} ± {behind['stderr']:.3f}, {verdict}")


if __name__ == "__main__":
    main()
