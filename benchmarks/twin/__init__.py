"""evia's workloads written again in PyTorch, from the weights and the noise that `evia bench --dump` leaves."""
