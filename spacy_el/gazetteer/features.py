"""What the matcher is told of a mention and a name. After any change here, train it again."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from operator import contains
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel, Prefix

from spacy_el.gazetteer.comparison import Comparison, Side
from spacy_el.gazetteer.normalize import (
    CACHE_SIZE,
    FUNCTION_WORDS,
    NOT_ALPHANUMERIC,
    Case,
    NormalName,
    normalize,
)
from spacy_el.gazetteer.word_table import Likeness
from spacy_el.model.matcher import FeatureSet

NEGATIONS = frozenset({"non", "not", "no", "without", "anti", "un", "ex", "pseudo"})
# The features that show a name's words to be put together in another way.
REWORDINGS = ("is_reordered", "adds_punctuation", "adds_function_word", "loses_capital_letter")
# A share above this is all, but for rounding.
WHOLE = 0.999
_CODE = re.compile(r"[\w./-]*\d[\w./-]*")
_PART = re.compile(r"(?:(?! - )[^,;:/|()\[\]])+")
_MARK_OF_SHORT_FORM = re.compile(r"\b[A-Z][a-z]{0,3}\.|, (?=[A-Z][a-zA-Z.]{1,3}$)")
_MIN_LENGTH_OF_CODE, _MAX_LETTERS_OF_SYMBOL = 3, 4
_FUNCTION_BITS = {word: 1 << place for place, word in enumerate(sorted(FUNCTION_WORDS))}
_PUNCTUATION = ',.;:()"'

_Feature = Callable[[Comparison], np.ndarray]


class _Cases(NamedTuple):
    """Each has an entry for each word that a mention and a name share."""

    mention: np.ndarray
    name: np.ndarray
    is_first: np.ndarray
    is_short: np.ndarray

    @property
    def loses_capital(self) -> np.ndarray:
        return (self.mention == Case.LOWER) & (self.name > Case.LOWER)


def _of_both_sides(features: dict[str, Callable[[Side], np.ndarray]]) -> dict[str, _Feature]:
    def of_side(feature: Callable[[Side], np.ndarray], side: str, comparison: Comparison) -> np.ndarray:
        return feature(getattr(comparison, side))

    sides = ("mention", "name")
    return {
        f"{side}_{name}": partial(of_side, feature, side)
        for side in sides
        for name, feature in features.items()
    }


def _share_of(likeness: Likeness) -> Callable[[Side], np.ndarray]:
    return lambda s: s.share(s.likeness[likeness], s.weight)


@lru_cache(CACHE_SIZE)
def _codes_in(text: str) -> list[str]:
    """Such as a model's number, without its punctuation."""
    codes = (NOT_ALPHANUMERIC.sub("", code) for code in _CODE.findall(text.lower()))
    return [code for code in codes if len(code) >= _MIN_LENGTH_OF_CODE]


def _longest_shared_code(c: Comparison) -> np.ndarray:
    found = np.zeros(len(c.same_letters))
    for side, other in ((c.mention, c.name), (c.name, c.mention)):
        for pair in np.flatnonzero(side.most(c.table.is_number[side.word])).tolist():
            codes = _codes_in(c.names[side.numbers[pair]].text)
            found[pair] = max([found[pair], *(len(code) for code in codes if code in other.letters[pair])])
    return np.minimum(found / 8, 1)


def _usual_share(c: Comparison) -> np.ndarray:
    found = np.zeros(len(c.same_letters))
    usual_titles = c.knowledge.usage.usual_titles
    # An encyclopedia sends "angiotensin II" to "Angiotensin", where a list may have both.
    is_listed = np.bincount(c.mention.numbers, c.same_letters)[c.mention.numbers] > 0
    is_broader = is_listed & (c.name.most(1 - c.name.likeness[Likeness.SAME]) == 0)
    has_titles = c.mention.each(lambda name: bool(usual_titles(name)))
    for pair in np.flatnonzero(has_titles & ~c.same_letters & ~is_broader).tolist():
        titles, letters = usual_titles(c.names[c.mention.numbers[pair]]).items(), c.name.letters[pair]
        found[pair] = sum(share for title, share in titles if title.replace(" ", "") == letters)
    return found


def _names_another(c: Comparison) -> np.ndarray:
    """How surely the mention is the name of something else, as "Nigeria" is beside Niger."""
    shares = c.mention.each(lambda name: sum(c.knowledge.usage.usual_titles(name).values()))
    adds_word = c.mention.most(1 - c.mention.likeness[Likeness.PLURAL])
    return shares * adds_word * (_usual_share(c) == 0)


