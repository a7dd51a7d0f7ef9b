"""The ids under which a user's own data knows an entity."""

from collections.abc import Iterator

from spacy_el.catalog.catalog import Catalog
from spacy_el.kb.columns import split_values
from spacy_el.kb.records import NO_ENTITY, EntityFlag

_OWN, _PRIVATE = EntityFlag.OWN.value, EntityFlag.PRIVATE.value


def custom_ids(catalog: Catalog, row: int) -> list[str]:
    """The key of a user's entity, and the ids of their entries that joined it or were merged into it."""
    if row == NO_ENTITY:
        return []
    return list(dict.fromkeys(key for one in (row, *catalog.edits.twins(row)) for key in _ids(catalog, one)))


def _ids(catalog: Catalog, row: int) -> Iterator[str]:
    kb, added = catalog.kb, catalog.edits.added.get(row)
    if row < len(kb) and (flags := int(kb.flags[row])) & _OWN:
        if flags & _PRIVATE:
            yield kb.key(row)
        if "custom_ids" in kb.texts:
            yield from split_values(kb.texts["custom_ids"][row])
        # An older knowledge base has the entry's id only as the first of its other ids.
        elif not flags & _PRIVATE and "same_as" in kb.texts:
            yield from split_values(kb.texts["same_as"][row])[:1]
    if added is not None:
        yield from added.entity.custom_ids if row < len(kb) else [added.key]
