"""Train recipes for the same time on Fashion-MNIST, and compare their evidence and their samples.

A recipe is some settings, such as "method=vae" or "particles=1 sampler_steps=8". The first is the reference.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from fashion import Floats, flat, frechet_distance, read_images
from program import evia, set_flags


def trial(recipe: str, folder: Path, options: argparse.Namespace) -> tuple[str, Floats, float]:
    """Returns the steps and seconds in words, each scored image's evidence, and the samples' Fréchet distance."""
    run, threads = Path(tempfile.mkdtemp(dir=folder)), ["--threads", options.threads]
    # With no rows held out, no time goes to validation and calibration, which would differ between the recipes.
    settings = set_flags([*recipe.split(), "validation=0"])
    training = [folder / "train.npy", "--seed", options.seed, *threads, *settings]
    began = time.perf_counter()
    steps = evia("train", *training, "--out", run, "--minutes", options.minutes)["steps"]
    seconds = time.perf_counter() - began
    evia("score", folder / "scored.npy", "--model", run, "--out", run / "scores.csv", *threads)
    evia("sample", "--model", run, "-n", 10_000, "--out", run / "drawn.npy", *threads)
    distance = frechet_distance(flat(np.load(folder / "held.npy")), flat(np.load(run / "drawn.npy")))
    return f"{steps} | {seconds:.0f}", pd.read_csv(run / "scores.csv")["log_evidence"].to_numpy(), distance


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=["method=vae", "method=evia"])
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scored", type=int, default=500, help="the images whose evidence is estimated")
    parser.add_argument("--tuning", action="store_true", help="hold out 10,000 training images, and leave the test set")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=1, help="the recipes that run at once")
    options = parser.parse_args()
    train, held = (read_images(options.data / f"{name}-images-idx3-ubyte.gz") for name in ("train", "t10k"))
    if options.tuning:
        train, held = train[:-10_000], train[-10_000:]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        for name, images in {"train": train, "held": held, "scored": held[: options.scored]}.items():
            np.save(f"{folder}/{name}.npy", images)
        print("| Recipe | Steps | Seconds | Log evidence | Against the first | Fréchet |\n" + "|---" * 6 + "|")
        reference = None
        results = pool.map(lambda recipe: trial(recipe, Path(folder), options), options.recipes)
        for recipe, (effort, evidence, distance) in zip(options.recipes, results, strict=True):
            reference = evidence if reference is None else reference
            gain = f"{np.mean(evidence - reference):+.1f} ± {np.std(evidence - reference) / len(evidence) ** 0.5:.1f}"
            print(f"| `{recipe}` | {effort} | {evidence.mean():.1f} | {gain} | {distance:.2f} |", flush=True)


if __name__ == "__main__":
    main()
