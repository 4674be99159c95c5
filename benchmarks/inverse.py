"""Measures `evia solve` against exact posteriors, at 2, 10 and 50 latents.

Usage: python benchmarks/inverse.py [--seeds N] [--latents D ...] [--only PART ...]
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import ks_2samp, multivariate_normal

from program import evia

Array = NDArray[np.float64]
Figures = dict[str, float]
NOISE, DRAWS, EXAMPLES = 0.25, 2000, 5000


def solve(folder: Path, observations: Array, operator: str, prior: Array | str, *settings: str) -> tuple[Array, float]:
    """Return the draws and the seconds that the command took."""
    np.save(folder / "seen.npy", observations)
    if not isinstance(prior, str):
        np.save(folder / "examples.npy", prior)
        prior = str(folder / "examples.npy")
    flags = ["--operator", folder / operator, "--noise", NOISE, "--prior", prior, "--draws", DRAWS]
    began = time.perf_counter()
    evia("solve", folder / "seen.npy", *flags, "--out", folder / "z.npy", *(f"--set={it}" for it in settings))
    return np.load(folder / "z.npy"), time.perf_counter() - began


def condition(mean: Array, covariance: Array, matrix: Array, seen: Array) -> tuple[Array, Array, float]:
    """The posterior's mean and covariance for a Gaussian prior, and the log evidence."""
    spread = matrix @ covariance @ matrix.T + NOISE**2 * np.eye(len(matrix))
    gain = covariance @ matrix.T @ np.linalg.inv(spread)
    evidence = float(multivariate_normal(matrix @ mean, spread).logpdf(seen))
    return mean + gain @ (seen - matrix @ mean), covariance - gain @ matrix @ covariance, evidence


def errors(draws: Array, modes: list[tuple[Array, Array, float]], is_first: NDArray[np.bool_]) -> Figures:
    """The error in the first mode's weight, and the worst relative error in any mode's width along any latent."""
    weight = 1 / (1 + np.exp(modes[1][2] - modes[0][2]))
    parts = zip((draws[is_first], draws[~is_first]), modes, strict=True)
    widths = [own.std(0) / np.sqrt(np.diag(mode[1])) if len(own) > 1 else np.zeros(1) for own, mode in parts]
    return {"weight": abs(is_first.mean() - weight), "width": float(np.abs(np.concatenate(widths) - 1).max())}


