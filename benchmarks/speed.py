"""Time evia and a PyTorch twin in alternation, after checking that they compute the same gradients.

PyTorch gets the best of eager, channels-last and compiled mode. It exits with 1 if any gradients differ.
"""

import argparse
import contextlib
import multiprocessing
import os
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from program import ROOT, measured
from twin import worker
from twin.dump import MODES

TOLERANCE = 2e-3
# Rounding can turn one of a step's hundreds of Metropolis decisions, so a failed check is tried on other seeds.
SEEDS = range(4)


@dataclass
class Workload:
    arguments: list[object]
    figure: str = "step"
    has_convolutions: bool = True
    is_slow: bool = False


def workloads(data: Path) -> dict[str, Workload]:
    clothes, wdbc = ROOT / "data/fashion-2000-idx3-ubyte.gz", data / "tables/wdbc.data"
    cifar = [data / "cifar10/test_batch.bin", "--preset", "paper-cifar", "--batch-size", 16]
    return {
        "paper": Workload(["--only", "paper"], "paper"),
        "small": Workload(["--only", "small"], "small"),
        "table": Workload(["--only", "table"], "table", has_convolutions=False),
        "image-step": Workload([clothes, "--steps", 60]),
        "table-step": Workload([wdbc, "--steps", 120], has_convolutions=False),
        "one-refit-step": Workload([wdbc, "--steps", 500, "--set", "refits=1"], has_convolutions=False),
        "vae-step": Workload([clothes, "--steps", 200, "--method", "vae"]),
        "inpainter-step": Workload([*cifar, "--steps", 2]),
        # In the first step, zero biases and black pixels put the leaky ReLUs on their kinks.
        "paper-mnist-step": Workload([clothes, "--steps", 3, "--preset", "paper-mnist"], is_slow=True),
    }


def process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def race(name: str, load: Workload, options: argparse.Namespace, rate: float) -> bool:
    def run_evia(*extra: object) -> tuple[float, float]:
        arguments = ["--threads", options.threads, "--device", options.device, *load.arguments, *extra]
        result, megabytes = measured("bench", *arguments)
        return result[load.figure], megabytes

    modes = [mode for mode in MODES if mode.name in options.modes and (load.has_convolutions or mode.is_channels_last)]
    with contextlib.ExitStack() as stack:
        twins = {mode: stack.enter_context(process()) for mode in modes}
        for seed in SEEDS:
            dump = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            first, memory = run_evia("--dump", dump, "--seed", seed)
            checks = [
                it.submit(worker.check, dump, mode, options.torch_device, options.threads).result()
                for mode, it in twins.items()
            ]
            error = max(check[0] for check in checks)
            if error < TOLERANCE:
                break
        trials = {mode: twin.submit(worker.milliseconds, 1.0).result() for mode, twin in twins.items()}
        best = min(trials, key=trials.__getitem__)
        rounds = [(first, trials[best])] if load.is_slow else []
        for _ in range(0 if load.is_slow else options.rounds):
            rounds.append((run_evia()[0], twins[best].submit(worker.milliseconds, 1.5).result()))
    own, peer = (statistics.median(side) for side in zip(*rounds, strict=True))
    ratios, work = [theirs / ours for ours, theirs in rounds], max(check[1] for check in checks)
    mode = best.name if load.has_convolutions or best.is_compiled else "eager"
    print(
        f"| `{name}` | {own:.4g} | {peer:.4g}, {mode} | {peer / own:.2f} ({min(ratios):.2f} to {max(ratios):.2f}) "
        f"| {1e3 * work / own / rate:.0%} | {memory:.0f} / {min(check[2] for check in checks):.0f} | {error:.0e} |",
        flush=True,
    )
    return bool(error < TOLERANCE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--only", nargs="+", choices=workloads(Path()), default=list(workloads(Path())))
    parser.add_argument("--modes", nargs="+", default=[mode.name for mode in MODES])
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu", help="gpu compares with CUDA")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    options.torch_device = "cuda" if options.device == "gpu" else "cpu"
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    with process() as pool:
        rate = pool.submit(worker.product_rate, options.torch_device, options.threads).result()
    print(f"{options.threads} threads; a matrix product runs at {rate:.0f} GFLOP/s\n")
    print("| Workload | evia, ms | PyTorch, ms | Ratio | Of the product's rate | Peak MB | Gradients differ by |")
    print("|---" * 7 + "|")
    are_same = [race(name, workloads(options.data)[name], options, rate) for name in options.only]
    if options.device == "cpu" and "small" in options.only:
        pairs = [
            [measured("bench", "--only", "small", "--threads", threads)[0]["small"] for threads in (1, 2)]
            for _ in range(options.rounds)
        ]
        print(f"\nOn `small`, two threads are {statistics.median(one / two for one, two in pairs):.2f} times one.")
    sys.exit(not all(are_same))


if __name__ == "__main__":
    main()
