"""Inverts a PyTorch network: which inputs could have given this noisy output?"""

import arviz
import torch

import evia

torch.manual_seed(0)
network = torch.nn.Sequential(torch.nn.Linear(3, 32), torch.nn.Tanh(), torch.nn.Linear(32, 8)).requires_grad_(False)
truth = torch.tensor([0.8, -1.2, 0.3])
seen = network(truth) + 0.02 * torch.randn(8)

solution = evia.solve(seen, lambda z: torch.func.vjp(network, torch.from_numpy(z)), noise=0.02, latents=3)
print(arviz.summary(evia.to_arviz(solution), kind="stats").assign(truth=truth))
