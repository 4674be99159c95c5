"""Time one Langevin gradient in evia and in PyTorch, in alternation, and print the ratios.

PyTorch gets the better of eager and compiled mode in every round, with channels-last convolutions.
"""

import argparse
import statistics
import timeit
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from program import evia


class ImageCost(nn.Module):
    """Eq. 31 through the decoder of section B.1."""

    def __init__(self, channels: int, particles: int) -> None:
        super().__init__()
        leak = nn.LeakyReLU(0.2)
        self.widen = nn.Sequential(nn.Linear(2, 128), leak, nn.Linear(128, 7 * 7 * 2 * channels), leak)
        first, second = (nn.ConvTranspose2d(a, b, 4, 2, 1) for a, b in [(2 * channels, channels), (channels, 1)])
        self.enlarge = nn.Sequential(first, leak, second)
        for layer in (first, second):
            layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
        self.target = torch.rand(particles, 1, 28, 28)

    def forward(self, z: Tensor) -> Tensor:
        logits: Tensor = self.enlarge(self.widen(z).unflatten(1, (7, 7, -1)).movedim(3, 1))
        entropy = nn.functional.binary_cross_entropy_with_logits(logits, self.target, reduction="sum")
        return entropy + (logits.sigmoid() - self.target).abs().sum() / 2


class TableCost(nn.Module):
    """The squared cost through a perceptron."""

    def __init__(self, particles: int) -> None:
        super().__init__()
        self.decode = nn.Sequential(nn.Linear(8, 128), nn.SiLU(), nn.Linear(128, 128), nn.SiLU(), nn.Linear(128, 30))
        self.target = torch.randn(particles, 30)

    def forward(self, z: Tensor) -> Tensor:
        residual: Tensor = self.decode(z) - self.target
        return residual.square().sum()


@dataclass
class Workload:
    cost: nn.Module
    shape: tuple[int, int]
    repeats: int

    def __post_init__(self) -> None:
        self.modes = [self.cost.requires_grad_(False), torch.compile(self.cost, dynamic=False)]

    def milliseconds(self, cost: Callable[[Tensor], Tensor]) -> float:
        z = torch.randn(self.shape, requires_grad=True)
        times = timeit.repeat(lambda: torch.autograd.grad(cost(z), z), number=1, repeat=self.repeats + 2)
        return 1e3 * statistics.median(times[2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    workloads = {
        "paper": Workload(ImageCost(128, 256), (256, 2), 7),
        "small": Workload(ImageCost(16, 1024), (1024, 2), 21),
        "table": Workload(TableCost(1024), (1024, 8), 501),
    }
    ours, theirs = [], []
    for _ in range(rounds):
        theirs.append({name: min(map(load.milliseconds, load.modes)) for name, load in workloads.items()})
        ours.append(evia("bench"))
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads; medians of {rounds} rounds")
    for name in workloads:
        own, peer = (statistics.median(times[name] for times in side) for side in (ours, theirs))
        ratios = [b[name] / a[name] for a, b in zip(ours, theirs, strict=True)]
        spread = f"{min(ratios):.1f} to {max(ratios):.1f}"
        print(f"{name}: evia {own:.3g} ms, PyTorch {peer:.3g} ms, ratio {peer / own:.1f} (rounds: {spread})")


if __name__ == "__main__":
    main()
