"""Finds the spans of some passages that may be a user's names. The spotter then judges them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import compress, filterfalse

import numpy as np
import regex

from spacy_el.gazetteer.gazetteer import Gazetteer
from spacy_el.gazetteer.matching import NO_MATCHES, Matches
from spacy_el.gazetteer.normalize import FUNCTION_WORDS, IS_UNSPACED, WORD, word_of
from spacy_el.gazetteer.search import Reach
from spacy_el.gazetteer.spotting import find_runs
from spacy_el.kb.names import fold
from spacy_el.linking.linker import Linker
from spacy_el.linking.tickers import has_letters_by_chance
from spacy_el.text.mentions import Mention
from spacy_el.text.passages import Passage

# A span whose best name is this unlikely is not worth the spotter's time.
_MIN_MATCH_LOGIT = -4.0
# The commonest few thousand words, if they are linked in under 2% of the articles that have them.
_MAX_RARITY_OF_MERE_WORD, _MIN_TERMHOOD = 0.42, 0.15
_MAX_WORDS_OF_SHORT_FORM = 3
# In a script without spaces, so many characters are a name wherever the tokenizer has cut.
_MIN_LENGTH_ACROSS_WORDS = 5
_SHORTENED_WORD = regex.compile(r"\b\p{Lu}\p{Ll}{0,3}\. $")
# With the first letter of the spot, since "non Airbus" is a name in French.
_NEGATING_PREFIX = regex.compile(r"\b(?:[Nn]on-\X|non \p{Ll})$")
_ENDS_IN_NEW_SENTENCE = regex.compile(r"[.!?]\s+\S+$")
_WORDS_AFTER_BRACKETS = regex.compile(r" ?\([^()\s]+\)(?:[ -](\w+)){1,2}")
_OPENS_COMPOUND = regex.compile(r" Co-\p{L}$")
# The spots of one word are compared pairwise.
_MAX_LENGTH_OF_WORD = 1000
_TAKES_PARTICLES = regex.compile(r"\p{Hangul}{2}$")


@dataclass(slots=True)
class Spot:
    """The characters `start` to `end`, which lie in the words `first` to `last` of the passage.

    `text` is more than they say if they are a defined abbreviation, or one part of a coordination.
    """

    passage: Passage
    start: int
    end: int
    text: str
    is_chosen: bool = False
    is_abbreviation: bool = False
    is_conjunct: bool = False
    skips_definition: bool = False
    is_defined_otherwise: bool = False
    first: int = 0
    last: int = 0
    matches: Matches = NO_MATCHES


def find_spots(
    linker: Linker, passages: Sequence[Passage], tagged: Sequence[Sequence[Mention]]
) -> list[Spot]:
    """Spots may overlap. They are in the order of the passages."""
    gazetteer = linker.gazetteer
    if gazetteer is None:
        return []
    spots: list[Spot] = []
    # One call for all is much faster, and the gazetteer remembers.
    definitions = [item for p in passages if p.document.detect for item in p.document.definitions.items()]
    gazetteer.match([text for short_form, defined in definitions for text in (short_form, defined.long_form)])
    for passage, names, spelled in zip(passages, tagged, _spelled_names(gazetteer, passages), strict=True):
        if not passage.document.detect:
            continue
        chosen = [_chosen(passage, *span) for span in _tagged_spans(passage, names)]
        # Words that are a name as they stand come before their reading as part of a coordination.
        found = [
            *chosen,
            *sorted(filterfalse(_holds_definition, spelled), key=lambda spot: not spot.is_conjunct),
            *_across_definitions(passage),
            *_abbreviations(linker, passage),
        ]
        by_span = {(spot.start, spot.end): spot for spot in _placed(passage, found)}
        for spot in chosen:
            by_span.get((spot.start, spot.end), spot).is_chosen = True
        spots += by_span.values()
    reaches = list(map(_reach_of, spots))
    for reach in Reach:
        group = [spot for spot, of_spot in zip(spots, reaches, strict=True) if of_spot is reach]
        for spot, matches in zip(group, gazetteer.match([spot.text for spot in group], reach), strict=True):
            spot.matches = matches
    spots = list(filterfalse(_takes_verb, spots))
    return _without_mere_words(_without_sister_firms(spots))


def _reach_of(spot: Spot) -> Reach:
    """A term may be paraphrased. A proper name is only shortened or misspelt."""
    if not spot.is_chosen:
        return Reach.KEYS
    is_proper = not spot.is_abbreviation and all(word[0].isupper() for word in spot.text.split())
    return Reach.LETTERS if is_proper else Reach.NEAREST


def _takes_verb(spot: Spot) -> bool:
    """As in "heart rate (HR) increases". After a definition, a word must be spelt as the name has it."""
    return spot.skips_definition and spot.text.split()[-1].lower() not in WORD.findall(
        spot.matches.name.lower()
    )


def _holds_definition(spot: Spot) -> bool:
    """ "Wilson disease (WD)" is two mentions."""
    defined = spot.passage.document.definitions.get(spot.text.rpartition("(")[2].removesuffix(")"))
    return defined is not None and spot.start < defined.end < spot.end


def _without_sister_firms(spots: Sequence[Spot]) -> list[Spot]:
    """ "Zentrix GmbH" is no listed "Zentrix Ltd", and so neither is its first word."""
    starts = {
        (id(spot.passage), spot.start)
        for spot in spots
        if spot.matches.feature("replaces_family_of_form") and not _ENDS_IN_NEW_SENTENCE.search(spot.text)
    }
    return [
        spot
        for spot in spots
        if (id(spot.passage), spot.start) not in starts or _is_listed_firm(spot.matches)
    ]


def _without_mere_words(spots: Sequence[Spot]) -> list[Spot]:
    """And without the unlikely ones. Where a text has no capitals, any word may be a name."""
    distinct = {id(spot.matches): spot.matches for spot in spots}
    likely = {
        number: matches for number, matches in distinct.items() if matches.wary_logit >= _MIN_MATCH_LOGIT
    }
    mere_words = {number for number, matches in likely.items() if _is_mere_word(matches)}
    return [
        spot
        for spot in spots
        if id(spot.matches) in likely and (id(spot.matches) not in mere_words or spot.passage.lacks_capitals)
    ]


def _is_listed_firm(matches: Matches) -> bool:
    return matches.feature("mention_has_legal_form") > matches.feature("replaces_family_of_form")


def _is_mere_word(matches: Matches) -> bool:
    """There are places called "The", "As" and "Well", which would make a spot of every other word."""
    return (
        all(map(matches.feature, ("is_english", "mention_is_lowercase", "loses_first_capital")))
        and not (matches.feature("mention_words") or matches.uses.any())
        and matches.feature("mention_rarity") < _MAX_RARITY_OF_MERE_WORD
        and matches.feature("mention_is_term") <= _MIN_TERMHOOD
    )


def keeps_short_form(linker: Linker, short_form: str, long_form: str) -> bool:
    """Whether an abbreviation is itself a listed name, as a ticker is, and its long form is unknown."""
    if linker.gazetteer is None or linker.catalog.knows(fold(long_form)):
        return False
    short, long = linker.gazetteer.match([short_form, long_form])
    return (
        bool(short.feature("same_text")) and long.wary_logit < 0 and long.rows[:1].tolist() != [short.rows[0]]
    )


def _chosen(passage: Passage, start: int, end: int) -> Spot:
    """A span that is a name for another reason than its spelling, and so is searched for widely."""
    return Spot(passage, start, end, passage.document.name_at(start, end), is_chosen=True)


def _tagged_spans(passage: Passage, names: Sequence[Mention]) -> Iterator[tuple[int, int]]:
    """Each as it is, and with a shortened word before it, whose full stop ends a name too early."""
    for name in names:
        yield name.start, name.end
        if shortened := _SHORTENED_WORD.search(
            passage.document.words.plain, max(name.start - 8, 0), name.start
        ):
            yield shortened.start(), name.end


def _spelled_names(gazetteer: Gazetteer, passages: Sequence[Passage]) -> list[list[Spot]]:
    found: list[regex.Match[str]] = []
    owners: list[int] = []
    for number, passage in enumerate(passages):
        if passage.document.detect:
            bounds = int(passage.word_starts[0]), int(passage.word_ends[-1])
            found += WORD.finditer(passage.document.words.plain, *bounds)
            owners += [number] * (len(found) - len(owners))
    words, spots = [word_of(word[0], gazetteer.language) for word in found], [list[Spot]() for _ in passages]
    runs = sorted(find_runs(gazetteer.searches, words) if words else ())
    # Most runs are mere words, and cheapest to drop before they are spots.
    singles = list(dict.fromkeys(found[run.first][0] for run in runs if run.is_one_word))
    mere_words = set(compress(singles, map(_is_mere_word, gazetteer.match(singles, Reach.KEYS))))
    for run in runs:
        passage = passages[owners[run.first]]
        if run.is_one_word and found[run.first][0] in mere_words and not passage.lacks_capitals:
            continue
        if len({owners[word] for word in (run if run.end >= 0 else run[:2])}) > 1:
            continue
        start, end = _with_edges(
            passage.document.words.plain, found[run.first].start(), found[run.last].end()
        )
        text = passage.document.name_at(start, end)
        if run.end >= 0:
            shared = passage.document.name_at(found[run.shared].start(), found[run.end].end())
            text = f"{text} {shared}" if run.shared > run.last else f"{shared} {text}"
        spots[owners[run.first]].append(Spot(passage, start, end, text, is_conjunct=run.end >= 0))
    return spots


def _with_edges(plain: str, start: int, end: int) -> tuple[int, int]:
    """With the bracket that the span has opened or closed."""
    n_open = plain.count("(", start, end) - plain.count(")", start, end)
    return start - (n_open < 0 and plain.endswith("(", 0, start)), end + (
        n_open > 0 and plain.startswith(")", end)
    )


def _across_definitions(passage: Passage) -> Iterator[Spot]:
    """A long form with the words after its abbreviation, as in "tumor necrosis factor (TNF) receptor"."""
    document = passage.document
    for defined in dict.fromkeys(document.definitions.values()):
        found = _WORDS_AFTER_BRACKETS.match(document.words.plain, defined.end, int(passage.word_ends[-1]))
        if found and passage.word_starts[0] <= defined.start:
            for word, end in zip(found.captures(1), found.ends(1), strict=True):
                if word.lower() in FUNCTION_WORDS:
                    break
                rest = document.name_at(found.starts(1)[0], end)
                yield Spot(passage, defined.start, end, f"{defined.long_form} {rest}", skips_definition=True)


def _abbreviations(linker: Linker, passage: Passage) -> Iterator[Spot]:
    """The long forms that the text defines, and the uses of their abbreviations."""
    if not (definitions := passage.document.definitions):
        return
    is_chance = cache(partial(has_letters_by_chance, linker))
    openings = {short_form[:2] for short_form in definitions}
    words, starts, ends = passage.word_texts, passage.word_starts.tolist(), passage.word_ends.tolist()
    for definition in definitions.values():
        if starts[0] <= definition.start and definition.end <= ends[-1]:
            yield _chosen(passage, definition.start, definition.end)
    for first in (place for place, word in enumerate(words) if word[:2] in openings or word.isupper()):
        for last in range(first, min(first + _MAX_WORDS_OF_SHORT_FORM, len(words))):
            short_form = passage.text_of(first, last)
            defined = definitions.get(short_form) or definitions.get(short_form.removesuffix("s"))
            if defined and not is_chance(short_form, defined.long_form):
                spot = _chosen(passage, starts[first], ends[last])
                if keeps_short_form(linker, short_form, defined.long_form):
                    spot.is_defined_otherwise = True
                else:
                    spot.text, spot.is_abbreviation = defined.long_form, True
                yield spot


def _placed(passage: Passage, spots: Sequence[Spot]) -> Iterator[Spot]:
    """With their words. None may leave its block, be negated, or cut a word of a script without spaces."""
    plain, blocks = passage.document.words.plain, passage.follows_break.cumsum().tolist()
    starts, ends = passage.word_starts.tolist(), passage.word_ends.tolist()
    firsts = passage.word_ends.searchsorted(np.array([spot.start for spot in spots]), side="right")
    lasts = passage.word_starts.searchsorted(np.array([spot.end for spot in spots])) - 1
    for spot, first, last in zip(spots, firsts.tolist(), lasts.tolist(), strict=True):
        if first > last or blocks[first] != blocks[last] or ends[first] - starts[first] > _MAX_LENGTH_OF_WORD:
            continue
        if _NEGATING_PREFIX.search(plain[max(spot.start - 5, 0) : spot.start + 1]):
            continue
        if _OPENS_COMPOUND.search(plain[spot.start : spot.end + 2]):
            continue
        if plain[spot.end : ends[last]] == ".":
            spot.end += 1
        cuts = [spot.start] * (spot.start > starts[first])
        cuts += [spot.end] * (spot.end < ends[last] and not _TAKES_PARTICLES.search(spot.text))
        is_inside = any(IS_UNSPACED.match(plain, cut - 1) and IS_UNSPACED.match(plain, cut) for cut in cuts)
        if not is_inside or spot.end - spot.start >= _MIN_LENGTH_ACROSS_WORDS:
            spot.first, spot.last = first, last
            yield spot
