"""Seeded random numbers."""

import numpy as np
import torch


def stream(seed: int, purpose: str, *position: int, device: torch.device | str = "cpu") -> torch.Generator:
    """Random numbers that depend on these arguments alone, so resuming needs no saved generator."""
    entropy = np.random.SeedSequence([seed, *purpose.encode(), *position])
    return torch.Generator(device).manual_seed(int(entropy.generate_state(1, np.uint64)[0]))
