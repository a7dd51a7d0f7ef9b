"""Labelled names as the matcher learns from them, when it is made and when it is corrected."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from spacy_el.gazetteer.gazetteer import BATCH_MENTIONS, Gazetteer
from spacy_el.gazetteer.matching import MATCH_FEATURES, NameSenses
from spacy_el.model.ranker import EXCLUDED

N_SLOTS = 20


@dataclass(frozen=True)
class MatchExamples:
    """Each slot holds one of the names that were found for a mention.

    features: (n_mentions, N_SLOTS, n_features)
    trust: (n_mentions, N_SLOTS) multiplies a name's odds, as it does in linking
    entities: (n_mentions, N_SLOTS) the first slot of the same entity, or N_SLOTS for an empty one
    is_right: (n_mentions, N_SLOTS) by that first slot. If none is, the answer is NIL
    numbers: (n_mentions,) places among the texts, of which those without any match are left out
    """

    features: Tensor
    trust: Tensor
    entities: Tensor
    is_right: Tensor
    numbers: Tensor

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, places: Tensor) -> Self:
        return type(self)(*(getattr(self, field.name)[places] for field in fields(self)))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def losses(self, logits: Tensor) -> Tensor:
        """(n_mentions,) cross-entropies, from (n_mentions, N_SLOTS) logits."""
        best = logits.new_full((len(logits), N_SLOTS + 1), EXCLUDED).scatter_reduce(
            1, self.entities, logits + self.trust.log(), "amax"
        )
        with_nil = F.pad(best[:, :-1], (0, 1))
        is_right = torch.cat([self.is_right, ~self.is_right.any(dim=1, keepdim=True)], dim=1)
        return with_nil.logsumexp(dim=1) - with_nil.masked_fill(~is_right, EXCLUDED).logsumexp(dim=1)


def match_examples(
    gazetteer: Gazetteer,
    texts: Sequence[str],
    answers: Sequence[Set[int]],
    rank: Callable[[np.ndarray], np.ndarray],
) -> MatchExamples:
    """answers: the right rows of each text. Of many names, those are kept whose features `rank` highest."""
    features = np.zeros((len(texts), N_SLOTS, len(MATCH_FEATURES)), np.float32)
    shape = features.shape[:2]
    entities = np.full(shape, N_SLOTS)
    arrays = features, np.ones(shape, np.float32), entities, np.zeros(shape, bool)
    for start in range(0, len(texts), BATCH_MENTIONS):
        if (senses := gazetteer.senses(texts[start : start + BATCH_MENTIONS])) is not None:
            batch = slice(start, start + BATCH_MENTIONS)
            _fill(senses, answers[batch], rank(senses.features), *(array[batch] for array in arrays))
    numbers = np.flatnonzero(entities[:, 0] < N_SLOTS)
    kept = *(array[numbers] for array in arrays), numbers
    return MatchExamples(*map(torch.from_numpy, kept))


def _fill(
    senses: NameSenses,
    answers: Sequence[Set[int]],
    ranks: np.ndarray,
    features: np.ndarray,
    trust: np.ndarray,
    entities: np.ndarray,
    is_right: np.ndarray,
) -> None:
    mentions, rows = senses.mention.tolist(), senses.row.tolist()
    is_answer = np.array([row in answers[mention] for mention, row in zip(mentions, rows, strict=True)])
    # Namesakes share one slot, which is right if any of them is.
    order = np.lexsort((-ranks, ~is_answer))
    order = order[np.sort(np.unique(senses.group[order], return_index=True)[1])]
    slots: list[dict[int, int]] = [{} for _ in answers]
    n_filled = [0] * len(answers)
    for place in order.tolist():
        mention = mentions[place]
        slot = n_filled[mention]
        if slot < (N_SLOTS // 2 if is_answer[place] else N_SLOTS):
            n_filled[mention] += 1
            features[mention, slot], trust[mention, slot] = senses.features[place], senses.trust[place]
            entities[mention, slot] = first = slots[mention].setdefault(rows[place], slot)
            is_right[mention, first] = is_answer[place]
