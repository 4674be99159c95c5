"""Priors and likelihoods. Particles are `[refits, rows, copies, width]`, and the data has one copy."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def image_likelihood(name: str, output: Tensor, x: Tensor, log_scale: Tensor) -> Tensor:
    if name == "hybrid":
        entropy = F.binary_cross_entropy_with_logits(output, x.expand_as(output), reduction="none")
        return -(entropy + (output.sigmoid() - x).abs() / 2).sum(-1)
    if name == "gaussian":
        return (output - x).square().sum(-1) / -2
    inverse, offset, capped, floored = (-log_scale).exp(), x - output, x < 0.999, x > 0.001
    above, below = F.softplus((-0.5 / 255 - offset) * inverse), F.softplus((offset - 0.5 / 255) * inverse)
    width = (-(inverse / -255).expm1()).log()
    return (width * (capped & floored) - above * capped - below * floored).sum(-1)


class Table:
    """A row's mixtures and choices. The networks are rearranged so that like values lie side by side."""

    def __init__(self, slots: list[int], config: dict[str, Any], device: str) -> None:
        self.components, self.floor = config["components"], math.log(config["least_noise"])
        self.numbers = [at for at, levels in enumerate(slots) if levels == 0]
        self.choices = [(at, levels) for at, levels in enumerate(slots) if levels > 0]
        self.gain = min(1.0, 40 / len(slots))

        def order(per_number: int) -> Tensor:
            widths = [levels or per_number for levels in slots]
            runs = torch.arange(sum(widths), device=device).split(widths)
            planes = torch.stack([runs[at] for at in self.numbers], 1).flatten()
            return torch.cat([planes, *(runs[at] for at, _ in self.choices)])

        self.inputs, self.outputs = order(2), order(3 * self.components)

    def arrange(self, cells: Tensor) -> Tensor:
        return cells[..., self.numbers + [at for at, _ in self.choices]]

    def hits(self, x: Tensor, known: Tensor) -> list[Tensor]:
        places = enumerate(self.choices, len(self.numbers))
        return [(x[..., at, None] == torch.arange(n, device=x.device)) * known[..., at, None] for at, (_, n) in places]

    def features(self, x: Tensor, known: Tensor) -> Tensor:
        count = len(self.numbers)
        return self.gain * torch.cat([x[..., :count], known[..., :count], *self.hits(x, known)], -1)

    def likelihood(self, output: Tensor, x: Tensor, known: Tensor) -> Tensor:
        count = len(self.numbers)
        mixtures, *choices = output.split([3 * self.components * count, *(n for _, n in self.choices)], -1)
        logits, means, scales = mixtures.unflatten(-1, (3, self.components, count)).unbind(-3)
        log_sds = F.softplus(scales - self.floor) + self.floor
        joint = logits - ((x[..., None, :count] - means) * (-log_sds).exp()).square() / 2 - log_sds
        total = ((joint.logsumexp(-2) - logits.logsumexp(-2)) * known[..., :count]).sum(-1)
        for own, hit in zip(choices, self.hits(x, known), strict=True):
            total = total + (own.log_softmax(-1) * hit).sum(-1)
        return total


class Prior:
    """The standard normal, or Gaussians on a circle. Densities leave out their constants."""

    def __init__(self, config: dict[str, Any], device: str) -> None:
        self.is_ring, self.sd = config["prior"] == "mixture", config["prior_sd"]
        angles = math.tau * torch.arange(config["prior_components"], device=device) / config["prior_components"]
        self.centres = config["prior_radius"] * torch.stack([angles.cos(), angles.sin()], 1)

    def __call__(self, z: Tensor) -> Tensor:
        if self.is_ring:
            return (((z[..., None, :] - self.centres) / self.sd).square().sum(-1) / -2).logsumexp(-1)
        return z.square().sum(-1) / -2

    def draw(self, shape: tuple[int, ...], device: str) -> Tensor:
        normal = torch.randn(shape, device=device)
        if not self.is_ring:
            return normal
        return self.centres[torch.randint(len(self.centres), shape[:-1], device=device)] + self.sd * normal
