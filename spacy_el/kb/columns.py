"""Entities and uses of aliases as arrays, the form in which knowledge bases are put together."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spacy_el.kb.names import fold
from spacy_el.kb.records import NO_ENTITY, Entity
from spacy_el.storage.texts import Texts, TextsWriter

LIST_FIELDS = ("aliases", "examples", "same_as", "custom_ids")
TEXT_FIELDS = ("name", "description", "label", "url", *LIST_FIELDS)
# Each stored array of numbers, with its field of `Entity` and its type.
NUMBER_PARTS = {
    "link_counts": ("link_count", np.uint32),
    "flags": ("flags", np.uint8),
    "qids": ("qid", np.uint32),
    "popularity": ("popularity", np.float32),
}
_BETWEEN_VALUES = "\x1f"


def join_values(values: Iterable[str]) -> str:
    return _BETWEEN_VALUES.join(value.replace(_BETWEEN_VALUES, " ") for value in values if value)


def split_values(text: str) -> tuple[str, ...]:
    return tuple(text.split(_BETWEEN_VALUES)) if text else ()


def places_among(rows: np.ndarray, n_rows: int) -> np.ndarray:
    """(n_rows,) where each row stands in the distinct `rows`, or NO_ENTITY."""
    places = np.full(n_rows, NO_ENTITY, np.int32)
    places[rows] = np.arange(len(rows), dtype=np.int32)
    return places


def moved_rows(rows: np.ndarray, new_rows: np.ndarray) -> np.ndarray:
    """The new row of each of `rows`. NO_ENTITY stays so."""
    return np.append(new_rows, NO_ENTITY)[rows]


def stored_texts(parts: Mapping[str, Any]) -> dict[str, Texts]:
    return {field: Texts.stored(parts, field) for field in TEXT_FIELDS if f"{field}_offsets" in parts}


@dataclass(frozen=True)
class EntityColumns:
    """`numbers` has all of NUMBER_PARTS, and `texts` any of TEXT_FIELDS."""

    keys: Texts
    numbers: dict[str, np.ndarray]
    texts: dict[str, Texts]

    @classmethod
    def of(cls, entities: Sequence[Entity]) -> "EntityColumns":
        numbers = {
            part: np.fromiter((getattr(entity, field) for entity in entities), dtype, len(entities))
            for part, (field, dtype) in NUMBER_PARTS.items()
        }
        texts = {}
        for field in TEXT_FIELDS:
            if any(values := [getattr(entity, field) for entity in entities]):
                texts[field] = Texts.of(map(join_values, values) if field in LIST_FIELDS else values)
        return cls(Texts.of(entity.key for entity in entities), numbers, texts)

    def take(self, indices: np.ndarray) -> "EntityColumns":
        return EntityColumns(
            self.keys.take(indices),
            {part: values[indices] for part, values in self.numbers.items()},
            {field: texts.take(indices) for field, texts in self.texts.items()},
        )


@dataclass(frozen=True)
class AliasUses:
    """The other arrays are (n_uses,), in any order and with repeats. `names` are places in `folded`."""

    folded: Texts
    names: np.ndarray
    rows: np.ndarray
    counts: np.ndarray
    lowercase_counts: np.ndarray
    sources: np.ndarray

    @classmethod
    def of(cls, uses: Iterable[tuple[str, int, int, int]]) -> "AliasUses":
        """From (alias as written, row, number of uses, source). Those of NO_ENTITY are left out."""
        folded = TextsWriter()
        rows, counts, lowercase_counts, sources = array("i"), array("I"), array("I"), array("B")
        for text, row, count, source in uses:
            if row != NO_ENTITY and (key := fold(text)):
                folded.append(key.encode())
                rows.append(row)
                counts.append(count)
                lowercase_counts.append(count if count and text.islower() else 0)
                sources.append(source)
        names = np.arange(len(rows), dtype=np.int32)
        return cls(folded.finish(), names, *map(np.asarray, (rows, counts, lowercase_counts, sources)))
