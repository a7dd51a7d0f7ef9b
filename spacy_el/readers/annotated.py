"""Plain annotated text: what every reader yields, and the names under which a DocBin holds it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

DEFAULT_LABEL = "ENT"

# `doc.spans` key: links that train linking but are not mentions to detect.
LINKS_KEY = "el_links"
# `doc.user_data` keys.
# The article's entity key, or a document's id. The chunks of an article are adjacent, in order, in one shard.
ARTICLE_KEY = "el_article"
# On an article's first chunk: [[alias text, entity key, n_uses], ...], just what it added to the counts.
COUNTED_KEY = "el_counted"
# True on a chunk whose mentions are those of a name recogniser.
RECOGNISED_KEY = "el_recognised"
# [[start_char, end_char, [[entity key, weight], ...]], ...]: given candidates, sorted by key.
CANDIDATES_KEY = "el_given_candidates"


class AnnotatedSpan(NamedTuple):
    """`entity` is a key, "NIL" where the mention is known to have none, or empty where that is unknown."""

    start: int
    end: int
    entity: str = ""
    label: str = DEFAULT_LABEL


@dataclass(frozen=True)
class AnnotatedText:
    """Offsets count characters of `text`."""

    id: str
    text: str
    mentions: tuple[AnnotatedSpan, ...] = ()
    # Whether all names are among `mentions`, so that any other word is known not to be one.
    exhaustive: bool = True
    # The source's own tokens, as (start, end), and its sentence starts, where it has them.
    tokens: tuple[tuple[int, int], ...] | None = None
    sentence_starts: tuple[int, ...] | None = None

    def with_entities(self, renamed: Callable[[str], str]) -> "AnnotatedText":
        return replace(
            self, mentions=tuple(span._replace(entity=renamed(span.entity)) for span in self.mentions)
        )
