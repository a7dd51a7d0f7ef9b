"""How each spot lies to the characters, the words, the tagged names and the other spots around it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import log1p
from typing import NamedTuple

from spacy_el.gazetteer.features import NEGATIONS
from spacy_el.gazetteer.normalize import FUNCTION_WORDS, IS_UNSPACED, word_of
from spacy_el.kb.names import fold
from spacy_el.linking.linker import Linker
from spacy_el.linking.listed.spots import Spot
from spacy_el.text.mentions import Mention
from spacy_el.text.passages import Passage

_HYPHENS = "-‐‑"


class SpotCues(NamedTuple):
    """The outer name is a tagged one that reaches beyond the spot. A sure spot has a likely match."""

    is_conjunct: bool
    is_defined_otherwise: bool
    has_digit: bool
    starts_with_function_word: bool
    starts_with_qualifier: bool
    ends_with_article: bool
    is_counted_plural: bool
    is_inverted: bool
    has_loose_end: bool
    is_shorter_than_name: bool
    is_glued: bool
    follows_hyphen: bool
    precedes_hyphen: bool
    follows_negation: bool
    is_in_address: bool
    crosses_line: bool
    is_tagged: bool
    joins_tagged_names: bool
    n_outer_before: float
    n_outer_after: float
    outer_is_known: bool
    outer_is_person_or_place: float
    outer_share_listed: float
    outer_rarity: float
    outer_is_common: float
    outer_is_omitted: float
    is_tagged_elsewhere: bool
    is_famous: bool
    is_part_of_another_name: bool
    is_in_sure_spot: bool
    holds_sure_spot: bool
    overlaps_own_name: bool
    is_named_in_full: bool
    n_sure_phrases: float
    sure_phrases_per_word: float


def _is_known(linker: Linker, text: str) -> bool:
    """Whether it is some entity's name, here or in Wikipedia."""
    assert linker.gazetteer is not None
    usual_titles = linker.gazetteer.knowledge.usage.usual_titles(linker.gazetteer.normalize(text))
    return bool(usual_titles) or linker.catalog.knows(fold(text))


