"""What a knowledge base is built from."""

from dataclasses import dataclass
from enum import IntFlag
from typing import NamedTuple

NIL = "NIL"
NO_ENTITY = -1
ENGLISH = frozenset({"en", "simple"})
# As in spaCy.
ANY_LANGUAGE = "xx"


class EntityFlag(IntFlag):
    # It has a page or an entry in a list, and so exists even when nothing links to it.
    LISTED = 1
    # It is not on the knowledge base's wiki, and so has no URL.
    PRIVATE = 2
    # A user's list names it, so its names are searched loosely and spotted in text.
    OWN = 4
    # It came from a knowledge base of another site or of none, so no URL follows from its key.
    OFF_SITE = 8
    # Its description is that of a list's entry that joined it, and goes when that does.
    DESCRIBED_BY_ENTRY = 16
    # An article that answers with the id and the name of the entry that was joined to it.
    JOINED = 32


class AliasSource(IntFlag):
    LINK = 1
    TITLE = 2
    REDIRECT = 4
    DISAMBIGUATION = 8
    # From an entity list or an alias table.
    LIST = 16


class Entity(NamedTuple):
    """`key` is a title with underscores, or a user's own id; `name` is set only if the key is no name."""

    key: str
    link_count: int = 0
    flags: int = 0
    qid: int = 0
    name: str = ""
    description: str = ""
    # Views, inhabitants or the like, on any scale; 0 is unknown.
    popularity: float = 0.0
    label: str = ""
    # Set only where it does not follow from the key and the site.
    url: str = ""
    # These three are as a list gives them. `same_as` holds other ids of the entity.
    aliases: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    same_as: tuple[str, ...] = ()
    # The ids of a user's entries that joined this entity.
    custom_ids: tuple[str, ...] = ()


class Alias(NamedTuple):
    """`text`, as written, was used `n_uses` times for the entity with this key."""

    text: str
    entity: str
    n_uses: int = 0
    source: int = AliasSource.LINK


@dataclass(frozen=True)
class Site:
    """The wiki that keys belong to. `url_prefix` is like "https://en.wikipedia.org/wiki/"."""

    language: str = "en"
    url_prefix: str | None = None
