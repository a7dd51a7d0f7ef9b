"""The forward pass of a training step, in pretraining and fine-tuning alike."""

from collections.abc import Callable

import torch
from torch import Tensor

from spacy_el.model.batch import Batch
from spacy_el.model.network import Network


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
