"""The indexes of the names that edits have added, made when first wanted."""

from collections.abc import Mapping

from spacy_el.gazetteer.name_index import ListedEntity, NameIndex, index_names
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import Entity

# The newest entities have an index of their own, so that all are indexed again only once in so many.
_BLOCK_ENTITIES = 256


class AddedNames:
    """The indexes depend only on the entities and their order, and so are the same after saving."""

    def __init__(self, kb: KnowledgeBase) -> None:
        self._kb = kb
        self._blocks: list[tuple[tuple[list[int], list[Entity]], NameIndex | None]] = []
        self._indexes: list[NameIndex] | None = None

    def forget(self) -> None:
        """Call after any change to the entities."""
        self._indexes = None

    def indexes(self, entities: Mapping[int, Entity], language: str) -> list[NameIndex]:
        """The same list until `forget` is called. `entities` are by row."""
        if self._indexes is None:
            rows, records = list(entities), list(entities.values())
            n_older = len(rows) - len(rows) % _BLOCK_ENTITIES
            blocks = [(rows[:n_older], records[:n_older]), (rows[n_older:], records[n_older:])]
            self._blocks = [(block, self._index(*block, language)) for block in blocks]
            self._indexes = [index for _, index in self._blocks if index is not None]
        return self._indexes

    def _own_name(self, row: int, entity: Entity) -> str:
        """An alias does not make an article's title a user's name, and an entry's is indexed already."""
        return "" if row < len(self._kb) and entity.name == self._kb.title(row) else entity.name

    def _index(self, rows: list[int], records: list[Entity], language: str) -> NameIndex | None:
        for block, index in self._blocks:
            if block == (rows, records):
                return index
        listed = (
            ListedEntity(row, entity.key, entity.popularity, [self._own_name(row, entity), *entity.aliases])
            for row, entity in zip(rows, records, strict=True)
        )
        return index_names(listed, language)
