"""What a knowledge base says of its entities in words, as pieces and an index of titles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain

import numpy as np
from tqdm import tqdm

from spacy_el.catalog.profiles import Profiles, Titles
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.title_index import index_parts, index_titles
from spacy_el.storage.ragged import Ragged
from spacy_el.storage.splicing import padded, spliced
from spacy_el.storage.store import Part, digest
from spacy_el.text.pieces import PieceTokenizer

MAX_DESCRIPTION_PIECES = 48
_BLOCK = 50_000


@dataclass(frozen=True)
class Wording:
    """`tokenizer` is the `tokenizer_identity` of the pieces, where that is known."""

    titles: Titles
    descriptions: Ragged
    title_index: dict[str, Part]
    tokenizer: str | None = None

    @classmethod
    def of(cls, profiles: Profiles) -> "Wording":
        return cls(
            profiles.titles,
            profiles.descriptions,
            index_parts(profiles.parts),
            profiles.meta.get("tokenizer"),
        )


def encode_wording(kb: KnowledgeBase, tokenizer: PieceTokenizer, base: Profiles | None = None) -> Wording:
    """`base` covers the first rows of `kb`, and what it has is not worked out again."""
    titles = [Titles.encode([], tokenizer) if base is None else base.titles]
    n_known = len(titles[0].pieces)

    def encoded_titles() -> Iterator[str]:
        for rows in _blocks(np.arange(n_known, len(kb)), "Indexing titles"):
            names = [kb.title(row) for row in rows]
            titles.append(Titles.encode(names, tokenizer))
            yield from names

    index = index_titles(encoded_titles(), None if base is None else base.parts, n_known)
    return Wording(
        Titles.concatenate(titles), _descriptions(kb, tokenizer, base), index, tokenizer_identity(tokenizer)
    )


def tokenizer_identity(tokenizer: PieceTokenizer) -> str:
    return digest(repr(sorted(tokenizer.backend.get_vocab().items())))


def encode_descriptions(texts: Sequence[str], tokenizer: PieceTokenizer) -> Ragged:
    """The first pieces of each text."""
    words = [text.split(maxsplit=MAX_DESCRIPTION_PIECES)[:MAX_DESCRIPTION_PIECES] for text in texts]
    pieces = tokenizer.encode_words(list(chain.from_iterable(words)))
    whole = Ragged(pieces.ids, pieces.word_offsets[list(accumulate(map(len, words), initial=0))])
    return whole.take(np.arange(len(texts)), MAX_DESCRIPTION_PIECES)


def _descriptions(kb: KnowledgeBase, tokenizer: PieceTokenizer, base: Profiles | None) -> Ragged:
    nothing = encode_descriptions([], tokenizer)
    old = padded(nothing if base is None else base.descriptions, len(kb))
    is_wanted = np.zeros(len(kb), bool)
    for field in kb.texts.keys() & {"label", "description", "examples"}:
        is_wanted |= kb.texts[field].utf8.lengths > 0
    is_wanted &= old.lengths == 0
    if base is not None and base.is_version_1:
        # Its descriptions are part of its contexts.
        is_wanted[: len(base.descriptions)] = False
    wanted, parts = np.flatnonzero(is_wanted), [nothing]
    for rows in _blocks(wanted, "Reading descriptions"):
        texts = [" ".join([kb.label(row), kb.description(row), *kb.examples(row)]) for row in rows]
        parts.append(encode_descriptions(texts, tokenizer))
    return spliced(old, wanted, Ragged.concatenate(parts))


def _blocks(rows: np.ndarray, task: str) -> Iterator[list[int]]:
    with tqdm(desc=task, total=len(rows), unit=" entities", disable=None, leave=False, delay=1) as progress:
        for start in range(0, len(rows), _BLOCK):
            yield (block := rows[start : start + _BLOCK].tolist())
            progress.update(len(block))
