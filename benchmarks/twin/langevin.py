"""One gradient of the cost in the latents, through a frozen decoder."""

from functools import partial

import torch
from torch import Tensor

from .density import image_likelihood
from .dump import Dump, Mode, with_gradient
from .network import Network, flat


class Langevin:
    def __init__(self, dump: Dump, mode: Mode) -> None:
        self.dump, self.z, values = dump, dump.read("batch", "z"), dump.read("batch", "values")
        decoder = Network(dump, "decoder", mode, (dump.plan["activation"], "identity"), is_transposed=True)
        weights, likelihood, no_scale = decoder.frozen(), dump.plan["likelihood"], torch.zeros(())

        def log_likelihood(z: Tensor) -> Tensor:
            output = decoder(weights, z)
            return image_likelihood(likelihood, flat(output) if output.dim() == 4 else output, values, no_scale)

        self.evaluate = mode.build(partial(with_gradient, log_likelihood))

    def step(self) -> None:
        _, self.gradient = self.evaluate(self.z)

    def error(self) -> float:
        expected = self.dump.read("after", "gradient")
        return float((self.gradient - expected).norm() / expected.norm())
