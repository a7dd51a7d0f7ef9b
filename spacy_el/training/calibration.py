"""Fits the one temperature that makes probabilities match how often they are right."""

from collections.abc import Iterable

import torch
from torch import Tensor

from spacy_el.linking.linker import Linker
from spacy_el.model.batch import Batch, EncoderOutput, Spans
from spacy_el.model.network import Network
from spacy_el.text.tags import IGNORE

# Fewer held-out mentions than this say too little.
MIN_MENTIONS = 100
# The gold slot of a mention that no answer gets right.
MISSED = -3


@torch.no_grad()
def ranking_logits(network: Network, batch: Batch, output: EncoderOutput) -> Tensor:
    assert batch.lists is not None
    spans = Spans(output, batch.first_pieces, batch.last_pieces)
    return network.candidate_logits(spans, network.span_vectors(*spans), batch.lists).float()


@torch.no_grad()
def fit_temperature(linker: Linker, batches: Iterable[tuple[Batch, Tensor | None]]) -> None:
    """By the Brier score of each mention's answer, whose probability is the score that a user sees.

    Each batch may come with its encoded pieces. The network must be in evaluation mode.
    """
    network = linker.network
    temperatures = torch.logspace(-0.5, 0.8, 53).tolist()
    losses = torch.zeros(len(temperatures))
    n_mentions = 0
    for batch, encoded in batches:
        batch = batch.to(network.device)
        if batch.lists is not None and (gold := batch.lists.gold) is not None:
            logits = ranking_logits(network, batch, network(batch.pieces, encoded))
            logits, gold = logits[gold != IGNORE], gold[gold != IGNORE]
            scores = torch.stack([(logits / t).softmax(dim=1).amax(dim=1) for t in temperatures])
            losses += (scores - (logits.argmax(dim=1) == gold).float()).square().sum(dim=1).cpu()
            n_mentions += len(gold)
    if n_mentions >= MIN_MENTIONS:
        linker.temperature = round(temperatures[int(losses.argmin())], 3)
