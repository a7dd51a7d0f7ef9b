"""How likely a mention is of the entity whose name is close to it, were there no other."""

from math import exp, log10

from spacy_el.gazetteer.name_keys import FUNCTION_WORDS
from spacy_el.gazetteer.name_search import Match
from spacy_el.gazetteer.name_words import Overlap, rarity
from spacy_el.kb.names import fold
from spacy_el.linking.linker import Linker
from spacy_el.linking.short_names import PERSON_LABELS
from spacy_el.text.mentions import Occurrence

MOST_TRUST = 0.97
# For a chosen span, a match of this score or this closeness is as likely right as wrong.
_EVEN_SCORE, _EVEN_CLOSENESS = 0.45, 0.45
# A detection must be closer, and the more so the more names there are to be close to by chance.
_EVEN_IN_SHORT_LIST, _EVEN_IN_LONG_LIST, _RISE_PER_DECADE, _SHORT_LIST = 0.55, 0.85, 0.1, 100
_SOFTNESS, _TYPICAL_WORD = 0.04, 1.0
_LONGEST_ABBREVIATION, _COMMON_WORD = 4, 0.35


def is_phrase(mention: Occurrence) -> bool:
    """Whether it describes something, as "small head" does, and is not just a proper name."""
    words = mention.text.replace("-", " ").split()
    has_lower_case = any(len(word) > 3 and word.islower() and word not in FUNCTION_WORDS for word in words)
    return has_lower_case or mention.text.islower() or mention.name_probability < 0.5


def trust_in_chosen(mention: Occurrence, label: str, match: Match) -> float:
    """For a span that a caller gave, or that a mention head found which was taught the list's kind."""
    margin = _closeness(match.words, label, is_chosen=True) - _EVEN_CLOSENESS
    return _trust(max(margin, match.score - _EVEN_SCORE) if is_phrase(mention) else margin)


def trust_in_detected(linker: Linker, mention: Occurrence, label: str, match: Match) -> float:
    decades = log10(max(linker.name_search.n_names / _SHORT_LIST, 1))
    even = min(_EVEN_IN_SHORT_LIST + _RISE_PER_DECADE * decades, _EVEN_IN_LONG_LIST)
    margin = _closeness(match.words, label, is_chosen=False) - even
    return _trust(margin) if margin > -4 * _SOFTNESS and _is_same_kind(linker, mention, match) else 0.0


def _trust(margin: float) -> float:
    return MOST_TRUST / (1 + exp(-margin / _SOFTNESS))


def _closeness(words: Overlap, label: str, *, is_chosen: bool) -> float:
    """Of two proper names. One may lose its later words, but gains only light ones, such as "Inc."."""
    closeness = min(words.of_name, 2 * words.of_mention - 1) - 0.3 * bool(words.added and words.dropped)
    if label not in PERSON_LABELS:
        return closeness - 0.1 * (not words.has_first_word)
    # One letter or one more name makes another person, who is shortened to a surname if at all.
    may_be_surname = is_chosen and not words.has_first_word
    return closeness - (1 - words.of_mention) - (0 if may_be_surname else 0.5 * (1 - words.of_name))


def _is_same_kind(linker: Linker, mention: Occurrence, match: Match) -> bool:
    """A word more or less can make another thing: "Angelman" is no "Angelman syndrome"."""
    words, tokenizer = match.words, linker.network.tokenizer
    others = words.added + words.dropped
    # "Zentrix" may be the beginning of "Zentrix 14" as well as of "Zentrix 15".
    if is_phrase(mention) or not all(map(str.isalpha, others)):
        return not others
    if mention.name.is_uppercase and " " not in mention.name.folded:
        are_light = (len(w) <= _LONGEST_ABBREVIATION or rarity(w, tokenizer) < _COMMON_WORD for w in others)
        return words.of_mention == 1 and len(mention.name.folded) > 1 and all(are_light)
    name, judge = mention.name.folded, linker.common_words
    # In a large list, "Senate" and "Alan" are bound to be a few letters away from something.
    is_altered_word = words.of_mention < 1 and rarity(name, tokenizer) < 1
    if is_altered_word and judge.is_large and judge.typicality([name])[name] < _TYPICAL_WORD:
        return False
    if not words.dropped:
        return True
    # What a list writes in lower case after a capitalised word is no part of a proper name.
    entity = linker.catalog.entity(int(match.rows[0]))
    written = next((name for name in (entity.name, *entity.aliases) if fold(name) == match.name), "")
    return written.islower() or not any(
        len(w) > _LONGEST_ABBREVIATION and w in written for w in words.dropped
    )
