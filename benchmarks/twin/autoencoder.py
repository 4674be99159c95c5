"""A whole training step of `evia` or `vae`. A table's refits go through each operation together."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .density import Prior, Table, image_likelihood
from .dump import Dump, Mode, with_gradient
from .network import Network, flat
from .optimiser import Average, Optimiser

Weights = Sequence[Tensor]


class Frozen(NamedTuple):
    """What stays still during a visit's Langevin steps."""

    decoder: Weights
    log_scale: Tensor
    critic: Weights
    mean: Tensor
    log_sd: Tensor


class Chains(NamedTuple):
    z: Tensor
    log_density: Tensor
    gradient: Tensor


def accept(old: Chains, new: Chains, correction: Tensor, uniform: Tensor) -> tuple[Chains, Tensor]:
    chance = (new.log_density - old.log_density + correction).clamp_max(0).exp().nan_to_num(0)
    moved = uniform < chance
    z, gradient = new.z.where(moved[..., None], old.z), new.gradient.where(moved[..., None], old.gradient)
    return Chains(z, new.log_density.where(moved, old.log_density), gradient), chance


class Autoencoder:
    def __init__(self, dump: Dump, mode: Mode) -> None:
        self.dump, self.config, self.prior = dump, dump.plan["config"], Prior(dump.plan["config"], dump.device)
        self.is_evia, self.is_point = self.config["method"] == "evia", self.config["encoder"] == "point"
        self.x, self.known = (dump.read("batch", name)[:, :, None] for name in ("values", "known"))
        self.table = Table(dump.plan["slots"], self.config, dump.device) if dump.plan["slots"] else None
        activations, orders = (self.config["activation"], "identity"), [None, None]
        if self.table:
            self.x, self.known = self.table.arrange(self.x), self.table.arrange(self.known)
            latents = [torch.arange(count * self.config["latent"], device=dump.device) for count in (1, 2)]
            orders = [(self.table.inputs, latents[1]), (latents[0], self.table.outputs)]  # type: ignore[list-item]
        self.encoder = Network(dump, "encoder", mode, activations, orders=orders[0])
        self.decoder = Network(dump, "decoder", mode, activations, is_transposed=True, orders=orders[1])
        networks = {"encoder": self.encoder, "decoder": self.decoder}
        if self.is_evia:
            self.critic = networks["critic"] = Network(dump, "critic", mode, activations)
            self.rows = (
                torch.arange(len(self.x), device=dump.device)[:, None],
                dump.read("batch", "rows")[..., 0].long(),
            )
            self.shared, self.own = (
                dump.read("before", f"particles.{it}") for it in ("shared_log_step", "own_log_steps")
            )
        if self.is_evia and self.config["start"] == "buffer":
            self.offsets, self.visited = (dump.read("before", f"particles.{it}") for it in ("offsets", "visited"))
        self.average = Average(dump, [weight for network in networks.values() for weight in network.weights])
        networks |= {"adversary": self.encoder} if self.config["adversarial_pace"] > 0 else {}
        self.optimisers = {name: Optimiser(dump, name, it.weights, it.split) for name, it in networks.items()}
        self.log_scale = torch.zeros(1, 1, device=dump.device)
        if self.config["likelihood"] == "levels":
            self.log_scale = dump.read("before", "likelihood.log_scales").requires_grad_()
            self.optimisers["likelihood"] = Optimiser(dump, "likelihood", [self.log_scale], lambda it: [it])
        for name in ("encode", "begin", "move", "decoder_loss", "misfit", "critic_loss"):
            setattr(self, name, mode.build(getattr(self, name)))

    def encode(self, weights: Weights) -> tuple[Tensor, Tensor]:
        features = self.table.features(self.x, self.known) if self.table else self.x
        output = self.encoder(weights, features[:, :, 0])[:, :, None]
        if self.is_point:
            return output, torch.full_like(output, self.config["start_noise"]).log()
        mean, raw = output.chunk(2, -1)
        return mean, (raw / 8).tanh() * 8 - 1

    def log_likelihood(self, weights: Weights, log_scale: Tensor, z: Tensor) -> Tensor:
        output = self.decoder(weights, z.flatten(1, 2))
        if self.table:
            return self.table.likelihood(output.unflatten(1, z.shape[1:3]), self.x, self.known)
        return image_likelihood(self.config["likelihood"], flat(output).unflatten(1, z.shape[1:3]), self.x, log_scale)

    def at(self, frozen: Frozen, z: Tensor) -> Chains:
        def log_density(z: Tensor) -> Tensor:
            cost = self.config["cost_weight"] * self.log_likelihood(frozen.decoder, frozen.log_scale, z)
            critic = self.config["critic_weight"] * self.critic(frozen.critic, z.flatten(1, 2)).view_as(cost)
            return cost + critic + self.prior(z) - self.config["tether"] / 2 * (z - frozen.mean).square().sum(-1)

        return Chains(z, *with_gradient(log_density, z))

    def begin(self, frozen: Frozen, offset: Tensor) -> Chains:
        return self.at(frozen, frozen.mean + frozen.log_sd.exp() * offset)

    def move(self, frozen: Frozen, old: Chains, size: Tensor, kick: Tensor, uniform: Tensor) -> tuple[Chains, Tensor]:
        new = self.at(frozen, old.z + size * old.gradient + (2 * size).sqrt() * kick)
        back = kick + (old.gradient + new.gradient) * (size / 2).sqrt()
        return accept(old, new, (kick.square() - back.square()).sum(-1) / 2, uniform)

    def sample(self, mean: Tensor, log_sd: Tensor) -> Tensor:
        config, noise, steps = self.config, self.dump.noise, self.config["sampler_steps"]
        frozen = Frozen(self.decoder.frozen(), self.log_scale.detach(), self.critic.frozen(), mean, log_sd)
        shape = (*mean.shape[:2], config["particles"], config["latent"])
        offset, logs = noise("start", shape), self.shared + self.own[self.rows]
        if config["sampler"] == "langevin":
            z, size = mean + log_sd.exp() * offset, config["step_size"]
            for step in range(steps):
                slope = self.begin(frozen, (z - mean) / log_sd.exp()).gradient
                z = z + size * slope + (2 * size) ** 0.5 * noise(f"kick{step}", shape)
            return z
        offset = self.offsets[self.rows].where(self.visited[self.rows][..., None, None] > 0, offset)
        fresh, size = noise("fresh", shape), (2 * log_sd + logs[..., None, None]).exp()
        correction = (fresh.square() - offset.square()).sum(-1) / 2
        offered = self.begin(frozen, offset), self.begin(frozen, fresh)
        chains, _ = accept(*offered, correction, noise("offer", shape[:3], torch.rand))
        for step in range(steps):
            kick, uniform = noise(f"kick{step}", shape), noise(f"accept{step}", shape[:3], torch.rand)
            chains, chance = self.move(frozen, chains, size, kick, uniform)
            logs = logs + (chance.mean(-1) - 0.574) / steps
        self.offsets[self.rows], self.visited[self.rows] = (chains.z - mean) / log_sd.exp(), 1
        shift = (logs - self.shared - self.own[self.rows]).mean(1, keepdim=True)
        self.own[self.rows] = logs - self.shared - shift
        self.shared += 0.3 * shift
        return chains.z

    def decoder_loss(self, z: Tensor, mean: Tensor, log_sd: Tensor, particles: Tensor | None) -> tuple[Tensor, Tensor]:
        """The bound's draws and the particles take one pass. Returns the draws' normalised weights too."""
        points, draws = z if particles is None else torch.cat([z, particles], 2), z.shape[2]
        fits = self.log_likelihood(self.decoder.weights, self.log_scale, points)
        log_weights = fits[..., :draws]
        if not self.is_point:
            log_weights = log_weights + self.prior(z) + ((z - mean) / log_sd.exp()).square().sum(-1) / 2
        shares = log_weights.detach().softmax(-1)
        gain = (shares * log_weights).sum(-1) + (0 if particles is None else fits[..., draws:].mean(-1))
        return -gain.mean(1).sum(), shares

    def misfit(self, mean: Tensor, log_sd: Tensor, particles: Tensor) -> Tensor:
        gap = particles - mean
        terms = gap.square() if self.is_point else (gap / log_sd.exp()).square() / 2 + log_sd
        return terms.mean((1, 2)).sum()

    def critic_loss(self, positives: Tensor, negatives: Tensor, share: Tensor) -> Tensor:
        high, low = self.critic(self.critic.weights, torch.cat([positives, negatives], 1))[..., 0].chunk(2, 1)
        slope = self.critic.slope(self.critic.weights, negatives.lerp(positives, share))
        excess = (slope.square().sum(-1) + 1e-12).sqrt() - self.config["lipschitz"]
        excess = excess.relu() if self.config["penalty"] == "one-sided" else excess
        return (self.config["penalty_weight"] * excess.square() - high + low).mean(1).sum()

    def step(self) -> None:
        mean, log_sd = self.encode(self.encoder.weights)
        particles = self.sample(mean.detach(), log_sd.detach()) if self.is_evia else None
        shape = (*mean.shape[:2], self.config["bound_draws"], self.config["latent"])
        z = mean if self.is_point else mean + log_sd.exp() * self.dump.noise("bound", shape)
        leaf = z.detach().requires_grad_()
        loss, shares = self.decoder_loss(leaf, mean.detach(), log_sd.detach(), particles)
        loss.backward()
        # The doubly reparameterised gradient weighs each draw's path a second time.
        loss = (z * (leaf.grad * shares[..., None])).sum()
        (loss if particles is None else loss + self.misfit(mean, log_sd, particles)).backward()
        for name in self.optimisers.keys() - {"critic", "adversary"}:
            self.optimisers[name].step()
        if particles is not None:
            self.criticise(particles)
        self.average.step()

    def criticise(self, particles: Tensor) -> None:
        answers = self.encode(self.encoder.weights)[0] if self.config["negatives"] == "encoder" else particles
        negatives = answers.detach().flatten(1, 2)
        for step in range(self.config["critic_steps"]):
            positives = self.dump.noise(f"prior{step}", negatives.shape, self.prior.draw)
            share = self.dump.noise(f"between{step}", (*negatives.shape[:2], 1), torch.rand)
            self.critic_loss(positives, negatives, share).backward()
            self.optimisers["critic"].step()
        if "adversary" in self.optimisers:
            (-self.critic(self.critic.frozen(), answers[:, :, 0]).mean()).backward()
            self.optimisers["adversary"].step()

    def error(self) -> float:
        return max(optimiser.error() for optimiser in self.optimisers.values())
