"""What one article adds to the entities' statistics. Counting adds it, and training takes it out again."""

from dataclasses import dataclass

import numpy as np

from spacy_el.catalog.profiles import TopicSpace
from spacy_el.storage.ragged import Ragged

ARTICLE_WEIGHT = 0.5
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
    sums += np.where(rows == subject, _SUBJECT_WEIGHT, ARTICLE_WEIGHT).astype(np.float32)[:, None] * whole
    return Evidence(article, rows, sums)