def _drops_head_of_term(c: Comparison) -> np.ndarray:
    """A firm does without its last word, but a protein is not its "receptor"."""
    last = c.name.starts + c.name.n_own - 1
    return (1 - c.name.nearness[last]) * (c.name.case[last] == Case.LOWER) * c.name.is_main[last]


def _is_short_form(c: Comparison) -> np.ndarray:
    """Whether it is the name's first words, in capitals. It counts less the more names have them."""
    is_start = np.array(list(map(str.startswith, c.name.letters, c.mention.letters))) | c.same_stems
    is_whole = c.mention.most(1 - c.mention.likeness[Likeness.PLURAL]) == 0
    n_names = -c.mention.most(-c.table.n_names[c.mention.word])
    has_capitals = (c.mention.case[c.mention.starts] > Case.LOWER) & (
        c.name.most(c.name.case == Case.LOWER) == 0
    )
    return is_start * is_whole * has_capitals / np.sqrt(n_names.clip(1))


def _name_is_a_part(c: Comparison) -> np.ndarray:
    """Whether it stands between the mention's punctuation, as a university does in an address."""
    parts = c.mention.each(lambda name: _parts_of(name.text))
    return np.array(list(map(contains, parts, c.name.letters))) | c.same_stems


@lru_cache(CACHE_SIZE)
def _parts_of(text: str) -> frozenset[str]:
    return frozenset(normalize(part).letters for part in _PART.findall(text))


def _function_words(name: NormalName) -> int:
    return sum({_FUNCTION_BITS.get(word.folded, 0) for word in name.words})


def punctuation_of(name: NormalName) -> int:
    """A bit for each mark."""
    text = _MARK_OF_SHORT_FORM.sub("", name.text)
    return sum(1 << place for place, mark in enumerate(_PUNCTUATION) if mark in text)


def _only_in(side: Side, other: Side, bits_of: Callable[[NormalName], int]) -> np.ndarray:
    return side.each(bits_of) & ~other.each(bits_of) > 0


def _is_reordered(c: Comparison) -> np.ndarray:
    ours, theirs = c.matched
    is_first = np.diff(ours, prepend=-1) > 0
    pairs, theirs = c.mention.pair[ours[is_first]], theirs[is_first]
    # "Sarcoma, Kaposi" is an index's way to write "Kaposi sarcoma".
    is_inverted = (c.name.is_own & ~c.name.is_main)[theirs]
    is_inverted &= ((c.mention.each(punctuation_of) == 0) & c.name.each(lambda name: not name.legal_form))[
        pairs
    ]
    steps_back = (np.diff(theirs) < 0) & (np.diff(pairs) == 0) & ~is_inverted[:-1]
    # A repeated word seems to step back, as in "H1N1".
    return (np.bincount(pairs[1:][steps_back], minlength=len(c.same_letters)) > 0) & ~c.same_letters


def _neighbours_kept(c: Comparison) -> np.ndarray:
    """The share of the name's words that follow the same word in the mention, or begin the name."""
    ours, theirs = c.matched
    follows = np.isin((ours - 1) << 32 | (theirs - 1), ours << 32 | theirs) & (c.mention.place[ours] > 0)
    is_kept = np.zeros(len(c.name.word))
    is_kept[theirs[follows | (c.name.place[theirs] == 0)]] = 1
    return np.maximum(c.name.share(is_kept, c.name.is_own), c.same_letters)


def _case_change(changes: Callable[[_Cases], np.ndarray]) -> _Feature:
    def feature(c: Comparison) -> np.ndarray:
        # Where only the spacing differs, no words match, but the first letters do.
        sides = zip(c.matched, (c.mention, c.name), strict=True)
        ours, theirs = (np.append(entries, side.starts[c.same_letters]) for entries, side in sides)
        is_short = c.table.length[c.mention.word[ours]] <= _MAX_LETTERS_OF_SYMBOL
        # A whole name in capitals says as little as a long word does.
        is_short &= ~c.mention.each(lambda name: name.text.isupper() and " " in name.text)[
            c.mention.pair[ours]
        ]
        cases = _Cases(c.mention.case[ours], c.name.case[theirs], c.name.place[theirs] == 0, is_short)
        # "8" has lost none of the capitals of "VIII".
        is_changed = changes(cases) & (np.minimum(cases.mention, cases.name) > Case.NONE)
        return np.bincount(c.mention.pair[ours[is_changed]], minlength=len(c.same_letters)) > 0

    return feature


