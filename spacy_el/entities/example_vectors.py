"""Gives a new entity its row in a model that, like the paper's, knows an entity by nothing else."""

import numpy as np
import torch

from spacy_el.kb.names import fold
from spacy_el.kb.records import Entity
from spacy_el.linking.linker import Linker
from spacy_el.text.layout import lay_out
from spacy_el.text.windows import WindowedText, cut_windows

# More of a text than this adds nothing to a mean.
_MAX_TEXT_LENGTH = 4000


@torch.no_grad()
def vector_from_examples(linker: Linker, entity: Entity) -> np.ndarray:
    """Where the name's span vectors point in the description and examples, at a trained row's length."""
    network, tokenizer = linker.network, linker.network.tokenizer
    names = [name for name in (entity.name, *entity.aliases) if fold(name)] or [entity.key]
    texts = [text[:_MAX_TEXT_LENGTH] for text in (entity.description, *entity.examples) if text.strip()]
    windowed, places, offset = [], [], 0
    for text in texts or [""]:
        name = next((name for name in sorted(names, key=len, reverse=True) if name in text), None)
        before, name, after = text.partition(name) if name else ("", names[0], f", {text}")
        first, stop = len(before.split()), len(before.split()) + len(name.split())
        pieces = tokenizer.encode_words([*before.split(), *name.split(), *after.split(), "."])
        windows = cut_windows(pieces.shapes, pieces.ids[:0], network.architecture, at_start=True)
        windowed.append(WindowedText(pieces.ids, pieces.shapes, windows))
        start, end = pieces.word_offsets[[first, stop]].tolist()
        places.append((offset + start, offset + max(end - 1, start)))
        offset += len(pieces.ids)
    batch = lay_out(windowed, tokenizer).to(network.device)
    firsts, lasts = torch.tensor(places, device=network.device).T
    spans = network.span_vectors(network(batch), firsts, lasts)
    common = linker.catalog.entity_batch(np.arange(min(len(linker.catalog.kb), 1000)))
    vectors = network.entity_vectors(common.to(network.device))
    direction = torch.nn.functional.normalize(spans.mean(dim=0), dim=0)
    # As good a fit to its own examples as the best known entity, and a little better.
    length = (vectors @ direction).max().clamp(min=1e-3) * 1.1
    return (direction * length).cpu().numpy()
