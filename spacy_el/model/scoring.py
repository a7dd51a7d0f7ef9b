"""The logits of each mention's candidates and of NIL, in training and in linking alike."""

from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from spacy_el.model.batch import CandidateLists, EncoderOutput
from spacy_el.model.network import Network


class Spans(NamedTuple):
    """firsts, lasts: (n_spans,) pieces of the `output`"""

    output: EncoderOutput
    firsts: Tensor
    lasts: Tensor


def score_candidates(
    network: Network, mentions: Spans, vectors: Tensor, lists: CandidateLists, *, shifts_nil: bool = True
) -> list[Tensor]:
    """For each round of the scorer, (n_mentions, n_slots + 1) logits. The last column is NIL's.

    vectors: (n_mentions, entity_width)
    """
    architecture = network.architecture
    rounds = network.ranking_rounds(vectors, network.kind_logits(*mentions, vectors), lists)
    if architecture.nil_shift and shifts_nil:
        is_long = lists.features[lists.name_ids, 0, architecture.features.index("name_length")] > 0
        shifts = F.pad(architecture.nil_shift * is_long[:, None], (lists.positions.shape[1], 0))
        rounds = [logits + shifts for logits in rounds]
    return rounds