def _loses_capital_letter(c: Comparison) -> np.ndarray:
    """As "hepatitis a" does against "hepatitis A"."""
    has_letter = [
        side.most((c.table.length[side.word] == 1) & (side.case == case))
        for side, case in ((c.mention, Case.LOWER), (c.name, Case.CAPITALISED))
    ]
    return has_letter[0] & has_letter[1]


def _is_negation(side: Side) -> np.ndarray:
    return np.array([word in NEGATIONS for word in side.table.folded])


def _shared(c: Comparison, values: np.ndarray) -> np.ndarray:
    return c.mention.likeness[Likeness.ROOT] * values[c.mention.word]


def _worst_loss(side: Side) -> np.ndarray:
    return side.most((1 - side.nearness) * side.essence)


def _unjoined_numbers(side: Side) -> np.ndarray:
    return side.most(side.missing * side.table.is_number[side.word] * ~side.is_joined)


def _has_only_a_lookalike(side: Side) -> np.ndarray:
    """Whether one word differs, and is another real word in nearly the same letters."""
    differs = (side.likeness[Likeness.STEM] == 0) & side.is_own
    return (side.total(differs) == 1) & side.most(differs & side.has_lookalike)


def _replaces(part_of: Callable[[NormalName], str]) -> _Feature:
    def has_part(name: NormalName) -> bool:
        return bool(part_of(name))

    return lambda c: ~c.equal(part_of) & c.mention.each(has_part) & c.name.each(has_part)


