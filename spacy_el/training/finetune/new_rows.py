"""First rows for new entities, in a model that knows an entity by its learned row alone."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from spacy_el.model.network import Network
from spacy_el.text.layout import lay_out
from spacy_el.text.windows import Window, WindowedText

_N_DESCRIPTION_WORDS, _N_RIVALS, _BATCH_TEXTS = 24, 1000, 256


@torch.no_grad()
def rows_from_names(network: Network, names: Sequence[str], descriptions: Sequence[str]) -> Tensor:
    """(n_names, entity_width): each name's span vector, at a length that ties with its best common rival.

    A row of zeros would beat every negative score, and a frozen table would never mend it.
    """
    rivals = network.table.weight[:_N_RIVALS].to(network.device, torch.float32)
    rows = []
    for start in range(0, len(names), _BATCH_TEXTS):
        batch = slice(start, start + _BATCH_TEXTS)
        directions = F.normalize(_span_vectors(network, names[batch], descriptions[batch]), dim=1)
        rows.append(directions * (directions @ rivals.T).amax(dim=1, keepdim=True).clamp(min=1e-3))
    return torch.cat(rows)


def _span_vectors(network: Network, names: Sequence[str], descriptions: Sequence[str]) -> Tensor:
    texts, name_lengths = [], []
    for name, description in zip(names, descriptions, strict=True):
        words = name.split()
        pieces = network.tokenizer.encode_words([*words, ",", *description.split()[:_N_DESCRIPTION_WORDS]])
        end = min(len(pieces.ids), network.architecture.max_pieces - 2)
        texts.append(WindowedText(pieces.ids[:end], pieces.shapes[:end], [Window(0, end, pieces.ids[:0])]))
        name_lengths.append(np.clip(pieces.word_offsets[len(words)], 1, end))
    firsts = torch.tensor([0, *(len(text.ids) for text in texts[:-1])], device=network.device).cumsum(dim=0)
    batch = lay_out(texts, network.tokenizer).to(network.device)
    return network.span_vectors(network(batch), firsts, firsts + firsts.new_tensor(name_lengths) - 1)
