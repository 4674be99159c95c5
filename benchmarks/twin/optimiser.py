"""PyTorch's fused AdamW, started from evia's state, with evia's clipping."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .dump import Dump


class Optimiser:
    def __init__(
        self, dump: Dump, name: str, weights: list[Tensor], split: Callable[[Tensor], Sequence[Tensor]]
    ) -> None:
        config, self.dump, self.name, self.weights, self.split = dump.plan["config"], dump, name, weights, split
        first, second = config["betas"]
        self.beta = min(first, 0.5) if name == "critic" else first
        pace = {"likelihood": 5.0, "adversary": config["adversarial_pace"]}.get(name, 1.0)
        decay = 0.0 if name == "likelihood" else config["weight_decay"]
        self.adam = torch.optim.AdamW(
            weights, pace * dump.plan["rate"], (self.beta, second), weight_decay=decay, fused=True
        )
        self.clip, self.usual_norm = config["gradient_clip"], self.stored("before", "usual_norm")[:, 0]
        steps = (self.stored("before", "decayed")[0, 1].log() / torch.tensor(second).log()).round().abs()
        moments = (split(self.stored("before", moment)) for moment in ("first", "second"))
        for weight, mean, square in zip(weights, *moments, strict=True):
            self.adam.state[weight] = {"step": steps.clone(), "exp_avg": mean, "exp_avg_sq": square}

    def stored(self, stage: str, part: str) -> Tensor:
        return self.dump.read(stage, f"adam.{self.name}.{part}")

    @torch.no_grad()
    def step(self) -> None:
        gradients, refits = [weight.grad for weight in self.weights], len(self.usual_norm)
        if self.clip > 0:
            parts = [it.norm()[None] if refits == 1 else it.flatten(1).norm(dim=1) for it in gradients]
            norm, is_known = torch.stack(parts).norm(dim=0), self.usual_norm > 0
            scale = torch.where(is_known, (self.clip * self.usual_norm / norm).clamp_max(1), 1)
            self.usual_norm = torch.where(is_known, self.usual_norm.lerp(norm * scale, 0.05), norm)
            if (scale < 1).any():
                for gradient in gradients:
                    gradient *= scale.view(-1, *[1] * (gradient.dim() - 1))
        self.adam.step()
        self.adam.zero_grad()

    def error(self) -> float:
        """How far the step's gradient was from evia's, as a share of its norm. The first moments hold both."""
        before, after = (self.split(self.stored(stage, "first")) for stage in ("before", "after"))
        ours = (self.adam.state[weight]["exp_avg"] for weight in self.weights)
        gap = torch.stack([(own - theirs).norm() for own, theirs in zip(ours, after, strict=True)])
        size = torch.stack([(new - self.beta * old).norm() for old, new in zip(before, after, strict=True)])
        return float(gap.norm() / size.norm())


class Average:
    """A moving average of some weights, if the settings keep one."""

    def __init__(self, dump: Dump, weights: list[Tensor]) -> None:
        is_kept = dump.plan["config"]["averaging"] > 0 or dump.plan["config"]["average_decay"] > 0
        self.weights = [weight.detach() for weight in weights if is_kept]
        self.means = [weight.clone() for weight in self.weights]

    def step(self) -> None:
        if self.means:
            torch._foreach_lerp_(self.means, self.weights, 0.01)
