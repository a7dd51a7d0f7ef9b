"""The stored knowledge base: entities, aliases with counts, and redirects."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spacy_el.errors import UserError
from spacy_el.kb.columns import LIST_FIELDS, split_values, stored_texts
from spacy_el.kb.ids import StoredIds, key_for_new, quote_title, resolve
from spacy_el.kb.names import fold, title_of
from spacy_el.kb.records import NO_ENTITY, Entity, EntityFlag, Site
from spacy_el.storage.lexicon import ABSENT, Lexicon
from spacy_el.storage.store import Store
from spacy_el.storage.texts import Texts

_JOINED = EntityFlag.JOINED.value
_JOINED_OR_PRIVATE = _JOINED | EntityFlag.PRIVATE.value


@dataclass(frozen=True)
class Senses:
    """The entities that share an alias, most used first. All arrays are (n_senses,)."""

    rows: np.ndarray
    counts: np.ndarray
    # How many of `counts` were written in lower case: "turkey" is not "Turkey".
    lowercase_counts: np.ndarray
    sources: np.ndarray


class KnowledgeBase(Store):
    """Entities are numbered by row, most prominent first; those added by fine-tuning follow."""

    kind = "knowledge base"
    version = 2

    def __len__(self) -> int:
        return len(self.link_counts)

    @cached_property
    def site(self) -> Site:
        return Site(self.meta["language"], self.meta["url_prefix"])

    @property
    def lists(self) -> dict[str, Any]:
        """By the file name of each list in it: the `columns` that it was read with, and some of its `ids`."""
        return self.meta.get("lists", {})

    @property
    def taught(self) -> dict[str, str]:
        """The ids for which it holds a pipeline's "edits" or "fine-tuning", each with that word."""
        return self.meta.get("taught") or {}

    @property
    def link_counts(self) -> np.ndarray:
        return self.parts["link_counts"]

    @property
    def flags(self) -> np.ndarray:
        return self.parts["flags"]

    @cached_property
    def popularity(self) -> np.ndarray:
        """(n_entities,) on the scale of its source; 0 where it is unknown."""
        return self.parts["popularity"] if "popularity" in self.parts else np.zeros(len(self), np.float32)

    @cached_property
    def own_rows(self) -> np.ndarray:
        """The rows of the entities that a user's list names, in rising order."""
        return np.flatnonzero(self.flags & EntityFlag.OWN.value)

    @cached_property
    def key_lexicon(self) -> Lexicon:
        return Lexicon(self.parts, "keys")

    @cached_property
    def alias_lexicon(self) -> Lexicon:
        """Folded aliases. Their numbers index `parts["alias_offsets"]`."""
        return Lexicon(self.parts, "aliases")

    @cached_property
    def redirect_lexicon(self) -> Lexicon:
        return Lexicon(self.parts, "redirects")

    @cached_property
    def texts(self) -> dict[str, Texts]:
        """By field of `Entity`, for the fields that any entity has."""
        return stored_texts(self.parts)

    def row(self, key: str) -> int:
        """The row of an entity, by its key, a redirect, a former key or another id. Else NO_ENTITY."""
        return self.ids.by_key(key)

    @cached_property
    def ids(self) -> StoredIds:
        return StoredIds(self)

    def resolve(self, text: str) -> int:
        """Like `row`, but also for a title with spaces, a URL or a Wikidata id."""
        return resolve(text, self.site, [self.ids])

    def canonical(self, text: str) -> str:
        """The key of the entity that an id means, or the key that it would get."""
        return key_for_new(text, self.site) if (row := self.resolve(text)) == NO_ENTITY else self.key(row)

    def key(self, row: int) -> str:
        if not 0 <= row < len(self):
            raise IndexError(
                f"The knowledge base has no row {row}: `row` gives -1 for an id that it lacks. "
                "Entities added to a linker are found with `get_entity`."
            )
        return split_values(self._text("custom_ids", row))[0] if self.is_joined(row) else self.stored_key(row)

    def stored_key(self, row: int) -> str:
        """Like `key`, but a joined entity has its article's."""
        return self.key_lexicon.text(int(self.parts["key_of_row"][row]))

    def is_joined(self, row: int) -> bool:
        # An entry has the flag too, on its way to its article.
        return int(self.flags[row]) & _JOINED_OR_PRIVATE == _JOINED

    def joined_article(self, key: str) -> str:
        """The key of the article that this entry was joined to, or nothing."""
        row = self.row(key)
        return (
            self.stored_key(row) if row != NO_ENTITY and self.key(row) == key and self.is_joined(row) else ""
        )

    def indexed_title(self, row: int) -> str:
        """The title that the models read, which is an article's own."""
        return title_of(self.stored_key(row)) if self.is_joined(row) else self.title(row)

    def title(self, row: int) -> str:
        return self._text("name", row) or title_of(self.key(row))

    def description(self, row: int) -> str:
        return self._text("description", row)

    def label(self, row: int) -> str:
        return self._text("label", row)

    def examples(self, row: int) -> tuple[str, ...]:
        return split_values(self._text("examples", row))

    def url(self, row: int) -> str | None:
        if url := self._text("url", row):
            return url
        prefix = self.meta["url_prefix"]
        if prefix is None or int(self.flags[row]) & (EntityFlag.PRIVATE | EntityFlag.OFF_SITE):
            return None
        return prefix + quote_title(self.stored_key(row))

    def qid(self, row: int) -> str | None:
        number = self.parts["qids"][row]
        return f"Q{number}" if number else None

    def entity(self, row: int) -> Entity:
        key = self.key(row)
        link_count, flags, qid = (int(self.parts[name][row]) for name in ("link_counts", "flags", "qids"))
        texts: dict[str, Any] = {
            field: split_values(texts[row]) if field in LIST_FIELDS else texts[row]
            for field, texts in self.texts.items()
        }
        return Entity(key, link_count, flags, qid, popularity=float(self.popularity[row]), **texts)

    def custom_ids(self, row: int) -> list[str]:
        """The ids of the entries of a user's lists that are this entity."""
        if not (flags := int(self.flags[row])) & EntityFlag.OWN.value:
            return []
        joined = list(split_values(self._text("custom_ids", row)))
        if flags & EntityFlag.PRIVATE.value:
            return [self.key(row), *joined]
        # An older knowledge base has the entry's id only as the first of its other ids.
        return joined if "custom_ids" in self.texts else list(split_values(self._text("same_as", row))[:1])

    def alias_places(self, rows: Sequence[int]) -> np.ndarray:
        """Where these entities are in the alias table, from one pass over it."""
        is_wanted = np.zeros(len(self), bool)
        is_wanted[np.array(rows, int)] = True
        return np.flatnonzero(is_wanted[self.parts["alias_rows"]])

    def aliases_at(self, places: np.ndarray) -> Iterable[str]:
        """The folded name of each of these places in the alias table."""
        offsets = self.parts["alias_offsets"]
        return self.alias_lexicon.texts(offsets.searchsorted(places.astype(offsets.dtype), side="right") - 1)

    def aliases(self, row: int, among: np.ndarray | None = None) -> list[str]:
        """An entity's other names: those of lists and redirects as written, then the rest, folded.

        `among` are the `alias_places` of some entities, this one included.
        """
        other_ids = split_values(self._text("same_as", row))
        redirects = (title_of(key) for key in self.redirects_to(row) if key not in other_ids)
        names = [*split_values(self._text("aliases", row)), *sorted(redirects)]
        title, parts = self.title(row), self.parts
        # This reads the whole alias table, which is too slow to do for every entity of a list.
        if not int(self.flags[row]) & EntityFlag.OWN:
            rows = parts["alias_rows"]
            places = np.flatnonzero(rows == row) if among is None else among[rows[among] == row]
            places = places[np.argsort(-parts["alias_counts"][places].astype(np.int64), kind="stable")]
            written = {fold(name) for name in (title, *names)}
            names += [name for name in self.aliases_at(places) if name not in written]
        return [name for name in dict.fromkeys(names) if name != title]

    def senses(self, name: str) -> Senses:
        return self.senses_of_folded(fold(name))

    def senses_of_folded(self, folded: str) -> Senses:
        parts = self.parts
        index = self.alias_lexicon.number(folded)
        found = slice(0, 0) if index == ABSENT else slice(*parts["alias_offsets"][index : index + 2].tolist())
        return Senses(
            parts["alias_rows"][found],
            parts["alias_counts"][found],
            parts["alias_lowercase_counts"][found],
            parts["alias_sources"][found],
        )

    def redirects(self) -> Iterator[tuple[str, int]]:
        rows = self.parts["redirect_rows"]
        return ((key, int(rows[number])) for key, number in self.redirect_lexicon.items())

    def redirects_to(self, row: int) -> list[str]:
        rows, order = self.parts["redirect_rows"], self._redirects_by_row
        first, end = (bisect_left(order, bound, key=rows.__getitem__) for bound in (row, row + 1))
        return list(self.redirect_lexicon.texts(order[first:end]))

    @cached_property
    def _redirects_by_row(self) -> Any:
        stored = self.parts.get("redirects_by_row")
        return np.argsort(self.parts["redirect_rows"]) if stored is None else stored

    def _text(self, field: str, row: int) -> str:
        return self.texts[field][row] if field in self.texts else ""

    def check_same_entity(self, key: str, name: str) -> None:
        """Refuse a user's own id, such as "1984", that happens to be the key of something else."""
        row = self.row(key)
        if (
            row != NO_ENTITY
            and not self.flags[row] & EntityFlag.PRIVATE
            and row not in self.senses(name).rows
            and not self.joined_article(key)
        ):
            raise UserError(
                f'The id "{key}" of "{name}" already belongs to "{self.title(row)}". Give your ids '
                f'a prefix, as in "my:{key}". If the two are the same, give "{name}" as an alias instead.'
            )
