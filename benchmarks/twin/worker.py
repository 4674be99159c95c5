"""One twin in a process of its own, so that its peak memory is its alone."""

import resource
import statistics
import time
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from .autoencoder import Autoencoder
from .dump import Dump, Mode
from .inpainter import Inpainter
from .langevin import Langevin

twin: Autoencoder | Inpainter | Langevin


def megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


# What importing PyTorch takes is not held against it.
IDLE = megabytes()


def check(folder: Path, mode: Mode, device: str, threads: int) -> tuple[float, float, float]:
    """Repeat evia's step. Returns the gradients' relative error, the GFLOP if eager, and the megabytes added."""
    global twin
    torch.set_num_threads(threads)
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    dump = Dump(folder, device)
    network = dump.plan.get("config", {}).get("network")
    twin = (Langevin if network is None else Inpainter if network == "unet" else Autoencoder)(dump, mode)
    counter = FlopCounterMode(display=False)
    if mode.is_compiled:
        twin.step()
    else:
        with counter:
            twin.step()
    dump.is_replaying = False
    added = torch.cuda.max_memory_allocated() / 2**20 if device == "cuda" else megabytes() - IDLE
    return twin.error(), counter.get_total_flops() / 1e9, added


def milliseconds(seconds: float) -> float:
    """The median of the steps that start within this time."""
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        twin.step()
        if twin.dump.device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def product_rate(device: str, threads: int) -> float:
    """The best GFLOP/s on a large square product. NumPy's library is faster than PyTorch's on some CPUs."""
    torch.set_num_threads(threads)
    size, times = 8192 if device == "cuda" else 2048, []
    tensor = torch.randn(size, size, device=device)
    for matrix in [tensor] if device == "cuda" else [tensor, np.asarray(tensor)]:
        for _ in range(8):
            start = time.perf_counter()
            float((matrix @ matrix)[0, 0])
            times.append(time.perf_counter() - start)
    return 2 * size**3 / min(times) / 1e9
