"""Turns labelled articles into the arrays of a DocBin file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from spacy.strings import get_string_id

from spacy_el.convert import docbin_layout as layout
from spacy_el.wikipedia.conversion.labelling import Labelled


class DocBinWriter:
    """`texts` gives the text of each token type, and may grow until `write`."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        self._ids: dict[str, int] = {"": 0}
        # Columns: token type, IOB tag, label, entity.
        self._rows: list[np.ndarray] = []
        self._spaces: list[np.ndarray] = []
        self._links: list[list[layout.StoredLink]] = []
        self._user_data: list[dict[str, Any]] = []

    def add(self, article: Labelled, user_data: Sequence[dict[str, Any]]) -> None:
        """Add one Doc for each chunk."""
        tokens, chunks = article.tokens, article.chunks
        rows = np.zeros((len(tokens.types), 4), np.uint64)
        rows[:, 0] = tokens.types
        rows[:, 1] = np.where(article.unknown, layout.IOB_MISSING, layout.IOB_OUTSIDE)
        if article.mentions:
            starts, ends, entities, labels = zip(*article.mentions, strict=True)
            lengths = np.subtract(ends, starts)
            inside = np.arange(lengths.sum()) + np.repeat(ends - lengths.cumsum(), lengths)
            rows[inside, 1] = layout.IOB_INSIDE
            rows[list(starts), 1] = layout.IOB_BEGIN
            for column, values in ((2, labels), (3, entities)):
                rows[inside, column] = np.array(list(map(self._id, values)), np.uint64).repeat(lengths)
        spaces = np.append(tokens.starts[1:] > tokens.ends[:-1], False)
        spaces[chunks[:, 1] - 1] = False
        for start, end in chunks.tolist():
            self._rows.append(rows[start:end])
            self._spaces.append(spaces[start:end])
        self._links += self._links_by_chunk(article)
        self._user_data += user_data

    def _links_by_chunk(self, article: Labelled) -> list[list[layout.StoredLink]]:
        firsts, starts, ends = article.chunks[:, 0], article.tokens.starts, article.tokens.ends
        links: list[list[layout.StoredLink]] = [[] for _ in firsts]
        numbers = firsts.searchsorted([link.start for link in article.links], "right") - 1
        for number, (start, end, entity, label) in zip(numbers.tolist(), article.links, strict=True):
            first = firsts.item(number)
            offset = starts.item(first)
            places = start - first, end - first, starts.item(start) - offset, ends.item(end - 1) - offset
            links[number].append(layout.StoredLink(self._id(entity), self._id(label), *places))
        return links

    def _id(self, text: str) -> int:
        if (found := self._ids.get(text)) is None:
            found = self._ids[text] = get_string_id(text)
        return found

    def write(self, path: Path) -> None:
        rows = np.concatenate(self._rows)
        types = rows[:, 0].astype(np.intp)
        orths = np.zeros(len(self._texts), np.uint64)
        used = np.flatnonzero(np.bincount(types))
        orths[used] = np.array([self._id(self._texts[index]) for index in used.tolist()], np.uint64)
        rows[:, 0] = orths[types]
        strings = {number: text for text, number in self._ids.items()}
        spaces, lengths = np.concatenate(self._spaces), list(map(len, self._rows))
        layout.write_arrays(
            path, layout.DocArrays(strings, rows, spaces, lengths, self._links, self._user_data)
        )
