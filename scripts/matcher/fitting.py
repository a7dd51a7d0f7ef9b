"""Fits a monotone network, by gradient steps that are each cut back to the allowed signs."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from spacy_el.model.matcher import Judge, activation_bounds

# So many small networks learn apart, and are then summed as one. That steadies them on an unseen field.
_N_MEMBERS, _WIDTH = 4, 24
_LEARN_RATE, _WEIGHT_DECAY = 0.01, 0.2


class MonotoneEnsemble(nn.Module):
    """features: (n_items, n_features), a sample by which the inputs are scaled"""

    def __init__(self, signs: Sequence[int], features: Tensor) -> None:
        super().__init__()
        self.signs = torch.tensor(signs, dtype=torch.float32)[:, None]
        self.mean, self.scale = features.mean(dim=0), features.std(dim=0).clamp(min=0.2)
        self.bounds = torch.from_numpy(activation_bounds(_WIDTH))
        shapes = [(len(signs), _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, 1)]
        self.weights = nn.ParameterList(torch.randn(_N_MEMBERS, *shape) / shape[0] ** 0.5 for shape in shapes)
        self.biases = nn.ParameterList(torch.zeros(_N_MEMBERS, 1, n_outputs) for _, n_outputs in shapes)
        self.constrain()
        with torch.no_grad():
            for weight in self.weights:
                weight *= 0.5

    def forward(self, features: Tensor) -> Tensor:
        """(..., n_features) to (n_members, ...)"""
        hidden = ((features - self.mean) / self.scale).flatten(0, -2).expand(_N_MEMBERS, -1, -1)
        for number, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            hidden = torch.baddbmm(bias, hidden.clamp(*self.bounds) if number else hidden, weight)
        return hidden.view(_N_MEMBERS, *features.shape[:-1])

    @torch.no_grad()
    def constrain(self) -> None:
        first, *others = self.weights
        first *= first * self.signs >= 0
        for weight in others:
            weight.clamp_(min=0)

    @torch.no_grad()
    def to_judge(self, names: Sequence[str]) -> Judge:
        first = torch.cat(list(self.weights[0]), dim=1) / self.scale[:, None]
        weights = first, torch.block_diag(*self.weights[1]), self.weights[2].flatten(0, 1) / _N_MEMBERS
        biases = self.biases[0].flatten() - self.mean @ first, self.biases[1].flatten(), self.biases[2].mean()
        layers = [torch.cat([weight, bias.view(1, -1)]) for weight, bias in zip(weights, biases, strict=True)]
        return Judge(list(names), [layer.numpy() for layer in layers])


def fit(
    names: Sequence[str],
    signs: Sequence[int],
    features: Tensor,
    weights: Tensor,
    losses: Callable[[Tensor, Tensor], Tensor],
    *,
    n_steps: int,
    batch_size: int,
) -> Judge:
    """Examples are drawn by their `weights`. `losses` takes their places and one member's logits."""
    torch.manual_seed(0)
    batches = torch.multinomial(weights, n_steps * batch_size, replacement=True).view(n_steps, batch_size)
    sample = features[batches[:20].flatten()].float()
    network = MonotoneEnsemble(signs, sample if sample.ndim == 2 else sample[:, :2].flatten(0, 1))
    groups = [{"params": network.weights}, {"params": network.biases, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, _LEARN_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARN_RATE, n_steps, pct_start=0.1)
    for batch in batches:
        logits = network(features[batch].float())
        losses(batch.repeat(_N_MEMBERS), logits.flatten(0, 1)).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        network.constrain()
    return network.to_judge(names)
