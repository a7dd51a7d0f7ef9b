"""Groups the names of one text that stand for one thing, by their words: "Quellin" with "Dana Quellin"."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spacy_el.gazetteer.normalize import LEGAL_FORMS
from spacy_el.kb.names import fold
from spacy_el.kb.stems import stem, words_in
from spacy_el.kb.title_index import acronym_of

Words = tuple[str, ...]

_MAX_WORDS = 8


class TypedName(NamedTuple):
    """`type` is "PER", "ORG", "LOC", or anything else."""

    text: str
    type: str


def fullest_names(names: Sequence[TypedName], language: str) -> list[int]:
    """For each name, in the order of the text, the index of the name that leads its group.

    A short name joins a longer one only if it can stand for no other.
    """
    by_words: dict[Words, list[int]] = {}
    for index, name in enumerate(names):
        by_words.setdefault(_words(name.text, language), []).append(index)
    leaders = [0] * len(names)
    leaders_of_short_form: dict[Words, set[int]] = {}
    # Longer names come first, so that each finds all that it may stand for.
    for words in sorted(by_words, key=lambda words: (-len(words), -len("".join(words)))):
        indexes = by_words[words]
        types = [names[index].type for index in indexes]
        name_type = max(types, key=types.count)
        leader = max(indexes, key=lambda index: len(words_in(names[index].text)))
        longer = leaders_of_short_form.get(words, set())
        if any(word.isupper() for word in words_in(names[leader].text)):
            longer = longer | leaders_of_short_form.get(("".join(words).upper(),), set())
        if len(longer) == 1 and _may_join(name_type, names[min(longer)].type):
            leader = min(longer)
        for index in indexes:
            leaders[index] = leader
        for short_form in _short_forms(words, names[indexes[0]].text, name_type):
            leaders_of_short_form.setdefault(short_form, set()).add(leader)
    return leaders


def _words(name: str, language: str) -> Words:
    """Without an article or a legal form. English is not stemmed: Williams is not William."""
    words = [fold(word) if language == "en" else stem(word, language) for word in words_in(name)]
    if len(words) > 1 and words[0] == "the":
        del words[0]
    while len(words) > 1 and words[-1] in LEGAL_FORMS:
        del words[-1]
    return tuple(words) or (name,)


def _may_join(short_type: str, long_type: str) -> bool:
    """A lone surname may get any type. A place or an adjective is not the firm that it begins."""
    return long_type in (short_type, "PER") or (short_type, long_type) == ("PER", "ORG")


def _short_forms(words: Words, text: str, name_type: str) -> Iterator[Words]:
    if not 1 < len(words) <= _MAX_WORDS:
        return
    # In capitals, which no folded word has: "Al" is no acronym.
    yield (acronym_of(text).upper(),)
    yield ("".join(word[0] for word in words).upper(),)
    if name_type in ("PER", "ORG"):
        for cut in range(1, len(words)):
            yield from (words[:cut], words[cut:])
    if name_type == "PER":
        yield from ((words[0], words[-1]), (words[0][0], words[-1]))