def two_priors(folder: Path, random: np.random.Generator, latents: int, *settings: str) -> Figures:
    """Examples from modes of weights 0.7 and 0.3 and widths 0.5 and 0.35, along a direction that is not observed."""
    axes = np.linalg.qr(random.normal(size=(latents, latents)))[0]
    matrix = axes[1 : 1 + latents // 2]
    np.save(folder / "matrix.npy", matrix)
    parts = [(0.7, 2 * axes[0], 0.5), (0.3, -2 * axes[0], 0.35)]
    examples = np.concatenate([m + sd * random.normal(size=(round(w * EXAMPLES), latents)) for w, m, sd in parts])
    # At this distance both widths explain the observation equally, so the posterior's weights are the prior's.
    wide, narrow = 0.5**2 + NOISE**2, 0.35**2 + NOISE**2
    seen = random.choice([-1, 1], len(matrix)) * np.sqrt(np.log(wide / narrow) / (1 / narrow - 1 / wide))
    modes = [(w, condition(m, sd**2 * np.eye(latents), matrix, seen)) for w, m, sd in parts]
    draws, seconds = solve(folder, seen[None], "matrix.npy", examples, *settings)
    exact = [(mean, covariance, evidence + np.log(weight)) for weight, (mean, covariance, evidence) in modes]
    return errors(draws[0], exact, draws[0] @ axes[0] > 0) | {"seconds": seconds}


def folded(folder: Path, random: np.random.Generator, latents: int, by_examples: bool) -> Figures:
    """A network that folds one direction over, twice as steeply on one side, under a standard normal prior."""
    axes = np.linalg.qr(random.normal(size=(latents, latents)))[0]
    rest = axes[1 : 1 + latents // 2]
    network = torch.nn.Sequential(torch.nn.Linear(latents, 1 + len(rest), bias=False), torch.nn.PReLU(1 + len(rest)))
    network[0].weight.data = torch.tensor(np.vstack([axes[0], rest]), dtype=torch.float32)
    network[1].weight.data = torch.tensor([-2.0] + [1.0] * len(rest))
    torch.onnx.export(network, (torch.zeros(1, latents),), folder / "fold.onnx", dynamo=False)
    seen = np.concatenate([[2.0], random.normal(size=len(rest))])
    exact = [condition(np.zeros(latents), np.eye(latents), np.vstack([it * axes[0], rest]), seen) for it in (1, -2)]
    prior = random.normal(size=(EXAMPLES, latents)) if by_examples else "normal"
    draws, seconds = solve(folder, seen[None], "fold.onnx", prior)
    return errors(draws[0], exact, draws[0] @ axes[0] > 0) | {"seconds": seconds}


def curved(folder: Path, random: np.random.Generator, latents: int, *settings: str) -> Figures:
    """Examples on a thick parabola whose height is observed, against a million more of them, reweighted."""
    axes = np.linalg.qr(random.normal(size=(latents, latents)))[0]
    np.save(folder / "matrix.npy", axes[1:2])

    def parabola(count: int, width: int) -> Array:
        points = random.normal(size=(count, width))
        points[:, 1] = 0.3 * points[:, 1] + (points[:, 0] - 0.3) ** 2
        return points

    seen, many = np.array([[0.3], [1.5], [3.0]]), parabola(1_000_000, 2)
    draws, seconds = solve(folder, seen, "matrix.npy", parabola(EXAMPLES, latents) @ axes, *settings)
    distances = []
    for own, height in zip(draws, seen, strict=True):
        weights = np.exp(-0.5 * ((many[:, 1] - height) / NOISE) ** 2)
        distances.append(ks_2samp(own @ axes[0], random.choice(many[:, 0], 50_000, p=weights / weights.sum()))[0])
    return {"distance": float(np.mean(distances)), "seconds": seconds}


def linear(folder: Path, random: np.random.Generator, latents: int) -> Figures:
    """A correlated Gaussian, given by examples, with 100 observations. Means are in posterior deviations."""
    root, matrix = (
        np.eye(latents) + random.normal(size=(latents, latents)) / latents**0.5,
        random.normal(size=(latents // 2, latents)),
    )
    np.save(folder / "matrix.npy", matrix)
    truths = random.normal(size=(EXAMPLES + 100, latents)) @ root.T
    seen = truths[:100] @ matrix.T + NOISE * random.normal(size=(100, len(matrix)))
    draws, seconds = solve(folder, seen, "matrix.npy", truths[100:])
    exact = [condition(np.zeros(latents), root @ root.T, matrix, own) for own in seen]
    widths = np.sqrt(np.diag(exact[0][1]))
    mean = np.abs((draws.mean(1) - [it[0] for it in exact]) / widths).mean()
    return {"mean": mean, "width": np.abs(draws.std(1).mean(0) / widths - 1).max(), "seconds": seconds}


PARTS: dict[str, Callable[[Path, np.random.Generator, int], Figures]] = {
    "linear": linear,
    "two-priors": two_priors,
    "two-priors, critic alone": lambda *given: two_priors(*given, "prior_components=1"),
    "folded": partial(folded, by_examples=False),
    "folded, by examples": partial(folded, by_examples=True),
    "curved": curved,
    "curved, critic alone": lambda *given: curved(*given, "prior_components=1"),
    "curved, no critic": lambda *given: curved(*given, "critic_steps=0"),
}


def lines(names: list[str], sizes: list[int], seeds: range, folder: Path) -> Iterator[str]:
    """The worst of each error over the seeds, and the mean time."""
    for name in names:
        for latents in sizes:
            runs = [PARTS[name](folder, np.random.default_rng(seed), latents) for seed in seeds]
            worst = ", ".join(f"{key} {max(it[key] for it in runs):.3f}" for key in runs[0] if key != "seconds")
            yield f"{name}, {latents} latents: {worst}; {np.mean([it['seconds'] for it in runs]):.1f} s"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--latents", type=int, nargs="+", default=[2, 10, 50])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        seeds = range(asked.first_seed, asked.first_seed + asked.seeds)
        for line in lines(asked.only, asked.latents, seeds, Path(scratch)):
            print(line, flush=True)
