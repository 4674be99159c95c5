"""Train on Fashion-MNIST with default settings, and measure the model on the test images.

Arguments after the known ones go to `evia train`, for example `--method vae`.
"""

import argparse
import gzip
import resource
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from program import evia

Floats = NDArray[np.float64]


def read_images(file: Path) -> NDArray[np.uint8]:
    return np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=16).reshape(-1, 28, 28)


def flat(images: NDArray[np.uint8]) -> Floats:
    return images.reshape(len(images), -1) / 255


def frechet_distance(real: Floats, drawn: Floats) -> float:
    """Between Gaussians fitted to each set, in the first 64 principal components of the real one."""
    axes = np.linalg.eigh(np.cov(real.T))[1][:, -64:]
    one, other = np.cov((real @ axes).T), np.cov((drawn @ axes).T)
    shift = (real.mean(0) - drawn.mean(0)) @ axes
    overlap = np.sqrt(np.abs(np.linalg.eigvals(one @ other))).sum()
    return float(shift @ shift + np.trace(one + other) - 2 * overlap)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--out", type=Path, required=True, help="the run folder to make")
    parser.add_argument("--minutes", type=float, default=3)
    options, extra = parser.parse_known_args()
    run, test_file = options.out, options.data / "t10k-images-idx3-ubyte.gz"

    began = time.perf_counter()
    trained = evia(
        "train", options.data / "train-images-idx3-ubyte.gz", "--out", run, "--minutes", options.minutes, *extra
    )
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"{trained['steps']} steps in {time.perf_counter() - began:.0f} s, at most {megabytes:.0f} MB", flush=True)

    test = read_images(test_file)
    health = evia("reconstruct", test_file, "--model", run, "--out", run / "rebuilt.npy")["sampler"]
    print(f"reconstruction error {np.mean((flat(np.load(run / 'rebuilt.npy')) - flat(test)) ** 2):.4f}; {health}")
    evia("sample", "--model", run, "-n", len(test), "--out", run / "drawn.npy")
    print(f"Fréchet distance {frechet_distance(flat(test), flat(np.load(run / 'drawn.npy'))):.2f}")

    some, hole = test[::10], np.s_[:, 7:21, 7:21]
    np.save(run / "tenth.npy", some)
    began = time.perf_counter()
    evia("inpaint", run / "tenth.npy", "--model", run, "--mask", "block:14", "--out", run / "mended.npy")
    error = np.mean((flat(np.load(run / "mended.npy")[hole]) - flat(some[hole])) ** 2)
    print(f"hole error {error:.4f}, in {time.perf_counter() - began:.0f} s for {len(some)} images")


if __name__ == "__main__":
    main()
