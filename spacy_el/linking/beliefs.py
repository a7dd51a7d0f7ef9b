"""Turns the scorer's logits into probabilities: the one softmax."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from spacy_el.linking.candidate_batch import PassageLists
from spacy_el.linking.linker import Linker
from spacy_el.model.ranker import EXCLUDED


@dataclass(frozen=True, slots=True)
class Beliefs:
    """What one mention may mean. An entity is its row, or its key where the catalog lacks it.

    candidates: their probabilities, best first
    commonest: the one that counts alone would choose
    uses: by row, how often the name has meant each. Only a linker with a user's names needs them
    """

    candidates: Mapping[int | str, float] = field(default_factory=dict)
    nil: float = 1.0
    commonest: int | str | None = None
    uses: Mapping[int, float] = field(default_factory=dict)

    def beside(self, listed: Mapping[int, float]) -> "Beliefs":
        """With these probabilities of a user's entities, and the others scaled to fill the rest."""
        rest = max(1 - sum(listed.values()), 0.0)
        joined = {entity: rest * probability for entity, probability in self.candidates.items()}
        for row, probability in listed.items():
            joined[row] = joined.get(row, 0.0) + probability
        commonest = self.commonest if self.uses else next(iter(listed))
        return Beliefs(_best_first(joined), rest * self.nil, commonest)


def scorer_beliefs(
    linker: Linker, lists: PassageLists, logits: Tensor, top_k: int | None
) -> Iterator[Beliefs]:
    """logits: (n_mentions, n_slots + 1), the last being NIL's"""
    edits, logits = linker.catalog.edits, logits.float().cpu()
    logits = torch.where(logits > EXCLUDED / 8, logits / linker.temperature, EXCLUDED)
    probabilities = logits.softmax(dim=1)
    # Sorted by logit, since the probabilities of all candidates may round to zero beside NIL's.
    slots = logits[:, :-1].argsort(dim=1, descending=True, stable=True)
    if top_k and not edits.merged and linker.gazetteer is None:
        slots = slots[:, :top_k]
    columns = slots.tolist(), probabilities.gather(1, slots).tolist(), probabilities[:, -1].tolist()
    entities = [lists.identities[place] for place in lists.candidates.values.tolist()]
    offsets, commonest = lists.candidates.offsets.tolist(), lists.commonest.tolist()
    counts = lists.counts.tolist() if linker.gazetteer else []
    for name, order, scores, nil in zip(lists.name_of_mention.tolist(), *columns, strict=True):
        places = slice(offsets[name], offsets[name + 1])
        named = entities[places]
        candidates = {named[slot]: score for slot, score in zip(order[: len(named)], scores, strict=False)}
        if edits.merged:
            candidates = _with_twins_summed(candidates, linker)
        uses = {row: n for row, n in zip(named, counts[places], strict=False) if n and isinstance(row, int)}
        yield Beliefs(candidates, nil, named[commonest[name]] if named else None, uses)


def _with_twins_summed(candidates: Mapping[int | str, float], linker: Linker) -> dict[int | str, float]:
    summed: dict[int | str, float] = {}
    for entity, probability in candidates.items():
        survivor = linker.catalog.edits.survivor(entity) if isinstance(entity, int) else entity
        summed[survivor] = summed.get(survivor, 0.0) + probability
    return _best_first(summed)


def _best_first(candidates: Mapping[int | str, float]) -> dict[int | str, float]:
    return dict(sorted(candidates.items(), key=lambda item: -item[1]))
