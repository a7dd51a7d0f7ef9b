"""Scores the candidates of the mentions of some passages."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from spacy_el.kb.records import NIL, NO_ENTITY
from spacy_el.linking.linker import Linker
from spacy_el.linking.lists import PassageLists, stack_lists
from spacy_el.linking.results import Verdict
from spacy_el.model.batch import CandidateLists
from spacy_el.model.ranker import EXCLUDED

# Passages are ranked a few at a time, since their mentions attend to one another.
_RANKED_MENTIONS = 256
# The scorer learns from Wikipedia, where a description is one clue of many. In a list it is the main one.
_DESCRIPTION_GAINS = {"gloss_shared": 6.0, "gloss_in_text": 1.5, "gloss_in_names": 4.0}


def rank(
    linker: Linker, passages: Sequence[PassageLists], spans: Tensor, labels: Sequence[str], top_k: int | None
) -> Iterator[Verdict]:
    """One verdict for each of `spans`, (n_mentions, entity_width). A `top_k` of None keeps all candidates."""
    waiting: list[PassageLists] = []
    start = stop = 0
    for lists in passages:
        waiting.append(lists)
        stop += len(lists.name_of_mention)
        if stop - start >= _RANKED_MENTIONS or stop == len(spans):
            yield from _rank_together(linker, waiting, spans[start:stop], labels[start:stop], top_k)
            waiting, start = [], stop


def _rank_together(
    linker: Linker, passages: Sequence[PassageLists], spans: Tensor, labels: Sequence[str], top_k: int | None
) -> Iterator[Verdict]:
    stacked = stack_lists(passages)
    logits = linker.network.rank(spans, stacked.to(spans.device)).float().cpu()
    if linker.catalog.has_listed_entities:
        _weigh_own_descriptions(linker, passages, stacked, logits[:, :-1])
    probabilities = (logits / linker.temperature).softmax(dim=1)
    # Sorted by logit, since the probabilities of all candidates may round to zero beside NIL's.
    slots = logits[:, :-1].argsort(dim=1, descending=True, stable=True)[:, : top_k or None]
    columns = slots.tolist(), probabilities.gather(1, slots).tolist(), probabilities[:, -1].tolist()
    rows = zip(labels, *columns, strict=True)
    for lists in passages:
        keys, commonest = _Keys(linker, lists), lists.commonest.tolist()
        entities, offsets = lists.candidates.values.tolist(), lists.candidates.offsets.tolist()
        for name in lists.name_of_mention.tolist():
            label, order, scores, nil_score = next(rows)
            places = entities[offsets[name] : offsets[name + 1]]
            ranked = zip([keys[places[slot]] for slot in order[: len(places)]], scores, strict=False)
            yield Verdict(label, tuple(ranked), nil_score, keys[places[commonest[name]]] if places else NIL)


def _weigh_own_descriptions(
    linker: Linker, passages: Sequence[PassageLists], lists: CandidateLists, logits: Tensor
) -> None:
    """Move probability among a list's namesakes, in place. Their total stays, and with it NIL's."""
    catalog, names = linker.catalog, linker.network.architecture.features
    if not set(_DESCRIPTION_GAINS) <= set(names):
        return
    rows = np.concatenate([*(passage.entities.rows for passage in passages), [NO_ENTITY]])
    is_own = catalog.is_stored(rows)
    is_own[is_own] = catalog.is_own(rows[is_own])
    own = torch.from_numpy(is_own)[lists.positions[lists.name_ids]]
    is_described = is_own.copy()
    is_described[is_own] = [bool(catalog.kb.description(row)) for row in rows[is_own].tolist()]
    gains = lists.features @ torch.tensor([_DESCRIPTION_GAINS.get(name, 0.0) for name in names])
    gains *= torch.from_numpy(is_described)[lists.positions]
    before = logits.masked_fill(~own, EXCLUDED)
    after = before + gains[lists.name_ids]
    after += before.logsumexp(dim=1, keepdim=True) - after.logsumexp(dim=1, keepdim=True)
    logits[own] = after[own]


class _Keys(dict[int, str]):
    """The keys of a passage's entities, each restored from the trie when first asked for."""

    def __init__(self, linker: Linker, lists: PassageLists) -> None:
        self.catalog, self.identities = linker.catalog, lists.identities

    def __missing__(self, place: int) -> str:
        identity = self.identities[place]
        key = self[place] = identity if isinstance(identity, str) else self.catalog.key(identity)
        return key
