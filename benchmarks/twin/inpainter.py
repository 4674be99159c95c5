"""A whole training step of section B.3's inpainter, with its refinement and its critic."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .dump import Dump, Mode, with_gradient
from .network import Network, square
from .optimiser import Average, Optimiser

Weights = Sequence[Tensor]


class Inpainter:
    def __init__(self, dump: Dump, mode: Mode) -> None:
        self.dump, self.mode, self.config = dump, mode, dump.plan["config"]
        kink, self.levels = self.config["activation"], len(self.config["channels"]) - 1
        # The stem and the ways down, the blocks, the ways up, and the head.
        kinds = [(kink, False)] * (1 + self.levels) + [("identity", False)] * self.config["residual_blocks"]
        kinds += [(kink, True)] * self.levels + [("tanh", False)]
        self.makers = [Network(dump, f"generator.{at}", mode, (kink, last), up) for at, (last, up) in enumerate(kinds)]
        self.makers += [Network(dump, name, mode, (kink, "identity")) for name in ("encoder", "projection")]
        self.critic = Network(dump, "critic", mode, (kink, "identity"))
        self.free = [part.requires_grad_() for part in self.critic.split(dump.read("before", "spectral.free"))]
        self.directions = [dump.read("before", f"spectral.{at}.direction")[0] for at in range(len(self.free) // 2)]
        self.optimisers = [Optimiser(dump, str(at), it.weights, it.split) for at, it in enumerate(self.makers)]
        self.optimisers.append(Optimiser(dump, "critic", self.free, self.critic.split))
        self.average = Average(dump, [weight for it in self.optimisers for weight in it.weights])

        real, keep = (square(dump.read("batch", name), dump.plan["channels"]) for name in ("values", "kept"))
        self.seen = mode.lay_out(torch.cat([(2 * real - 1) * keep, keep[:, :1]], 1))
        each = (2 * real - 1, keep[:, :1], self.seen)
        self.real, self.keep, self.given = (
            mode.lay_out(it.repeat_interleave(self.config["particles"], 0)) for it in each
        )
        for name in ("slope", "generator_loss", "critic_loss"):
            setattr(self, name, mode.build(getattr(self, name)))

    def kernel(self, layer: int) -> Tensor:
        """A free kernel of the critic, with a row for each output."""
        kernel = self.free[2 * layer]
        return kernel[0].T if kernel.dim() == 3 else kernel.movedim(1, 3).flatten(1)

    def normalised(self) -> list[Tensor]:
        weights = list(self.free)
        for layer, direction in enumerate(self.directions):
            weights[2 * layer] = weights[2 * layer] / (direction @ self.kernel(layer)).norm()
        return weights

    def paint(self, makers: Sequence[Weights], prompt: Tensor, code: Tensor) -> Tensor:
        def part(at: int, x: Tensor) -> Tensor:
            return self.makers[at](makers[at], x)

        spread = part(-1, code[None])[0, :, :, None, None].expand(-1, -1, *prompt.shape[2:])
        skips = [part(0, self.mode.lay_out(torch.cat([prompt, spread], 1)))]
        for at in range(1, 1 + self.levels):
            skips.append(part(at, skips[-1]))
        flow, head = skips.pop(), len(self.makers) - 3
        for at in range(1 + self.levels, head):
            flow = part(at, flow) + (flow if at < head - self.levels else skips.pop())
        return part(head, flow) * (1 - self.keep) + self.given[:, :-1]

    def score(self, critic: Weights, images: Tensor) -> Tensor:
        return self.critic(critic, self.mode.lay_out(torch.cat([images, self.keep], 1)))[0, :, 0]

    def slope(self, makers: Sequence[Weights], critic: Weights, prompt: Tensor, code: Tensor) -> Tensor:
        def utility(code: Tensor) -> Tensor:
            images = self.paint(makers, prompt, code)
            errors = (images - self.real).abs().sum((1, 2, 3))
            return self.config["critic_weight"] * self.score(critic, images) - self.config["cost_weight"] * errors

        return with_gradient(utility, code)[1]

    def generator_loss(self, critic: Weights, prompt: Tensor, anchor: Tensor, code: Tensor) -> tuple[Tensor, Tensor]:
        images = self.paint([it.weights for it in self.makers], prompt, anchor + (code - anchor).detach())
        errors = self.config["autoencoder_weight"] * (images - self.real).abs().sum((1, 2, 3))
        losses = (
            (anchor - code).square().sum(1) + errors - self.config["divergence_weight"] * self.score(critic, images)
        )
        return losses.mean(), images.detach()

    def critic_loss(self, critic: Weights, images: Tensor) -> Tensor:
        return ((1 - self.score(critic, self.real)).relu() + (1 + self.score(critic, images)).relu()).mean()

    def step(self) -> None:
        config, noise, encoder, critic = self.config, self.dump.noise, self.makers[-2], self.normalised()
        makers, frozen = [it.frozen() for it in self.makers], [weight.detach() for weight in critic]
        pixels = noise("pixels", (len(self.real), *self.real.shape[2:], config["noise_channels"])).movedim(3, 1)
        prompt = self.mode.lay_out(torch.cat([self.given, pixels * (1 - self.keep)], 1))
        anchor = encoder(encoder.weights, self.seen)[0].repeat_interleave(config["particles"], 0)
        code, size = anchor.detach() + config["start_noise"] * noise("start", anchor.shape), config["step_size"]
        for step in range(config["sampler_steps"]):
            slope = self.slope(makers, frozen, prompt, code) - code + config["tether"] * (anchor.detach() - code)
            code = code + size * slope + (2 * size) ** 0.5 * noise(f"kick{step}", anchor.shape)
        loss, images = self.generator_loss(frozen, prompt, anchor, code)
        loss.backward()
        self.critic_loss(critic, images).backward()
        for optimiser in self.optimisers:
            optimiser.step()
        with torch.no_grad():
            for layer, direction in enumerate(self.directions):
                turned = self.kernel(layer) @ (direction @ self.kernel(layer))
                direction.copy_(turned / turned.norm())
        self.average.step()

    def error(self) -> float:
        return max(optimiser.error() for optimiser in self.optimisers)
