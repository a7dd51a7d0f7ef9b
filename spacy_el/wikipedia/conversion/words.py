"""What the spelling of a word or an anchor says about whether it is a name."""

import re
from collections.abc import Collection

from spacy_el.wikipedia.markup.conventions import word_set
from spacy_el.wikipedia.markup.templates.english import MONTHS

# Bits of a token's flags. NAME_LIKE words have a capital, or are in a script without case.
NAME_LIKE, STOP_WORD, CALENDAR, BINDS, MAY_BIND, ENDS_SENTENCE, OPENS, SHORT_NUMBER = (
    1 << n for n in range(8)
)

_CALENDAR = {*MONTHS, *word_set("Monday Tuesday Wednesday Thursday Friday Saturday Sunday AD BC BCE CE I")}
# Between two capitalised words, the first kind makes one name of them, and the second may.
_BINDING = word_set("of the de del della der den des di da du do dos la le van von y al el bin ibn upon - &")
_MAY_BIND = word_set("and for on 's ’s ' ’")
_FIXED_FLAGS = (
    dict.fromkeys(_BINDING, BINDS | MAY_BIND)
    | dict.fromkeys(_MAY_BIND, MAY_BIND)
    | dict.fromkeys(".!?:\n。", ENDS_SENTENCE)
    | dict.fromkeys('"“”‘«„([', OPENS)
)
_DESCRIPTION = re.compile(
    r"(?:History|Lists?|Timeline|Outline|Economy|Geography|Politics|Culture|Demographics|Music|Cinema|Flag"
    r"|Government|Education|Religion|Transport|Tourism|Climate|Languages|Military|Constitution|Coat of Arms"
    r"|(?:Vice )?President|Prime Minister|Governor|Mayor|King|Queen|Emperor|Chancellor|Premier) (?:of|in) "
)
_AFFIXES = re.compile(r"((?:the )?[\"“]?)(.*?)(?:['’]s|(?<=s)['’]|[\"”,;:])?", re.S)
_MAX_NAME_WORDS = 8


def name_within(anchor: str, title: str = "") -> tuple[int, int]:
    """The span without a leading "the", quotes, or a possessive that is not part of the entity's title."""
    found = _AFFIXES.fullmatch(anchor)
    if not found or not found[2] or found[2] != found[2].strip():
        return 0, len(anchor)
    return found.start(2), len(anchor) if anchor[found.start(2) :] in title else found.end(2)


def _is_name_like(word: str) -> bool:
    return not word.islower() and any(map(str.isalpha, word))


class WordClasses:
    def __init__(self, stop_words: Collection[str]) -> None:
        self._stop_words = stop_words
        self._inner_words = {*stop_words, *_BINDING, *_MAY_BIND}

    def flags(self, token: str) -> int:
        if not _is_name_like(token):
            return SHORT_NUMBER if token.isdigit() and len(token) <= 2 else _FIXED_FLAGS.get(token, 0)
        is_stop_word = token.lower() in self._stop_words and not (token.isupper() and len(token) > 1)
        return NAME_LIKE | STOP_WORD * is_stop_word | CALENDAR * (token in _CALENDAR)

    def is_name(self, text: str) -> bool:
        """Whether news text would mark just these words as a name: not a date, an address or a topic."""
        if not text.strip() or text.islower() or ", " in text or "(" in text:
            return False
        first, *others = words = text.split()
        if len(words) > _MAX_NAME_WORDS or not _is_name_like(first) or _DESCRIPTION.match(text):
            return False
        if all(word in _CALENDAR or word[0].isdigit() and not _is_name_like(word) for word in words):
            return False
        if not others:
            # Not "London-based".
            return _is_name_like(first.rpartition("-")[2]) or first[-1].isdigit()
        return (_is_name_like(others[-1]) or others[-1].isdigit()) and all(
            _is_name_like(word) or word in self._inner_words for word in others[:-1]
        )
