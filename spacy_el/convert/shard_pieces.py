"""Cuts a DocBin shard into word pieces: the slow part of compiling, which no knowledge base changes.

It reads the shard's token arrays, and builds no `Doc`.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spacy_el.convert.docbin_layout import IOB_BEGIN, IOB_INSIDE, read_arrays
from spacy_el.errors import UserError
from spacy_el.readers.annotated import ARTICLE_KEY, COUNTED_KEY, DEFAULT_LABEL, RECOGNISED_KEY
from spacy_el.storage.texts import Texts
from spacy_el.text.pieces import STARTS_LINE, STARTS_SENTENCE, PieceTokenizer
from spacy_el.text.tags import BEGIN, IGNORE, INSIDE, OUTSIDE
from spacy_el.training.pretrain.array_corpus import Columns

# In a chunk's user_data: the first tokens of the mentions that are no links, and whose entity is guessed.
GUESSED_KEY = "el_guessed"
# spaCy's IOB codes are missing, inside, outside and begin.
_TAG_OF_IOB = np.array([IGNORE, INSIDE, OUTSIDE, INSIDE], dtype=np.int8)


class _PieceSpan(NamedTuple):
    first_piece: int
    last_piece: int
    text: str
    entity: str
    label: str
    is_name: bool


class _Shard:
    """The words of all its chunks, one after another."""

    def __init__(self, path: Path) -> None:
        docs = read_arrays(path)
        self.user_data = docs.user_data
        if not all(ARTICLE_KEY in data for data in self.user_data):
            raise UserError(
                f'A document in {path} has no user_data["{ARTICLE_KEY}"] to name its article. '
                "Make the corpus with `spacy-el convert wikipedia`."
            )
        strings = docs.strings
        orths, self.iob, labels, entities = docs.tokens.T
        self.words = list(map(strings.__getitem__, orths.tolist()))
        self.spaces = docs.spaces.tolist()
        self.chunk_offsets = _offsets(docs.lengths)
        spans = [(a, b, entities[a], labels[a], True) for a, b in _entity_spans(self.iob)]
        for first, links in zip(self.chunk_offsets.tolist(), docs.links, strict=False):
            spans += [
                (first + link.start, first + link.end, link.entity, link.label, False) for link in links
            ]
        self.spans = [(a, b, strings[int(e)], strings[int(label)], name) for a, b, e, label, name in spans]

    def guessed_words(self) -> list[int]:
        chunks = zip(self.chunk_offsets.tolist(), self.user_data, strict=False)
        return [first + start for first, data in chunks for start in data.get(GUESSED_KEY, ())]

    def mentions(self, word_offsets: list[int]) -> list[_PieceSpan]:
        words, spaces = self.words, self.spaces
        return sorted(
            _PieceSpan(
                word_offsets[start],
                word_offsets[end] - 1,
                "".join([words[i] + " " * spaces[i] for i in range(start, end - 1)]) + words[end - 1],
                entity,
                label,
                is_name,
            )
            for start, end, entity, label, is_name in self.spans
            if word_offsets[start] < word_offsets[end]
        )


def cut_shard(path: Path, tokenizer: PieceTokenizer) -> Columns:
    """The columns of an array corpus that holds this shard alone, with strings in place of rows.

    `mention_entities` and `counted_entities` are places among the `entity` strings, `mention_names` among
    the `name` strings, and `types` among the `label` strings.
    """
    shard = _Shard(path)
    pieces = tokenizer.encode_words(shard.words)
    chunk_offsets = pieces.word_offsets[shard.chunk_offsets]
    pieces.shapes[chunk_offsets[chunk_offsets < len(pieces.ids)]] |= STARTS_SENTENCE | STARTS_LINE
    mentions = shard.mentions(pieces.word_offsets.tolist())
    first_pieces = np.array([mention.first_piece for mention in mentions], np.int64)
    is_name = np.array([mention.is_name for mention in mentions], bool)
    tags = np.repeat(_TAG_OF_IOB[shard.iob], np.diff(pieces.word_offsets))
    tags[first_pieces[is_name]] = BEGIN

    articles = [list(chunks) for _, chunks in groupby(shard.user_data, lambda data: data[ARTICLE_KEY])]
    article_chunks = _offsets(map(len, articles))
    article_mentions = first_pieces.searchsorted(chunk_offsets[article_chunks])
    counted = [item for chunks in articles for item in chunks[0].get(COUNTED_KEY, ())]
    entities, entity_places = _distinct([*(m.entity for m in mentions), *(item[1] for item in counted)])
    names, mention_names = _distinct([mention.text for mention in mentions])
    labels = _labels(mentions, article_mentions.tolist())
    piece_counts = np.zeros(tokenizer.n_ids, np.int32)
    for chunk in np.split(pieces.ids, chunk_offsets[1:-1]):
        # An index that repeats adds only once.
        piece_counts[chunk] += 1
    return {
        "ids": pieces.ids.astype(np.min_scalar_type(tokenizer.n_ids)),
        "shapes": pieces.shapes,
        "tags": tags,
        "piece_counts": piece_counts,
        "chunk_offsets": chunk_offsets,
        "recognised": np.array([bool(data.get(RECOGNISED_KEY)) for data in shard.user_data], bool),
        "first_pieces": first_pieces,
        "last_pieces": np.array([mention.last_piece for mention in mentions], np.int64),
        "is_name": is_name,
        "is_guessed": is_name & np.isin(first_pieces, pieces.word_offsets[shard.guessed_words()]),
        "types": np.array([labels.get(mention.label, IGNORE) for mention in mentions], np.int16),
        "mention_entities": entity_places[: len(mentions)],
        "mention_names": mention_names,
        "counted_entities": entity_places[len(mentions) :],
        "counted_uses": np.array([n_uses for _, _, n_uses in counted], np.int32),
        "article_chunk_offsets": article_chunks,
        "article_mention_offsets": article_mentions,
        "article_counted_offsets": _offsets(len(chunks[0].get(COUNTED_KEY, ())) for chunks in articles),
        **Texts.of([chunks[0][ARTICLE_KEY] for chunks in articles]).as_parts("key"),
        **Texts.of([text for text, _, _ in counted]).as_parts("counted_text"),
        **Texts.of(entities).as_parts("entity"),
        **Texts.of(names).as_parts("name"),
        **Texts.of(labels).as_parts("label"),
    }


def _offsets(lengths: Iterable[int]) -> np.ndarray:
    return np.cumsum([0, *lengths], dtype=np.int64)


def _distinct(texts: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The distinct texts, and each text's place among them."""
    places: dict[str, int] = {}
    found = np.array([places.setdefault(text, len(places)) for text in texts], np.int32)
    return list(places), found


def _labels(mentions: Sequence[_PieceSpan], article_offsets: Sequence[int]) -> dict[str, int]:
    """Numbered by the first article that uses each."""
    labels: dict[str, int] = {}
    for start, end in zip(article_offsets, article_offsets[1:], strict=False):
        for label in sorted({mention.label for mention in mentions[start:end]} - {"", DEFAULT_LABEL}):
            labels.setdefault(label, len(labels))
    return labels


def _entity_spans(iob: np.ndarray) -> Iterator[tuple[int, int]]:
    starts = np.flatnonzero(iob == IOB_BEGIN)
    stops = np.append(np.flatnonzero(iob != IOB_INSIDE), len(iob))
    return zip(starts.tolist(), stops[np.searchsorted(stops, starts, side="right")].tolist(), strict=True)
