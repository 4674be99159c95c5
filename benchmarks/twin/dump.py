"""What `evia bench --dump` wrote, and the ways to run a twin on it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Mode:
    name: str
    is_channels_last: bool
    is_compiled: bool

    def build(self, function: Function) -> Function:
        built: Function = torch.compile(function, dynamic=False) if self.is_compiled else function
        return built

    def lay_out(self, images: Tensor) -> Tensor:
        layout = torch.channels_last if self.is_channels_last else torch.contiguous_format
        return images.contiguous(memory_format=layout)


MODES = [Mode("channels-last", True, False), Mode("compiled", True, True), Mode("eager", False, False)]


class Dump:
    """Every array has a first axis for the refits, so that PyTorch can batch them."""

    def __init__(self, folder: Path, device: str) -> None:
        self.folder, self.device = folder, device
        self.plan: dict[str, Any] = json.loads((folder / "plan.json").read_text())
        self.is_replaying = True

    def has(self, stage: str, name: str) -> bool:
        return (self.folder / f"{stage}.0.{name}.npy").exists()

    def read(self, stage: str, name: str) -> Tensor:
        files = [self.folder / f"{stage}.{refit}.{name}.npy" for refit in range(self.plan["refits"])]
        return torch.from_numpy(np.stack([np.load(file) for file in files])).to(self.device)

    def noise(self, name: str, shape: tuple[int, ...], draw: Callable[..., Tensor] = torch.randn) -> Tensor:
        """evia's own draw while the gradients are being checked, and a fresh one after that."""
        return self.read("noise", name).view(shape) if self.is_replaying else draw(shape, device=self.device)


def with_gradient(function: Callable[[Tensor], Tensor], z: Tensor) -> tuple[Tensor, Tensor]:
    """Each particle's value and gradient. Only `torch.func` compiles, and only autograd is light when eager."""
    if torch.compiler.is_compiling():
        value, pull_back = torch.func.vjp(function, z)
        return value, pull_back(torch.ones_like(value))[0]
    z = z.detach().requires_grad_()
    value = function(z)
    return value.detach(), torch.autograd.grad(value, z, torch.ones_like(value))[0]
