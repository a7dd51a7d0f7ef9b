"""Entities added to or removed from a trained model. The stored knowledge base itself never changes."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from spacy_el.errors import UserError
from spacy_el.gazetteer.name_index import NAMES_FOLDER, NameIndex, index_names
from spacy_el.kb.ids import addresses_in
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.names import fold
from spacy_el.kb.records import NO_ENTITY, Entity
from spacy_el.model.network import Network
from spacy_el.storage.store import META_FILE, load_array, read_meta, save_array, write_meta

_KIND, _VERSION = "edits", 2
_VECTORS_FILE, _ALLOWED_FILE = "vectors.npy", "allowed.npy"


@dataclass(frozen=True)
class AddedEntity:
    """`vector` is a sum of contexts, or a learned row for a model without context vectors."""

    entity: Entity
    row: int
    vector: np.ndarray

    @property
    def key(self) -> str:
        return self.entity.key

    @property
    def name(self) -> str:
        return self.entity.name

    @property
    def folded_names(self) -> set[str]:
        return {fold(name) for name in (self.name, *self.entity.aliases)} - {""}

    @property
    def addresses(self) -> set[str]:
        entity = self.entity
        return {*addresses_in((entity.url, *entity.same_as)), *([f"Q{entity.qid}"] if entity.qid else [])}


class Edits:
    """New entities take the rows that follow the knowledge base's; known ones keep theirs."""

    def __init__(self, n_stored: int) -> None:
        self.n_stored = self.n_rows = n_stored
        self.added: dict[int, AddedEntity] = {}
        self.removed: set[int] = set()
        # (n_rows,) or None for no restriction.
        self.allowed: np.ndarray | None = None
        # Keys, and the other ids of `same_as`.
        self.row_of_key: dict[str, int] = {}
        self.rows_of_alias: dict[str, list[int]] = {}
        # Wikidata ids and URLs, as `address_of` spells them.
        self._rows_of_address: dict[str, list[int]] = {}
        self._senses: dict[str, np.ndarray] = {}
        self._names: NameIndex | None = None
        # The last index with meaning, whose vectors the next one takes over.
        self._encoded_names: NameIndex | None = None

    def add(self, entity: AddedEntity) -> None:
        """Replaces what an earlier call added for the same row."""
        if earlier := self.added.get(entity.row):
            for folded in earlier.folded_names:
                self.rows_of_alias[folded].remove(entity.row)
            for address in earlier.addresses:
                self._rows_of_address[address].remove(entity.row)
            for other in earlier.entity.same_as:
                if self.row_of_key.get(other) == entity.row:
                    del self.row_of_key[other]
        self._senses.clear()
        self._names = None
        self.added[entity.row] = entity
        self.row_of_key[entity.key] = entity.row
        for other in entity.entity.same_as:
            self.row_of_key.setdefault(other, entity.row)
        for folded in entity.folded_names:
            self.rows_of_alias.setdefault(folded, []).append(entity.row)
        for address in entity.addresses:
            self._rows_of_address.setdefault(address, []).append(entity.row)
        self.removed.discard(entity.row)
        self.n_rows = max(self.n_rows, entity.row + 1)
        if self.allowed is not None:
            if entity.row >= len(self.allowed):
                # Doubling keeps a bulk import linear.
                self.allowed = np.pad(self.allowed, (0, len(self.allowed) + 1))
            self.allowed[entity.row] = True

    def by_key(self, key: str) -> int:
        return self.row_of_key.get(key, NO_ENTITY)

    def by_qid(self, qid: int) -> int:
        return self.by_address(f"Q{qid}")

    def by_address(self, address: str) -> int:
        rows = self._rows_of_address.get(address, [])
        return rows[0] if len(rows) == 1 else NO_ENTITY

    def senses(self, folded: str) -> np.ndarray:
        """The added rows that have this name, usable or not, the most popular first."""
        if folded not in self.rows_of_alias:
            return np.zeros(0, np.int64)
        if folded not in self._senses:
            self._senses[folded] = np.array(self._by_popularity(self.rows_of_alias[folded]), np.int64)
        return self._senses[folded]

    def name_index(self, network: Network | None = None) -> NameIndex | None:
        """The index of the added names, made when first wanted. With a network, it gains meaning."""
        if self._names is None or (network is not None and not self._names.has_meaning_for(network)):
            names = {name: self._by_popularity(rows) for name, rows in self.rows_of_alias.items() if rows}
            self._names = index_names(names, network, self._encoded_names)
            if network is not None:
                self._encoded_names = self._names
        return self._names

    def _by_popularity(self, rows: list[int]) -> list[int]:
        return sorted(rows, key=lambda row: (-self.added[row].entity.popularity, row))

    def usable(self, rows: np.ndarray) -> np.ndarray:
        """(n_rows,) whether each may be linked."""
        mask = np.ones(len(rows), bool) if self.allowed is None else self.allowed[rows]
        if self.removed:
            mask &= np.fromiter((row not in self.removed for row in rows.tolist()), bool, len(rows))
        return mask

    def moved_to(self, kb: KnowledgeBase) -> "Edits":
        """The same edits on a knowledge base that has grown at its end."""
        moved = Edits(len(kb))
        moved._encoded_names = self._encoded_names
        moved.removed = {row for row in self.removed if row < self.n_stored}
        if self.allowed is not None:
            moved.allowed = np.pad(
                self.allowed[: self.n_stored], (0, len(kb) - self.n_stored), constant_values=True
            )
        for old_row, entity in sorted(self.added.items()):
            row = moved.n_rows if (known := kb.row(entity.key)) == NO_ENTITY else known
            moved.add(replace(entity, row=row))
            if old_row in self.removed:
                moved.removed.add(row)
            if self.allowed is not None and moved.allowed is not None:
                moved.allowed[row] = self.allowed[old_row]
        return moved

    def save(self, path: Path, kb_identity: str) -> None:
        path.mkdir(parents=True, exist_ok=True)
        added = sorted(self.added.values(), key=lambda entity: entity.row)
        save_array(path / _VECTORS_FILE, np.array([entity.vector for entity in added], np.float32))
        save_array(path / _ALLOWED_FILE, np.zeros(0, bool) if self.allowed is None else self.allowed)
        if self._encoded_names is not None:
            self._encoded_names.save(path / NAMES_FOLDER)
        meta = {
            "has_names": self._encoded_names is not None,
            "kb": kb_identity,
            "added": [{"row": one.row, **_stated(one.entity)} for one in added],
            "removed": sorted(self.removed),
            "restricted": self.allowed is not None,
        }
        write_meta(path / META_FILE, _KIND, _VERSION, meta)

    @classmethod
    def load(cls, path: Path, kb_identity: str, n_stored: int) -> Self:
        meta = read_meta(path / META_FILE, _KIND, _VERSION)
        if meta["kb"] != kb_identity:
            raise UserError(
                f"{path} belongs to another model's knowledge base. Restore the folder saved with it."
            )
        edits = cls(n_stored)
        vectors = load_array(path / _VECTORS_FILE, in_memory=True)
        for stored, vector in zip(meta["added"], vectors, strict=True):
            if meta["version"] == 1:
                stored = dict(zip(("key", "row", "name", "aliases"), stored, strict=True))
            row = stored.pop("row")
            fields: dict[str, Any] = {
                field: tuple(value) if isinstance(value, list) else value for field, value in stored.items()
            }
            edits.add(AddedEntity(Entity(**fields), row, vector))
        if meta.get("has_names"):
            edits._encoded_names = NameIndex.open(path / NAMES_FOLDER, in_memory=True)
        edits.removed = set(meta["removed"])
        allowed = load_array(path / _ALLOWED_FILE, in_memory=True)
        edits.allowed = allowed if meta["restricted"] else None
        return edits


def _stated(entity: Entity) -> dict[str, Any]:
    return {field: value for field, value in entity._asdict().items() if value}
