"""Fits the one temperature that makes probabilities match how often they are right."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from spacy_el.linking.linker import Linker
from spacy_el.model.batch import Batch, EncoderOutput, Spans
from spacy_el.model.network import Network
from spacy_el.text.tags import IGNORE

# Fewer held-out mentions than this say too little.
_MIN_MENTIONS = 100


@torch.no_grad()
def ranking_logits(network: Network, batch: Batch, output: EncoderOutput) -> Tensor:
    assert batch.lists is not None
    spans = Spans(output, batch.first_pieces, batch.last_pieces)
    return network.candidate_logits(spans, network.span_vectors(*spans), batch.lists).float()


@torch.no_grad()
def fit_temperature(linker: Linker, batches: Iterable[tuple[Batch, Tensor | None]]) -> None:
    """Each batch may come with its encoded pieces. The network must be in evaluation mode."""
    network = linker.network
    temperatures = torch.logspace(-0.5, 0.8, 53).tolist()
    losses = torch.zeros(len(temperatures))
    n_mentions = 0
    for batch, encoded in batches:
        batch = batch.to(network.device)
        if batch.lists is not None and (gold := batch.lists.gold) is not None:
            logits = ranking_logits(network, batch, network(batch.pieces, encoded))
            each = [
                F.cross_entropy(logits / t, gold, ignore_index=IGNORE, reduction="sum") for t in temperatures
            ]
            losses += torch.stack(each).cpu()
            n_mentions += int((gold != IGNORE).sum())
    if n_mentions >= _MIN_MENTIONS:
        linker.temperature = round(temperatures[int(losses.argmin())], 3)
