"""Spots a user's names in some passages, and has the spotter score them."""

from collections.abc import Sequence

import numpy as np
import torch

from spacy_el.catalog.selection import stack_entities
from spacy_el.gazetteer.gazetteer import Spot
from spacy_el.linking.cues import spot_cues
from spacy_el.linking.linker import Linker
from spacy_el.model.batch import CustomCandidates, EncoderOutput
from spacy_el.model.scoring import Spans, score_spots
from spacy_el.storage.ragged import Ragged
from spacy_el.text.mentions import Mention
from spacy_el.text.passages import Passage

_MAX_MATCHES = 2
_NEAR_PIECES = 12


def scored_spots(
    linker: Linker, passages: Sequence[Passage], tagged: Sequence[Sequence[Mention]], output: EncoderOutput
) -> list[list[tuple[Spot, float]]]:
    """For each passage, its spots with their logits. A spot is judged by its first entity."""
    catalog, gazetteer, space, network = linker.catalog, linker.gazetteer, linker.topic_space, linker.network
    found = [gazetteer.spot(passage) if gazetteer and passage.document.detect else [] for passage in passages]
    if not (spots := [spot for some in found for spot in some]):
        return [[] for _ in passages]
    cues, places = [], []
    for number, (passage, some, names) in enumerate(zip(passages, found, tagged, strict=True)):
        cues += spot_cues(catalog, gazetteer, passage, some, names)
        offsets = passage.word_offsets.tolist()
        places += [(number, offsets[spot.first], offsets[spot.last + 1] - 1) for spot in some]
    pieces = Ragged.from_lengths(
        np.concatenate([p.pieces.ids for p in passages]), [len(p.pieces.ids) for p in passages]
    )
    texts, firsts, lasts = np.array(places).T
    firsts, lasts = firsts + pieces.offsets[texts], lasts + pieces.offsets[texts]

    rows, positions = np.unique([int(spot.matches.rows[0]) for spot in spots], return_inverse=True)
    entities = catalog.describe(rows, space=space)
    features = np.zeros((len(spots), 4), np.float32)
    features[:, 0] = np.log1p(catalog.link_counts(rows))[positions] / 3
    if space is not None and entities.contexts is not None:
        contexts = entities.contexts[positions]
        near = space.vectors(_around(pieces, texts, firsts, lasts))
        features[:, 1] = contexts.any(axis=1)
        features[:, 2:] = 3 * np.einsum("sw,ksw->sk", contexts, [space.vectors(pieces)[texts], near])
    matches = [spot.matches.features[:_MAX_MATCHES] for spot in spots]
    owners = np.repeat(np.arange(len(spots)), list(map(len, matches)))
    arrays = positions, features, np.concatenate(matches), owners, np.array(cues, np.float32)
    custom = CustomCandidates(*map(torch.from_numpy, arrays)).to(network.device)
    spans = Spans(output, *torch.from_numpy(np.stack([firsts, lasts])).to(network.device))
    scores = iter(score_spots(network, spans, stack_entities([entities]).to(network.device), custom).tolist())
    return [[(spot, next(scores)) for spot in some] for some in found]


def _around(pieces: Ragged, texts: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> Ragged:
    steps = np.arange(1, _NEAR_PIECES + 1)
    around = np.concatenate([firsts[:, None] - steps, lasts[:, None] + steps], axis=1)
    inside = (around >= pieces.offsets[texts, None]) & (around < pieces.offsets[texts + 1, None])
    return Ragged.from_lengths(pieces.values[around[inside]], inside.sum(axis=1))
