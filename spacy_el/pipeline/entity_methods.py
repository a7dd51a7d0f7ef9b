"""The component's methods that look up and edit its entities."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

from thinc.api import Model

from spacy_el.entities import editing, lookup
from spacy_el.errors import UserError
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.names import qid_of
from spacy_el.kb.records import NO_ENTITY, Entity
from spacy_el.linking.linker import Linker
from spacy_el.pipeline.thinc_model import shim_of


class EntityMethods:
    model: Model

    @property
    def kb(self) -> KnowledgeBase:
        """The stored entities. Edits, such as `add_entity`, leave it as it is."""
        return self._linker.catalog.kb

    @property
    def fine_tuned_entities(self) -> frozenset[str]:
        """The keys that the examples of fine-tuning linked to."""
        return self._linker.fine_tuned_entities

    def get_entity(self, key: str, *, all_aliases: bool = True) -> lookup.EntityInfo | None:
        """An entity's key, name, aliases, description, label, popularity, url and qid, or None."""
        return lookup.get_entity(self._linker, key, all_aliases=all_aliases)

    def has_entity(self, key: str) -> bool:
        """Whether the id, in any of its forms, is that of an entity that has not been removed."""
        catalog = self._linker.catalog
        return (row := catalog.row(key)) != NO_ENTITY and row not in catalog.edits.removed

    def search(self, query: str, limit: int = 10) -> list[tuple[str, float]]:
        """(key, score) of the entities that best match a name or an id, best first."""
        return lookup.search(self._linker, query, limit)

    def add_entity(
        self,
        key: str,
        *,
        name: str | None = None,
        aliases: Sequence[str] = (),
        description: str | None = None,
        examples: Sequence[str] | None = None,
        label: str | None = None,
        popularity: float | None = None,
        url: str | None = None,
        qid: str | int | None = None,
        same_as: Sequence[str] | None = None,
    ) -> None:
        """Make an entity linkable without training. `name` defaults to the key, without its underscores.

        A later call keeps the fields that it does not give, and an empty value takes a field back.
        `aliases` and `same_as` add to the earlier ones.

        label: the type that its detected mentions get
        popularity: views, inhabitants or the like, on any scale
        qid: its Wikidata id, like "Q42"
        same_as: other ids of the same entity
        """
        fields: dict[str, Any] = {"name": name, "description": description, "label": label, "url": url}
        fields |= {"examples": examples, "same_as": same_as, "popularity": popularity}
        fields["qid"] = None if qid is None else _qid_number(qid, key)
        # `editing` checks and converts each of these.
        given = {field: value for field, value in fields.items() if value is not None}
        entity = Entity(key, aliases=cast(Any, aliases), **given)
        editing.add_entity(self._linker_to_edit(), entity, given)

    def add_alias(self, key: str, alias: str) -> None:
        """Give an entity another name. An unknown id is refused, with the nearest ones."""
        editing.add_alias(self._linker_to_edit(), key, alias)

    def remove_alias(self, key: str, alias: str) -> None:
        """Take back an added alias, or stop a name from the knowledge base from meaning this entity."""
        editing.remove_alias(self._linker_to_edit(), key, alias)

    def merge_entities(self, key: str, into: str) -> None:
        """Make two entities one, with the key of `into`. Their scores add up, and both ids still resolve."""
        editing.merge_entities(self._linker_to_edit(), key, into)

    def unmerge_entity(self, key: str) -> None:
        """Take back the merge of `key` into another entity."""
        editing.unmerge_entity(self._linker_to_edit(), key)

    def remove_entity(self, key: str) -> None:
        """Stop linking to an entity, until `add_entity` brings it back."""
        editing.remove_entity(self._linker_to_edit(), key)

    def restrict_to(self, keys: Iterable[str] | None) -> None:
        """Link only to those of `keys` that exist, and to entities added later. None lifts the limit."""
        self._linker_to_edit().catalog.restrict_to(keys)
        self._linker.forget_search()

    def _linker_to_edit(self) -> Linker:
        if (fine_tuning := shim_of(self.model).fine_tuning) is not None:
            fine_tuning.forget_candidates()
        return self._linker

    @property
    def _linker(self) -> Linker:
        return shim_of(self.model).settled()


def _qid_number(qid: str | int | None, key: str) -> int:
    number = qid_of(qid.strip() if isinstance(qid, str) else f"Q{qid}")
    if qid and not number:
        raise UserError(f'The qid of {key!r} must be a Wikidata id like "Q42", but is {qid!r:.60}.')
    return number
