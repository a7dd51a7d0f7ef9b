"""A corpus as memory-mapped arrays of word pieces.

Pieces, chunks, mentions and counted aliases are each numbered through the whole corpus, and `*_offsets`
arrays say where each owner's share starts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from spacy_el.kb.records import NO_ENTITY
from spacy_el.storage.store import Store
from spacy_el.storage.texts import Texts

# The row of a mention that is known to have no entity. NO_ENTITY is for one whose entity is unknown.
KNOWN_NIL = -2
Columns: TypeAlias = dict[str, np.ndarray]


@dataclass(frozen=True)
class ArticleArrays:
    """An article without its strings. Pieces count from its start.

    row: that of its subject, or NO_ENTITY
    ids, shapes, tags: (n_pieces,)
    chunk_offsets: (n_chunks + 1,) in pieces
    recognised: (n_chunks,) whether a named entity recogniser has marked the chunk's names
    first_pieces, last_pieces: (n_mentions,) inclusive, in order
    rows: (n_mentions,) in the knowledge base, or NO_ENTITY or KNOWN_NIL
    types: (n_mentions,) positions in the corpus's `labels`, or IGNORE
    is_name: (n_mentions,) false for a link that is no mention to detect
    counted_rows, counted_uses: (n_counted,) what it added to the knowledge base's counts, alias by alias
    """

    row: int
    ids: np.ndarray
    shapes: np.ndarray
    tags: np.ndarray
    chunk_offsets: np.ndarray
    recognised: np.ndarray
    first_pieces: np.ndarray
    last_pieces: np.ndarray
    rows: np.ndarray
    types: np.ndarray
    is_name: np.ndarray
    counted_rows: np.ndarray
    counted_uses: np.ndarray


@dataclass(frozen=True)
class CorpusArticle(ArticleArrays):
    """texts: (n_mentions,), counted_texts: (n_counted,)"""

    key: str
    texts: list[str]
    counted_texts: list[str]

    @property
    def counted(self) -> list[tuple[str, int, int]]:
        """(alias text, row, n_uses)"""
        columns = self.counted_texts, self.counted_rows.tolist(), self.counted_uses.tolist()
        return list(zip(*columns, strict=True))


class ArrayCorpus(Store):
    """`meta["kb"]` and `meta["tokenizer"]` identify what its rows and piece ids refer to."""

    kind = "array corpus"
    version = 1

    def __len__(self) -> int:
        return len(self.parts["subject_rows"])

    @property
    def n_chunks(self) -> int:
        return len(self.parts["recognised"])

    @property
    def n_pieces(self) -> int:
        return len(self.parts["ids"])

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.meta["labels"])

    @property
    def piece_counts(self) -> np.ndarray:
        """(n_ids,) in how many chunks each piece occurs."""
        return self.parts["piece_counts"]

    @property
    def held_out(self) -> np.ndarray:
        """The articles kept for validation, in an arbitrary but fixed order."""
        return self.parts["held_out"]

    @property
    def training(self) -> np.ndarray:
        """All other articles, in order."""
        return self.parts["training"]

    @cached_property
    def is_linked_text(self) -> np.ndarray:
        """(n_articles,) true for a text from JSONL. Its key holds a "#", which no title does."""
        marks = np.flatnonzero(self.parts["key_bytes"] == ord("#"))
        return np.diff(marks.searchsorted(self.parts["key_offsets"])) > 0

    @cached_property
    def linked_texts(self) -> np.ndarray:
        return np.flatnonzero(self.is_linked_text)

    def gold_rows(self, mentions: np.ndarray | slice, *, guessed: bool) -> np.ndarray:
        """Without `guessed`, a mention that is no link has NO_ENTITY. Older corpora do not mark those."""
        rows = self.parts["rows"][mentions]
        if guessed or "is_guessed" not in self.parts:
            return rows
        return np.where(self.parts["is_guessed"][mentions], NO_ENTITY, rows)

    def arrays(self, index: int) -> ArticleArrays:
        return ArticleArrays(**self._array_fields(index))

    def article(self, index: int) -> CorpusArticle:
        mentions, counted = self._share("article_mention", index), self._share("article_counted", index)
        return CorpusArticle(
            **self._array_fields(index),
            key=Texts.stored(self.parts, "key")[index],
            texts=Texts.stored(self.parts, "mention_text").between(mentions.start, mentions.stop),
            counted_texts=Texts.stored(self.parts, "counted_text").between(counted.start, counted.stop),
        )

    def page_rows(self, index: int) -> np.ndarray:
        """The distinct entities that an article links, in its text or elsewhere."""
        return self.parts["page_rows"][self._share("article_page", index)]

    def _share(self, name: str, index: int) -> slice:
        offsets = self.parts[f"{name}_offsets"]
        return slice(int(offsets[index]), int(offsets[index + 1]))

    def _array_fields(self, index: int) -> dict[str, Any]:
        parts = self.parts
        chunks, mentions, counted = (
            self._share(f"article_{name}", index) for name in ("chunk", "mention", "counted")
        )
        offsets = parts["chunk_offsets"][chunks.start : chunks.stop + 1]
        start, end = offsets[0], offsets[-1]
        return {
            "row": int(parts["subject_rows"][index]),
            "ids": parts["ids"][start:end].astype(np.int32),
            "chunk_offsets": offsets - start,
            "recognised": parts["recognised"][chunks],
            **{name: parts[name][start:end] for name in ("shapes", "tags")},
            **{name: parts[name][mentions] - start for name in ("first_pieces", "last_pieces")},
            **{name: parts[name][mentions] for name in ("rows", "types", "is_name")},
            **{name: parts[name][counted] for name in ("counted_rows", "counted_uses")},
        }
