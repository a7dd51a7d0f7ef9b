"""The candidates that a batch shares: gold, page, phrase-table and random entities."""

from collections.abc import Iterable, Sequence

import numpy as np

from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.names import fold
from spacy_el.training.settings import Learning

NO_ALIAS = -1
_NO_ROWS = np.zeros(0, dtype=np.int64)


def alias_numbers(kb: KnowledgeBase, names: Iterable[str]) -> np.ndarray:
    """Where each name stands in the alias table, or NO_ALIAS."""
    return kb.alias_lexicon.numbers(map(fold, names))


class NegativeSampler:
    """Draws only rows below `n_entities`, by default the whole knowledge base, that are `allowed`."""

    def __init__(
        self,
        kb: KnowledgeBase,
        learning: Learning,
        n_entities: int | None = None,
        allowed: np.ndarray | None = None,
    ) -> None:
        self.kb = kb
        self.learning = learning
        self.n_entities = len(kb) if n_entities is None else n_entities
        self.allowed = None if allowed is None else allowed[: self.n_entities]

    def sample(
        self,
        gold: Sequence[np.ndarray],
        pages: Sequence[np.ndarray],
        aliases: Sequence[np.ndarray],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """The distinct rows of the whole batch, in order. Each argument has one entry for each context.

        gold: the rows of its mentions; negative ones are left out
        pages: the distinct rows linked anywhere in its article
        aliases: the `alias_numbers` of its linked mentions
        """
        named, n_random = [_NO_ROWS], 0
        for gold_rows, page_rows, numbers in zip(gold, pages, aliases, strict=True):
            parts = [
                self._known(gold_rows),
                self._from_page(page_rows, rng),
                *self._from_phrases(numbers),
            ]
            named.append(_distinct(self._known(np.concatenate(parts))))
            n_random += max(self.learning.n_candidates - len(named[-1]), 0)
        rows = _distinct(np.concatenate(named))
        if not self.learning.random_candidates:
            return rows
        return np.sort(np.concatenate([rows, self._others(rows, n_random, rng)]))

    def _known(self, rows: np.ndarray) -> np.ndarray:
        rows = np.asarray(rows, dtype=np.int64)
        rows = rows[(rows >= 0) & (rows < self.n_entities)]
        return rows if self.allowed is None else rows[self.allowed[rows]]

    def _from_page(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        rows, quota = self._known(rows), self.learning.page_candidates
        return rows if len(rows) <= quota else rng.permutation(rows)[:quota]

    def _from_phrases(self, numbers: np.ndarray) -> list[np.ndarray]:
        """The most used senses of each name, with the quota split evenly over the names."""
        if not len(numbers) or not self.learning.phrase_candidates:
            return []
        share, spare = divmod(self.learning.phrase_candidates, len(numbers))
        offsets, rows = self.kb.parts["alias_offsets"], self.kb.parts["alias_rows"]
        # NO_ALIAS gives a range from the last offset to the first, which is empty.
        ranges = zip(offsets[numbers].tolist(), offsets[numbers + 1].tolist(), strict=True)
        return [rows[start : min(end, start + share + (i < spare))] for i, (start, end) in enumerate(ranges)]

    def _others(self, taken: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `count` distinct rows, uniformly among those not in the sorted `taken`."""
        pool = None if self.allowed is None else np.flatnonzero(self.allowed)
        if pool is not None:
            taken = pool.searchsorted(taken)
        n_free = (self.n_entities if pool is None else len(pool)) - len(taken)
        ranks = np.sort(rng.choice(n_free, min(count, n_free), replace=False, shuffle=False))
        places = ranks + np.searchsorted(taken - np.arange(len(taken)), ranks, side="right")
        return places if pool is None else pool[places]


def _distinct(rows: np.ndarray) -> np.ndarray:
    # np.unique hashes before it sorts, which takes several times as long at these sizes.
    rows = np.sort(rows)
    return np.concatenate([rows[:1], rows[1:][rows[1:] != rows[:-1]]])
