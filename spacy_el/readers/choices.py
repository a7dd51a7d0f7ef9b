"""Tells a choice among entities from one of anything else, such as a sentiment."""

import re
from collections.abc import Iterable

from spacy_el.kb.names import fold

NOT_AN_ENTITY = "Choices left out that seem to be no entities"

# Such as NIL, Q42, 3143244, MESH:D1 or an address.
_ID = re.compile(r"NIL(_\w+)?|[A-Za-z]{1,3}[-_]?\d+|\S*\d{3}\S*|\w[\w.]*:\S+")
_WORD = re.compile(r"[^\W_]+")


def offers_an_entity(options: Iterable[str], mention: str) -> bool:
    """Whether an option is written like an id, or has the mention's words."""
    words = set(_WORD.findall(fold(mention)))
    return any(
        _ID.fullmatch(option) or (words and words <= set(_WORD.findall(fold(option)))) for option in options
    )
