"""Finds the ids that a user may have meant by one that does not exist."""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from string import ascii_lowercase

from spacy_el.catalog.catalog import Catalog
from spacy_el.kb.names import fold, title_of, without_qualifier
from spacy_el.kb.records import NO_ENTITY

MAX_ID_LENGTH = 200
_N_SUGGESTED, _N_PER_SOURCE = 3, 50
_MIN_SIMILARITY = 0.6


def nearest_ids(catalog: Catalog, text: str) -> list[str]:
    """The keys of up to three entities that are spelt much like `text`, or have it as a name."""
    text = catalog.canonical(text)[:MAX_ID_LENGTH]
    by_name = [*catalog.kb.senses(title_of(text)).rows[:_N_SUGGESTED].tolist()]
    by_name += catalog.edits.senses(fold(text))[:_N_SUGGESTED].tolist()
    rows = {*rows_one_slip_away(catalog, text), *_rows_with_like_titles(catalog, text), *catalog.edits.added}
    close = get_close_matches(text, _keys(catalog, sorted(rows)), _N_SUGGESTED, _MIN_SIMILARITY)
    return list(dict.fromkeys([*_keys(catalog, by_name), *close]))[:_N_SUGGESTED]


def rows_one_slip_away(catalog: Catalog, text: str) -> list[int]:
    """The stored entities whose key differs by one dropped, added, changed or swapped letter."""
    variants = set()
    for index in range(min(len(text), MAX_ID_LENGTH) + 1):
        start, end = text[:index], text[index:]
        variants |= {start + end[1:], start + end[1:2] + end[:1] + end[2:]}
        variants.update(start + letter + rest for letter in ascii_lowercase for rest in (end, end[1:]))
    variants |= {variant[:1].upper() + variant[1:2].lower() + variant[2:] for variant in variants}
    return sorted(set(map(catalog.kb.row, variants)) - {NO_ENTITY})


def _rows_with_like_titles(catalog: Catalog, text: str) -> Iterator[int]:
    kb = catalog.kb
    for length in range(len(text), len(text) // 2, -1):
        prefix = text[:length].encode("utf-8", "ignore").decode()
        for trie in kb.key_lexicon.tries:
            yield from map(kb.row, islice(trie.iterkeys(prefix), _N_PER_SOURCE))
    if catalog.profiles is not None:
        index, name = catalog.profiles.title_index, fold(without_qualifier(title_of(text)))
        yield from index.with_short_title(name)[:_N_PER_SOURCE].tolist()
        for word in name.split():
            yield from index.with_words([word])[:_N_PER_SOURCE].tolist()


def _keys(catalog: Catalog, rows: list[int]) -> list[str]:
    edits = catalog.edits
    return list(dict.fromkeys(catalog.key(row) for row in rows if edits.survivor(row) not in edits.removed))
