"""A chain of layers whose architecture is read off the shapes of evia's weights."""

import itertools
import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .dump import Dump, Mode

LEAK = 0.2


def activate(name: str, x: Tensor) -> Tensor:
    if name == "leaky-relu":
        return F.leaky_relu(x, LEAK)
    return F.silu(x) if name == "silu" else x.tanh() if name == "tanh" else x


def flat(images: Tensor) -> Tensor:
    """Images as evia holds them: one refit, and a row for each with the channels last."""
    return images.movedim(1, 3).flatten(1)[None]


def square(rows: Tensor, channels: int) -> Tensor:
    side = math.isqrt(rows.shape[-1] // channels)
    return rows.reshape(-1, side, side, channels).movedim(3, 1)


class Network:
    """`orders` rearranges the inputs and the outputs of a dense network, to suit what surrounds it."""

    def __init__(
        self,
        dump: Dump,
        name: str,
        mode: Mode,
        activations: tuple[str, str],
        is_transposed: bool = False,
        orders: tuple[Tensor, Tensor] | None = None,
    ) -> None:
        self.mode, self.activations, self.is_transposed, self.orders = mode, activations, is_transposed, orders
        layers = itertools.takewhile(lambda layer: dump.has("before", f"{name}.{layer}.bias"), itertools.count())
        stored = [dump.read("before", f"{name}.{layer}.{part}") for layer in layers for part in ("weight", "bias")]
        self.shapes = [part.shape for part in stored]
        self.weights = [part.requires_grad_() for part in self.split(torch.cat([it.flatten(1) for it in stored], 1))]

    def split(self, values: Tensor) -> list[Tensor]:
        """From evia's flat order to PyTorch's layouts."""
        pieces = values.split([shape[1:].numel() for shape in self.shapes], 1)
        parts = [piece.reshape(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]
        if self.orders:
            parts[0] = parts[0][:, self.orders[0]]
            parts[-2:] = [part[..., self.orders[1]] for part in parts[-2:]]
        axes = (2, 3, 0, 1) if self.is_transposed else (3, 2, 0, 1)
        return [
            (self.mode.lay_out(part[0].permute(axes)) if part.dim() == 5 else part.contiguous()).clone()
            for part in parts
        ]

    def frozen(self) -> list[Tensor]:
        return [part.detach() for part in self.weights]

    def __call__(self, weights: Sequence[Tensor], x: Tensor) -> Tensor:
        for at in range(0, len(weights), 2):
            x = activate(self.activations[at + 2 == len(weights)], self.affine(weights[at], weights[at + 1], x))
        return x

    def affine(self, kernel: Tensor, bias: Tensor, x: Tensor) -> Tensor:
        if kernel.dim() == 3:
            x = flat(x) if x.dim() == 4 else x
            is_one = kernel.shape[0] == 1
            return torch.addmm(bias, x[0], kernel[0])[None] if is_one else torch.baddbmm(bias[:, None], x, kernel)
        if x.dim() == 3:
            x = self.mode.lay_out(square(x, kernel.shape[0 if self.is_transposed else 1]))
        convolve = F.conv_transpose2d if self.is_transposed else F.conv2d
        return convolve(x, kernel, bias[0], stride=2 if kernel.shape[-1] == 4 else 1, padding=1)

    def slope(self, weights: Sequence[Tensor], x: Tensor) -> Tensor:
        """A dense critic's gradient as forward operations, which compile and spare a double backward pass."""
        slopes = []
        for at in range(0, len(weights) - 2, 2):
            x = self.affine(weights[at], weights[at + 1], x)
            is_silu, gate = self.activations[0] == "silu", x.sigmoid()
            slopes.append(gate * (1 + x * (1 - gate)) if is_silu else torch.where(x >= 0, 1, LEAK))
            x = activate(self.activations[0], x)
        gradient = weights[-2].mT
        for layer in reversed(range(len(slopes))):
            gradient = (gradient * slopes[layer]) @ weights[2 * layer].mT
        return gradient
