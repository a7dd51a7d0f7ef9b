"""A mention on its way through linking, and the name that is looked up for it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from spacy_el.kb.names import fold

if TYPE_CHECKING:
    from spacy_el.gazetteer.matching import Matches

# A given span may be spaCy's one token "U.S.-based".
_SUFFIX_OF_ABBREVIATION = re.compile(r"(?<=[A-Z]\.)-[a-z]+$")


class Name(NamedTuple):
    """A mention's spelling, as far as lookup tells spellings apart."""

    folded: str
    is_lowercase: bool
    is_uppercase: bool
    # From a per-mention or general alias table, sorted by key; None to use our own.
    given: tuple[tuple[str, float], ...] | None = None
    # Only weights that read stems have these: its stems, and its words with their accents, between spaces.
    stems: str = ""
    words: str = ""


class Spotted(NamedTuple):
    """The entities of a user's that `text` may name, and the spotter's logit that it does."""

    text: str
    matches: "Matches"
    logit: float


@dataclass(slots=True)
class Mention:
    """A mention in a passage. The piece positions are inclusive, and `start` and `end` count characters.

    `text` is what is looked up: without markup or an article, and with a defined abbreviation written out.
    """

    first_piece: int
    last_piece: int
    text: str
    name: Name
    start: int = 0
    end: int = 0
    # Its place among the document's given spans, or None for a detection.
    number: int | None = None
    # How sure the mention head is that these words are a name.
    name_probability: float = 1.0
    spotted: Spotted | None = None
    # Whether only the spotter found it.
    is_tentative: bool = False
    # Whether it is a recogniser's span that the linker cuts differently, and so may be no name at all.
    is_disputed: bool = False
    # Whether `text` is another than the one that it was found with.
    is_rewritten: bool = False

    def look_up_as(self, text: str) -> None:
        self.is_rewritten |= text != self.text
        self.text, self.name = text, name_of(text)._replace(given=self.name.given)


def name_of(text: str) -> Name:
    name = _SUFFIX_OF_ABBREVIATION.sub("", text)
    return Name(fold(name), name.islower(), name.isupper())


def mention_of(
    text: str, first_piece: int, last_piece: int, given: Sequence[tuple[str, float]] | None = None
) -> Mention:
    name = name_of(text)
    if given is not None:
        name = name._replace(given=tuple(sorted((key, float(weight)) for key, weight in given)))
    return Mention(first_piece, last_piece, text, name)