def spot_cues(
    linker: Linker,
    passage: Passage,
    spots: Sequence[Spot],
    tagged: Sequence[Mention],
    is_person_or_place: Mapping[int, float],
) -> Iterator[SpotCues]:
    """`is_person_or_place` is by the `id` of a tagged name."""
    gazetteer = linker.gazetteer
    assert gazetteer is not None
    plain, words, knowledge = passage.document.words.plain, passage.word_texts, gazetteer.knowledge
    sure = [spot for spot in spots if spot.matches.is_exact[0] and not spot.is_conjunct]
    sure_at, texts_of_row = defaultdict(list), defaultdict(set)
    # By word and row, the spots that have a name's very letters.
    as_listed = {
        (word, int(spot.matches.rows[0])): spot
        for spot in sure
        if spot.matches.feature("same_letters") > spot.matches.feature("adds_punctuation")
        for word in range(spot.first, spot.last + 1)
    }
    for spot in sure:
        texts_of_row[int(spot.matches.rows[0])].add(len(spot.text))
        for word in range(spot.first, spot.last + 1):
            sure_at[word].append((spot.start, spot.end))
    tagged_at: dict[int, tuple[int, int, Mention]] = {}
    tagged_names, first_in_other_name = set(), dict[str, int]()
    for mention in tagged:
        first, last = passage.words_of(mention)
        tagged_at |= dict.fromkeys(range(first, last + 1), (first, last, mention))
        tagged_names.add(mention.name.folded)
        if last > first and (mention.start, mention.end) not in sure_at.get(first, ()):
            for part in (words[first], words[last]):
                first_in_other_name.setdefault(part, first)
    # A text that has many of the list's longer names is about the list.
    phrases = {spot.text.lower() for spot in sure if spot.last > spot.first}
    for spot in spots:
        first, last, start, end = spot.first, spot.last, spot.start, spot.end
        before, after = plain[max(start - 1, 0) : start] or " ", plain[end : end + 1] or " "
        outer_first, _, left = tagged_at.get(first, (first, last, None))
        _, outer_last, right = tagged_at.get(last, (first, last, None))
        outer = left if outer_first < first else right if outer_last > last else None
        places = [
            at
            for at in (*range(outer_first, first), *range(last + 1, outer_last + 1))
            if words[at][0].isalnum()
        ]
        others = [fold(words[at]) for at in places]
        overlapping = [
            span for word in {first, last} for span in sure_at.get(word, ()) if span != (start, end)
        ]
        n_phrases = len(phrases) - (spot.text.lower() in phrases)
        yield SpotCues(
            is_conjunct=spot.is_conjunct,
            is_defined_otherwise=spot.is_defined_otherwise,
            has_digit=any(map(str.isdigit, spot.text)),
            starts_with_function_word=words[first] in FUNCTION_WORDS,
            starts_with_qualifier=spot.matches.name.endswith(f"({words[first]})") and last > first,
            ends_with_article=words[last] == "a" and last > first,
            is_counted_plural=spot.text.endswith("s")
            and words[last].lower() not in spot.matches.name.lower()
            and word_of(words[first], "en").stem.isdigit(),
            is_inverted=", " in spot.matches.name
            and fold(words[first]) not in fold(spot.matches.name.partition(", ")[0]),
            has_loose_end=last > first and (words[last] in FUNCTION_WORDS or words[first] in FUNCTION_WORDS),
            is_shorter_than_name=len(spot.text.removesuffix("s")) + 1 < len(spot.matches.name),
            is_glued=any(edge.isalnum() and not IS_UNSPACED.match(edge) for edge in (before, after))
            and not IS_UNSPACED.match(spot.text),
            follows_hyphen=before in _HYPHENS,
            precedes_hyphen=after in _HYPHENS,
            follows_negation=before in _HYPHENS
            and plain[max(start - 8, 0) : start - 1].lower().rpartition(" ")[2] in NEGATIONS,
            is_in_address=any(
                mark in edge
                for edge in (words[first], words[last])
                for mark in ("://", "@", "www.", "_", "\\")
            ),
            crosses_line="\n" in plain[start:end],
            is_tagged=left is not None and left is right and outer is None,
            joins_tagged_names=left is not right,
            n_outer_before=log1p(first - outer_first),
            n_outer_after=log1p(outer_last - last),
            outer_is_known=outer is not None and _is_known(linker, outer.text),
            outer_is_person_or_place=is_person_or_place.get(id(outer), 0.0),
            outer_share_listed=sum(at in sure_at for at in places) / (len(places) or 1),
            outer_rarity=max(map(knowledge.space.rarity, others), default=0),
            outer_is_common=min((knowledge.usage.of_word(word).lowercase for word in others), default=0),
            outer_is_omitted=min((knowledge.usage.of_word(word).omitted for word in others), default=0),
            is_tagged_elsewhere=fold(spot.text) in tagged_names,
            is_famous=bool(knowledge.usage.usual_titles(gazetteer.normalize(spot.text))),
            is_part_of_another_name=outer is None and first_in_other_name.get(spot.text, first) < first,
            is_in_sure_spot=any(low <= start and end <= high for low, high in overlapping),
            holds_sure_spot=any(start <= low and high <= end for low, high in overlapping),
            overlaps_own_name=any(
                as_listed.get((word, int(spot.matches.rows[0])), spot) is not spot for word in (first, last)
            ),
            is_named_in_full=max(texts_of_row.get(int(spot.matches.rows[0]), [0])) > len(spot.text) + 2,
            n_sure_phrases=log1p(n_phrases) / 2,
            sure_phrases_per_word=log1p(100 * n_phrases / (len(words) + 20)),
        )
