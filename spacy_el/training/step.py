"""The two halves of a training step, in pretraining and fine-tuning alike. The backward pass lies between."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from spacy_el.errors import UserError
from spacy_el.model.batch import Batch
from spacy_el.model.network import Network
from spacy_el.training.optimizer import Optimizer


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on a GPU that has it, from Ampere on. Emulated, it is slower than single precision."""
    is_native = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.autocast(device.type, torch.bfloat16, enabled=is_native)


def training_losses(
    network: Network, batch: Batch, encode: Callable[[], Tensor] | None = None
) -> dict[str, Tensor]:
    """With dropout, and in bfloat16 on a GPU that has it. `encode` stands in for the network's encoder."""
    try:
        network.train()
        with mixed_precision(network.device):
            return network.losses(batch, encode() if encode else None)
    finally:
        network.eval()


def update_weights(optimizer: Optimizer, learn_rate: float, grad_clip: float) -> float:
    """Returns the gradient's norm before clipping."""
    norm = optimizer.step(learn_rate, grad_clip)
    if not math.isfinite(norm):
        raise UserError(
            f"The gradient is not finite at step {optimizer.n_steps + 1}, which changed no weights. "
            "Train again with a lower training.optimizer.learn_rate or a longer warm-up."
        )
    return norm
