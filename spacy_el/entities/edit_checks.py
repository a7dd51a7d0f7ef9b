"""Checks what a user gives an edit, before anything changes."""

import warnings
from collections.abc import Iterable
from math import inf
from numbers import Real
from typing import Any

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.suggestions import nearest_ids, rows_one_slip_away
from spacy_el.errors import UserError
from spacy_el.kb.names import fold
from spacy_el.kb.records import NIL, NO_ENTITY, Entity


def known_row(catalog: Catalog, key: str) -> int:
    """An entity's own row, even if it was removed or merged. An unknown id is refused, with the nearest."""
    if not isinstance(key, str):
        raise UserError(f"An entity's id must be a string, but is {key!r:.60}.")
    if (row := catalog.own_row(key)) == NO_ENTITY:
        nearest = ", ".join(map(repr, nearest_ids(catalog, key)))
        remedy = f"The nearest ids are {nearest}." if nearest else "Look for it with `spacy-el kb search`."
        raise UserError(f"There is no entity {key!r:.200}. {remedy}")
    return row


def existing_row(catalog: Catalog, key: str) -> int:
    """Like `known_row`, but a removed entity is refused too."""
    edits, row = catalog.edits, known_row(catalog, key)
    if edits.survivor(row) in edits.removed or edits.about(key).is_removed:
        removed = key if edits.about(key).is_removed else catalog.key(row)
        raise UserError(
            f"There is no entity {key!r:.200}: {removed!r} was removed. `add_entity` brings it back."
        )
    return row


def checked_alias(alias: str, key: str) -> str:
    if not isinstance(alias, str) or not fold(alias):
        raise UserError(f"An alias of {key!r} must be a string with some text, but is {alias!r:.60}.")
    return " ".join(_encodable(alias).split())


def checked_entity(entity: Entity) -> Entity:
    """The same in plain types that can be saved. Callers pass on whatever users give them."""
    fields: dict[str, Any] = {
        field: tuple(_strings(getattr(entity, field), f"{field} of {entity.key!r}"))
        for field in ("aliases", "examples", "same_as")
    }
    for key in (entity.key, *fields["same_as"]):
        if not isinstance(key, str) or not key.strip() or key == NIL or not key.isprintable():
            raise UserError(f'{key!r} cannot be an entity id. Give printable text other than "{NIL}".')
    for field in ("name", "description", "label", "url"):
        if not isinstance(text := getattr(entity, field) or "", str):
            raise UserError(f"The {field} of {entity.key!r} must be a string, but is {text!r:.60}.")
        fields[field] = _encodable(text)
    popularity: object = entity.popularity or 0.0
    if not isinstance(popularity, Real) or not 0 <= float(popularity) < inf:
        raise UserError(
            f"The popularity of {entity.key!r} must be a number of 0 or more, but is {popularity!r:.60}."
        )
    return entity._replace(**fields, popularity=float(popularity))


def _encodable(text: str) -> str:
    """Without lone surrogates, which no file can hold."""
    return text.encode("utf-8", "ignore").decode()


def _strings(values: Iterable[str], subject: str) -> list[str]:
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [None]
    if not all(isinstance(value, str) for value in listed):
        raise UserError(f"The {subject} must be a list of strings, but are {values!r:.60}.")
    return [_encodable(str(value)) for value in listed]


def warn_of_slip(catalog: Catalog, entity: Entity) -> None:
    """A call that gives only aliases is often meant for an entity that exists."""
    if entity.aliases and not (entity.name or entity.description or entity.examples):
        rows = np.array(rows_one_slip_away(catalog, entity.key), np.int64)
        # A user's ids, such as "c1" and "c2", are alike by design.
        if len(rows := rows[~catalog.are_entries(rows)]):
            warnings.warn(
                f"{entity.key!r} is added as a new entity, beside {catalog.key(int(rows[0]))!r}. "
                "To give that one another name, use `add_alias`.",
                stacklevel=4,
            )
