"""Adds, removes and merges entities without training."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf
from numbers import Real
from typing import Any

import numpy as np
import torch

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.edits import AddedEntity
from spacy_el.catalog.suggestions import nearest_ids, rows_one_slip_away
from spacy_el.errors import UserError
from spacy_el.kb.ids import address_of, key_for_new, page_url, resolve
from spacy_el.kb.names import fold, title_of
from spacy_el.kb.records import NIL, NO_ENTITY, Entity
from spacy_el.linking.linker import Linker
from spacy_el.text.layout import lay_out
from spacy_el.text.windows import WindowedText, cut_windows

# More of a text than this adds nothing to a mean.
_MAX_TEXT_LENGTH = 4000


def add_entity(linker: Linker, entity: Entity) -> None:
    """Make an entity linkable, in place of what an earlier call added for it.

    If the knowledge base has its key or one of its `same_as` ids, what it states joins what is known.
    """
    entity = _checked(entity)
    catalog = linker.catalog
    if entity.name:
        catalog.kb.check_same_entity(entity.key, entity.name)
    row = _row_for(catalog, entity)
    is_stored = row < len(catalog.kb)
    key = catalog.entity(row).key if row < len(catalog) else key_for_new(entity.key, catalog.kb.site)
    if row == len(catalog):
        _warn_of_slip(catalog, entity)
    if not is_stored and not entity.url:
        pages = (page_url(one, catalog.kb.site) for one in (entity.key, *entity.same_as))
        entity = entity._replace(url=next(filter(None, pages), ""))
    name = entity.name or (catalog.kb.title(row) if is_stored else title_of(key))
    # An id that belongs to another stored entity stays with it.
    others = [one for one in (entity.key, *entity.same_as) if catalog.kb.row(one) in (NO_ENTITY, row)]
    entity = entity._replace(
        key=key,
        name=name,
        aliases=tuple(dict.fromkeys(entity.aliases + catalog.edits.aliases.get(row, ()))),
        same_as=tuple(one for one in dict.fromkeys(others) if one != key),
        custom_ids=(entity.key,) if is_stored and catalog.kb.resolve(entity.key) != row else (),
    )
    if earlier := catalog.edits.added.get(row):
        entity = _beside(entity, earlier.entity)
    names = [text for text in (name, *entity.aliases) if fold(text)]
    texts = [text[:_MAX_TEXT_LENGTH] for text in (entity.description, *entity.examples) if text.strip()]
    if catalog.has_contexts:
        vector = np.zeros(linker.network.architecture.context_width, np.float32)
    elif is_stored:
        vector = np.zeros(linker.network.architecture.entity_width, np.float32)
    else:
        vector = _row_from_examples(linker, names or [key], texts)
    catalog.edits.add(AddedEntity(entity, row, vector))
    linker.forget_search()


def _row_for(catalog: Catalog, entity: Entity) -> int:
    # An entity that was merged into another keeps its own record.
    row = resolve(entity.key, catalog.kb.site, (catalog.edits, catalog.kb.ids))
    if row != NO_ENTITY and _means(catalog, entity, row):
        return row
    return next((row for row in map(catalog.kb.resolve, entity.same_as) if row != NO_ENTITY), len(catalog))


def _means(catalog: Catalog, entity: Entity, row: int) -> bool:
    """Whether the entity is the one in `row`, to which its id resolves, and not a new one with that key."""
    kb = catalog.kb
    # A key takes the place of another added entity's `same_as` id.
    if row >= len(kb):
        return catalog.entity(row).key in (entity.key, key_for_new(entity.key, kb.site))
    if row in (kb.row(entity.key), catalog.edits.by_key(entity.key)) or address_of(entity.key):
        return True
    # A user's "Q1", called "First quarter", is not Wikidata's universe.
    return not entity.name or row in kb.senses(entity.name).rows


def _beside(entity: Entity, earlier: Entity) -> Entity:
    """Several of a user's entries may join one article, and none replaces another's id or names."""
    if not (others := tuple(key for key in earlier.custom_ids if key not in entity.custom_ids)):
        return entity
    return entity._replace(
        aliases=tuple(dict.fromkeys((*entity.aliases, earlier.name, *earlier.aliases))),
        same_as=tuple(dict.fromkeys(entity.same_as + others)),
        custom_ids=others + entity.custom_ids,
    )


def _warn_of_slip(catalog: Catalog, entity: Entity) -> None:
    """A call that gives only aliases is often meant for an entity that exists."""
    if entity.aliases and not (entity.name or entity.description or entity.examples):
        rows = np.array(rows_one_slip_away(catalog, entity.key), np.int64)
        # A user's ids, such as "c1" and "c2", are alike by design.
        if len(rows := rows[~catalog.is_custom(rows)]):
            warnings.warn(
                f"{entity.key!r} is added as a new entity, beside {catalog.key(int(rows[0]))!r}. "
                "To give that one another name, use `add_alias`.",
                stacklevel=4,
            )


def _checked(entity: Entity) -> Entity:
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


def remove_entity(linker: Linker, key: str) -> None:
    # Searches skip it from now on, and need not be made anew.
    linker.catalog.edits.removed.add(existing_row(linker.catalog, key))


def add_alias(linker: Linker, key: str, alias: str) -> None:
    """Give an entity another name, and change nothing else about it."""
    catalog, edits = linker.catalog, linker.catalog.edits
    row = existing_row(catalog, key)
    if not isinstance(alias, str) or not fold(alias):
        raise UserError(f"An alias of {key!r} must be a string with some text, but is {alias!r:.60}.")
    alias = " ".join(_encodable(alias).split())
    edits.aliases[row] = tuple(dict.fromkeys([*edits.aliases.get(row, ()), alias]))
    is_allowed = edits.usable(np.array([row]))[0]
    if (earlier := edits.added.get(row)) is None:
        add_entity(linker, Entity(catalog.key(row)))
    else:
        aliases = tuple(dict.fromkeys([*earlier.entity.aliases, alias]))
        edits.add(replace(earlier, entity=earlier.entity._replace(aliases=aliases)))
        linker.forget_search()
    if edits.allowed is not None:
        edits.allowed[row] = is_allowed


def merge_entities(linker: Linker, key: str, into: str) -> None:
    """Whatever was linked to `key` is linked to `into` from now on. Merging them again changes nothing."""
    catalog = linker.catalog
    row, survivor = existing_row(catalog, key), existing_row(catalog, into)
    if row != survivor:
        catalog.edits.merge(row, survivor)
        linker.forget_search()
    elif key == catalog.key(row) != into:
        raise UserError(f"{into!r} already means {key!r}, so {key!r} cannot be merged into it.")


def existing_row(catalog: Catalog, key: str) -> int:
    """The row of an entity that has not been removed. The error for any other id suggests the nearest."""
    if not isinstance(key, str):
        raise UserError(f"An entity's id must be a string, but is {key!r:.60}.")
    if (row := catalog.row(key)) in catalog.edits.removed:
        raise UserError(f"There is no entity {key!r:.200}: it was removed. `add_entity` brings it back.")
    if row == NO_ENTITY:
        nearest = ", ".join(map(repr, nearest_ids(catalog, key)))
        remedy = f"The nearest ids are {nearest}." if nearest else "Look for it with `spacy-el kb search`."
        raise UserError(f"There is no entity {key!r:.200}. {remedy}")
    return row


@torch.no_grad()
def _row_from_examples(linker: Linker, names: Sequence[str], texts: Sequence[str]) -> np.ndarray:
    """Where the name's span vectors point in these texts, at the length of a well-trained row."""
    network, tokenizer = linker.network, linker.network.tokenizer
    windowed, places, offset = [], [], 0
    for text in texts or [""]:
        name = next((name for name in sorted(names, key=len, reverse=True) if name in text), None)
        before, name, after = text.partition(name) if name else ("", names[0], f", {text}")
        first, stop = len(before.split()), len(before.split()) + len(name.split())
        pieces = tokenizer.encode_words([*before.split(), *name.split(), *after.split(), "."])
        windows = cut_windows(pieces.shapes, pieces.ids[:0], network.architecture, at_start=True)
        windowed.append(WindowedText(pieces.ids, pieces.shapes, windows))
        start, end = pieces.word_offsets[[first, stop]].tolist()
        places.append((offset + start, offset + max(end - 1, start)))
        offset += len(pieces.ids)
    batch = lay_out(windowed, tokenizer).to(network.device)
    firsts, lasts = torch.tensor(places, device=network.device).T
    spans = network.span_vectors(network.read(network.encode(batch)[0], batch), firsts, lasts)
    common = linker.catalog.entity_batch(np.arange(min(len(linker.catalog.kb), 1000)))
    vectors = network.entity_vectors(common.to(network.device))
    direction = torch.nn.functional.normalize(spans.mean(dim=0), dim=0)
    # As good a fit to its own examples as the best known entity, and a little better.
    length = (vectors @ direction).max().clamp(min=1e-3) * 1.1
    return (direction * length).cpu().numpy()
