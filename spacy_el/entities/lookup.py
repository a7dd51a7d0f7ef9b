"""Looks entities up by id or by name, with no text around them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.errors import UserError
from spacy_el.kb.names import fold, without_qualifier
from spacy_el.kb.records import NO_ENTITY, Entity
from spacy_el.kb.stems import stems_of
from spacy_el.linking.linker import Linker

# The scores that each kind of match shares out: (lowest, highest). An id scores 1.
_EXACT_NAME, _SHORT_TITLE, _TITLE_WORDS, _OWN_NAME = (0.7, 1.0), (0.6, 0.7), (0.0, 0.6), (0.0, 0.7)
_MIN_CUSTOM_SHARE = 0.15
_MAX_QUERY_LENGTH = 300
_N_TITLES_READ = 100


@dataclass(frozen=True)
class EntityInfo:
    """What is known of an entity. Fields can be read as `info.name` or `info["name"]`."""

    key: str
    name: str
    aliases: tuple[str, ...]
    description: str
    label: str
    popularity: float
    url: str | None
    qid: str | None
    kind: str | None = None

    def keys(self) -> list[str]:
        return [field.name for field in fields(self)]

    def __getitem__(self, field: str) -> Any:
        return vars(self)[field]


def get_entities(linker: Linker, keys: Sequence[str]) -> list[EntityInfo | None]:
    """Look up several entities with all their aliases, in one pass over the alias table."""
    kb = linker.catalog.kb
    places = kb.alias_places([row for row in map(linker.catalog.row, keys) if 0 <= row < len(kb)])
    return [get_entity(linker, key, alias_places=places) for key in keys]


def get_entity(
    linker: Linker, key: str, *, all_aliases: bool = True, alias_places: np.ndarray | None = None
) -> EntityInfo | None:
    """The entity with this id or old title, unless it was removed. A restriction hides nothing here.

    Without `all_aliases` it has only those that a list states, which saves reading the whole alias table.
    """
    catalog = linker.catalog
    row = catalog.row(key) if isinstance(key, str) and key.isprintable() else NO_ENTITY
    if row == NO_ENTITY or row in catalog.edits.removed:
        return None
    kb, known = catalog.kb, []
    if added := catalog.edits.added.get(row):
        known.append(added)
    if row < len(kb):
        stored = kb.entity(row)._replace(name=kb.title(row), url=kb.url(row) or "")
        known.append(stored._replace(aliases=tuple(kb.aliases(row, alias_places))) if all_aliases else stored)

    def first(field: str) -> Any:
        return next(filter(None, (getattr(entity, field) for entity in known)), getattr(known[0], field))

    names = [name for entity in known for name in _shown_names(catalog, row, entity)]
    for twin in catalog.edits.twins(row):
        records = [catalog.entity(twin), *([kb.entity(twin)] if twin < len(kb) else [])]
        names += [name for entity in records for name in _shown_names(catalog, twin, entity)]
    name, *aliases = dict.fromkeys(names)
    return EntityInfo(
        catalog.key(row),
        name,
        tuple(aliases),
        first("description"),
        first("label"),
        first("popularity"),
        first("url") or None,
        catalog.qid(row),
        *catalog.kinds([row]),
    )


def _shown_names(catalog: Catalog, row: int, entity: Entity) -> list[str]:
    hidden = catalog.edits.hidden_rows
    return [name for name in (entity.name, *entity.aliases) if name and row not in hidden.get(fold(name), ())]


def search(linker: Linker, query: str, limit: int = 10) -> list[tuple[str, float]]:
    """(key, score) of the entities that may be linked and best match an id or a name, best first.

    Scores run from 0 to 1. They order the matches of one query, and are no probabilities.
    """
    if not isinstance(query, str) or not isinstance(limit, int) or limit < 0:
        raise UserError(f"A search takes a string and a limit of 0 or more, not {query!r:.60} and {limit!r}.")
    catalog = linker.catalog
    query = query.strip()[:_MAX_QUERY_LENGTH]
    if not fold(query) or not limit:
        return []
    found = [*_by_exact_name(catalog, query, limit), *_by_title(catalog, query, limit)]
    found += _by_custom_names(linker, query)
    hidden = catalog.edits.hidden_rows.get(fold(query), ())
    found = [(row, score) for row, score in found if row not in hidden]
    row = catalog.row(query) if query.isprintable() else NO_ENTITY
    # A title such as "Mercury" is a name as much as an id, and takes its place among its namesakes.
    if row != NO_ENTITY and row not in dict(found) and catalog.edits.usable(np.array([row]))[0]:
        found.append((row, 1.0))
    best: dict[int, float] = {}
    for row, score in sorted(found, key=lambda match: -match[1]):
        best.setdefault(catalog.edits.survivor(row), score)
    return [(catalog.key(row), score) for row, score in list(best.items())[:limit]]


def _by_exact_name(catalog: Catalog, query: str, limit: int) -> list[tuple[int, float]]:
    """By how often the name meant each entity, and then by popularity."""
    senses = catalog.stored_senses(fold(query))
    usable = catalog.edits.usable
    uses = dict(
        zip(*(part[usable(senses.rows)].tolist() for part in (senses.rows, senses.counts)), strict=True)
    )
    added = catalog.edits.senses(fold(query))
    # As in linking, a new sense stands level with the strongest old one.
    uses |= dict.fromkeys(added[usable(added)][:limit].tolist(), max(uses.values(), default=0))
    popularity = np.array([_popularity(catalog, row) + 1 for row in uses])
    weights = np.array(list(uses.values())) + popularity / popularity.sum()
    return _scaled(list(uses), weights / weights.sum(), _EXACT_NAME)


def _by_title(catalog: Catalog, query: str, limit: int) -> list[tuple[int, float]]:
    if catalog.profiles is None:
        return []
    index, folded, usable = catalog.profiles.title_index, fold(query), catalog.edits.usable
    words, inflected = folded.split(), index.with_all_stems(stems_of(query, catalog.kb.site.language))
    short = np.concatenate([index.with_short_title(folded), inflected, index.with_acronym(folded)])
    short = short[usable(short)][:limit]
    found = _scaled(short.tolist(), 1 / np.arange(1, len(short) + 1), _SHORT_TITLE)
    rows = index.with_words(words)
    rows = rows[usable(rows)][: max(limit, _N_TITLES_READ)].tolist()
    titles = [set(fold(without_qualifier(catalog.kb.title(row))).split()) for row in rows]
    shared = np.array([len(title & set(words)) / len(title | set(words)) for title in titles])
    return found + _scaled(rows, shared, _TITLE_WORDS)


def _by_custom_names(linker: Linker, query: str) -> list[tuple[int, float]]:
    if not linker.gazetteer:
        return []
    (matches,) = linker.gazetteer.match([query])
    # The steep end of the scale is spread out, since a search wants near misses too.
    shares = 1 / (1 + np.exp(-matches.logits / 3))
    best = np.flatnonzero(shares >= _MIN_CUSTOM_SHARE)
    return _scaled(matches.rows[best].tolist(), shares[best], _OWN_NAME)


def _popularity(catalog: Catalog, row: int) -> float:
    added = catalog.edits.added.get(row)
    if added and (added.popularity or row >= len(catalog.kb)):
        return added.popularity
    return float(catalog.kb.popularity[row] or catalog.kb.link_counts[row])


def _scaled(rows: list[int], shares: np.ndarray, bounds: tuple[float, float]) -> list[tuple[int, float]]:
    low, high = bounds
    return list(zip(rows, (low + (high - low) * shares).tolist(), strict=True))
