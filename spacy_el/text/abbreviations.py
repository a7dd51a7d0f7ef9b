"""Finds the abbreviations that a text defines, as in "World Health Organization (WHO)"."""

import re
from dataclasses import dataclass

# White space is never given back: markup leaves long runs of it.
_IN_BRACKETS = re.compile(r"\(\s*+[\"“]?([^()\n;,\"“”]{2,120}?)[\"”]?\s*+[);,]")
_SHORT_FORM = re.compile(r"[^\W_][\w&./+-]{1,10}(?: [A-Z0-9]{1,3})?")
_LAST_WORD = re.compile(r"(?<![\w&./+-])[\w&./+-]{2,11}(?=\s*$)")
_WORD = re.compile(r"[^\W_][\w'’]*")
_CLAUSE_END = re.compile(r"[.!?;:]\s|[\n()]")
_REACH = 200


@dataclass(frozen=True)
class Definition:
    """`start` and `end` are the long form's character offsets."""

    long_form: str
    start: int
    end: int


def find_definitions(text: str) -> dict[str, Definition]:
    """By short form, as written. The first definition holds for the whole text."""
    definitions: dict[str, Definition] = {}
    for found in _IN_BRACKETS.finditer(text):
        reach = max(found.start() - _REACH, 0)
        if _is_short_form(short := found[1]):
            start = max([reach, *(end.end() for end in _CLAUSE_END.finditer(text, reach, found.start()))])
            definition = _long_form(short, text, start, found.start())
        elif (word := _LAST_WORD.search(text[reach : found.start()][-40:])) and _is_short_form(
            short := word[0]
        ):
            definition = _long_form(short, text, *found.span(1))
            if definition is not None and definition.start != found.start(1):
                continue
        else:
            continue
        if definition is not None:
            definitions.setdefault(short, definition)
            if short.endswith("s"):
                definitions.setdefault(short[:-1], definition)
    return definitions


def _is_short_form(text: str) -> bool:
    n_capitals = sum(map(str.isupper, text))
    is_code = n_capitals >= 2 or (n_capitals == 1 and any(map(str.isdigit, text)))
    return is_code and _SHORT_FORM.fullmatch(text) is not None


def _long_form(short: str, text: str, start: int, end: int) -> Definition | None:
    """The fewest words before `end` that the short form can be made of."""
    letters = [letter for letter in short.removesuffix("s").lower() if letter.isalnum()]
    words = list(_WORD.finditer(text, start, end))[-(len(letters) + 5) :]
    by_letters = None
    for count in range(1, len(words) + 1):
        last_words = [word[0] for word in words[-count:]]
        first, last = words[-count].start(), words[-1].end()
        if short in last_words:
            break
        definition = Definition(" ".join(text[first:last].split()), first, last)
        # Other languages and old habits turn initials round: "Coordinated Universal Time (UTC)".
        if sorted(word[0].lower() for word in last_words if len(word) > 3 or not word.islower()) == sorted(
            letters
        ):
            if len(last_words[0]) > 3 or not last_words[0].islower():
                return definition
        elif by_letters is None and _holds(last_words, letters):
            by_letters = definition
    return by_letters


def _holds(words: list[str], letters: list[str]) -> bool:
    """Whether the words have the letters in order, and few capitalised ones have no part in them."""
    rest = iter("".join(words).lower())
    # "Gerhard Berger (GER)" defines nothing.
    n_unused = sum(word[0].isupper() and word[0].lower() not in letters for word in words)
    return (
        words[0][0].lower() == letters[0]
        and all(letter in rest for letter in letters)
        and n_unused <= len(words) // 4
    )