# Scaled to lie mostly within 0 and 1.
NAME_FEATURES = FeatureSet[Comparison](
    rising={
        "same_text": lambda c: c.equal(lambda name: name.text),
        "same_letters": lambda c: c.equal(lambda name: name.letters),
        "same_stems": lambda c: c.same_stems,
        "same_words": lambda c: c.are_alike(Likeness.SYNONYM),
        "same_but_for_spelling": lambda c: c.are_alike(Likeness.VARIANT),
        "is_short_form": _is_short_form,
        "letters_similarity": lambda c: c.similarity(Indel.normalized_similarity, lambda name: name.letters),
        "beginning_similarity": lambda c: c.similarity(
            Prefix.normalized_similarity, lambda name: name.letters
        ),
        "trigram_cosine": lambda c: c.trigram_shares.prod(axis=0) ** 0.5,
        "mention_trigrams": lambda c: c.trigram_shares[0],
        "name_trigrams": lambda c: c.trigram_shares[1],
        "vector_cosine": lambda c: c.vector_cosine,
        "usual_title_share": _usual_share,
        "is_acronym": lambda c: c.is_acronym,
        "holds_name": lambda c: np.array(list(map(contains, c.mention.letters, c.name.letters))),
        "is_within_name": lambda c: np.array(list(map(contains, c.name.letters, c.mention.letters))),
        "name_is_a_part": _name_is_a_part,
        "neighbours_kept": _neighbours_kept,
        "shared_code": _longest_shared_code,
        "shared_weight": lambda c: np.log1p(c.mention.total(_shared(c, c.table.weight))),
        "rarest_shared_in_list": lambda c: c.mention.most(
            _shared(c, 1 / np.log2(c.table.n_names + 1).clip(1))
        ),
        "rarest_shared": lambda c: c.mention.most(_shared(c, c.table.rarity)),
        "shared_proper_word": lambda c: c.mention.most(_shared(c, 1 - c.table.usage.lowercase)),
        # How much of either side the other has.
        **_of_both_sides(
            {
                **{f"by_{likeness.name.lower()}": _share_of(likeness) for likeness in Likeness},
                "by_letters": lambda s: s.share(np.maximum(1 - s.missing, s.is_joined), s.weight),
                "by_rarity": lambda s: s.share(s.nearness, s.rarity**2),
                "essence": lambda s: s.share(1 - s.missing, s.essence * s.is_own),
                "main_part": lambda s: s.share(1 - s.missing, s.weight * s.is_main),
                "first_word": lambda s: s.nearness[s.starts],
                "last_word": lambda s: s.nearness[s.starts + s.n_own - 1],
            }
        ),
    },
    falling={
        # What the other side lacks.
        **_of_both_sides(
            {
                "worst_loss": _worst_loss,
                "extra_weight": lambda s: np.log1p(s.total(s.missing * s.weight * s.is_own)),
                "extra_essence": lambda s: s.most(s.missing * s.essence * s.is_main),
                "extra_proper_word": lambda s: s.most(
                    s.missing * s.is_own * (1 - s.table.usage.lowercase[s.word])
                ),
                "extra_known_word": lambda s: s.lacks(s.table.is_known),
                "extra_rare_word": lambda s: s.lacks(s.table.is_real & ~s.table.is_known),
                "extra_number": _unjoined_numbers,
                "extra_letter": lambda s: s.lacks(s.table.is_alphabetic & (s.table.length == 1)),
                "extra_negation": lambda s: s.lacks(_is_negation(s)),
            }
        ),
        "n_words_dropped": lambda c: np.log1p(c.name.total(c.name.missing * c.name.is_own)),
        "names_another": _names_another,
        "drops_head_of_term": _drops_head_of_term,
        "adds_listed_word": lambda c: c.mention.lacks(c.table.weight * (c.table.n_names > 0)),
        "adds_capital": lambda c: c.mention.lacks(c.table.case > Case.LOWER),
        "replaces_word": lambda c: np.minimum(_worst_loss(c.mention), _worst_loss(c.name)),
        "replaces_number": lambda c: _unjoined_numbers(c.mention) * _unjoined_numbers(c.name),
        "is_reordered": _is_reordered,
        "adds_function_word": lambda c: _only_in(c.mention, c.name, _function_words),
        "drops_function_word": lambda c: _only_in(c.name, c.mention, _function_words),
        "adds_punctuation": lambda c: _only_in(c.mention, c.name, punctuation_of),
        "replaces_legal_form": _replaces(lambda name: name.legal_form),
        "replaces_family_of_form": _replaces(lambda name: name.family_of_form),
        "is_lookalike": lambda c: _has_only_a_lookalike(c.mention) & _has_only_a_lookalike(c.name),
        "loses_first_capital": _case_change(lambda w: w.loses_capital & w.is_first),
        "loses_later_capital": _case_change(lambda w: w.loses_capital & ~w.is_first),
        "loses_inner_capitals": _case_change(
            lambda w: (w.name == Case.INNER_CAPITALS) & (w.mention < w.name) & (w.is_short | w.loses_capital)
        ),
        "gains_capital": _case_change(lambda w: (w.name == Case.LOWER) & (w.mention > w.name)),
        "gains_inner_capitals": _case_change(
            lambda w: (w.mention == Case.INNER_CAPITALS) & (w.name < w.mention) & w.is_short
        ),
        "loses_capital_letter": _loses_capital_letter,
    },
    # Nothing here tells how near the two are.
    free={
        "mention_words": lambda c: np.log(c.mention.n_words),
        "mention_letters": lambda c: np.log1p(c.mention.total(c.table.length[c.mention.word])) / 3,
        "mention_is_lowercase": lambda c: c.mention.most(c.mention.case) == Case.LOWER,
        "mention_has_no_case": lambda c: c.mention.most(c.mention.case) == Case.NONE,
        "mention_has_lowercase_word": lambda c: c.mention.most(c.mention.case == Case.LOWER),
        "mention_has_inner_capitals": lambda c: c.mention.most(c.mention.case) == Case.INNER_CAPITALS,
        "mention_has_number": lambda c: c.mention.most(c.table.is_number[c.mention.word]),
        "mention_has_letter": lambda c: c.mention.most(c.table.is_alphabetic[c.mention.word]),
        "mention_rarity": lambda c: c.mention.most(c.mention.rarity),
        "mention_is_common": lambda c: -c.mention.most(-c.table.usage.lowercase[c.mention.word]),
        "mention_is_term": lambda c: c.mention.most(c.table.usage.linked_in_lowercase[c.mention.word]) ** 0.5,
        "mention_names": lambda c: np.log1p(-c.mention.most(-c.table.n_names[c.mention.word])) / 4,
        **_of_both_sides({"has_legal_form": lambda s: s.each(lambda name: bool(name.legal_form))}),
        "is_english": lambda c: np.full(len(c.same_letters), bool(c.knowledge.usage.words)),
    },
)
