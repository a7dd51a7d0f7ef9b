"""What one article adds to the entities' statistics. Counting adds it, and training takes it out again."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from spacy_el.catalog.profiles import TopicSpace
from spacy_el.catalog.views import EVERYTHING, View
from spacy_el.kb.names import fold
from spacy_el.storage.ragged import Ragged

_ARTICLE_WEIGHT = 0.5
# An article says more about its own subject than about anything that it links.
_SUBJECT_WEIGHT = 3.0


@dataclass(frozen=True)
class Evidence:
    """rows: (n_entities,) sorted; contexts: (n_entities, context_width)"""

    article: int
    rows: np.ndarray
    contexts: np.ndarray


def gather_evidence(
    space: TopicSpace,
    article: int,
    chunks: Ragged,
    mention_pieces: np.ndarray,
    mention_rows: np.ndarray,
    linked_rows: np.ndarray,
    subject: int = -1,
) -> Evidence:
    """`linked_rows` are all that the article links, within its prose or not. Negative rows are skipped."""
    rows = np.unique(np.concatenate([mention_rows, linked_rows, [subject]]).astype(np.int64))
    rows = rows[rows >= 0]
    vectors = space.vectors(chunks)
    known = mention_rows >= 0
    chunk_of_mention = chunks.offsets.searchsorted(mention_pieces[known], side="right") - 1
    pairs = np.unique(rows.searchsorted(mention_rows[known]) * len(chunks) + chunk_of_mention)
    entities, chunk_numbers = np.divmod(pairs, max(len(chunks), 1))
    sums = np.zeros((len(rows), vectors.shape[1]), np.float32)
    firsts = np.flatnonzero(np.diff(entities, prepend=-1))
    if len(firsts):
        n_chunks = np.diff(firsts, append=len(entities))[:, None]
        # Repeats count for less and less, so that no single article decides an entity's vector.
        sums[entities[firsts]] = np.add.reduceat(vectors[chunk_numbers], firsts) / np.sqrt(n_chunks)
    whole = chunks.lengths.astype(np.float32) @ vectors
    whole /= max(float(np.linalg.norm(whole)), 1e-6)
    sums += np.where(rows == subject, _SUBJECT_WEIGHT, _ARTICLE_WEIGHT).astype(np.float32)[:, None] * whole
    return Evidence(article, rows, sums)


class LeftOut:
    """Statistics to subtract, so that an article does not give its own answers away."""

    def __init__(
        self,
        counted: Iterable[tuple[str, int, int]],
        evidence: Sequence[Evidence] = (),
        view: View = EVERYTHING,
    ) -> None:
        """`counted` holds (alias as written, row, number of uses). `view` hides more."""
        self.view = view
        self.articles = np.array([item.article for item in evidence], np.int64)
        self.evidence = (_summed(evidence),) if len(evidence) > 1 else tuple(evidence)
        self.link_counts: Counter[int] = Counter()
        self.alias_counts: dict[str, list[tuple[int, int, bool]]] = defaultdict(list)
        for text, row, n_uses in counted:
            self.link_counts[row] += n_uses
            self.alias_counts[fold(text)].append((row, n_uses, text.islower()))


def _summed(evidence: Sequence[Evidence]) -> Evidence:
    rows = np.unique(np.concatenate([item.rows for item in evidence]))
    sums = np.zeros((len(rows), evidence[0].contexts.shape[1]), np.float32)
    for item in evidence:
        sums[rows.searchsorted(item.rows)] += item.contexts
    return Evidence(evidence[0].article, rows, sums)


def without_evidence(sums: np.ndarray, rows: np.ndarray, evidence: Sequence[Evidence]) -> np.ndarray:
    """Subtract from the context sums of `rows`, in place."""
    for item in evidence:
        if len(item.rows):
            places = np.minimum(item.rows.searchsorted(rows), len(item.rows) - 1)
            found = np.flatnonzero(item.rows[places] == rows)
            rest = sums[found] - item.contexts[places[found]]
            # Less than any other article would have added is rounding error, which points at the answer.
            sums[found] = rest * (np.linalg.norm(rest, axis=1, keepdims=True) > _ARTICLE_WEIGHT / 2)
    return sums
