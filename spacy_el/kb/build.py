"""Builds knowledge bases: afresh, cut down, or extended."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from spacy_el.kb.columns import AliasUses, EntityColumns, join_values, places_among
from spacy_el.kb.draft import Draft
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.merging import alias_uses, entity_columns, merge_into, moved_redirects
from spacy_el.kb.names import fold, title_of
from spacy_el.kb.records import NO_ENTITY, Alias, AliasSource, Entity, Site
from spacy_el.storage.lexicon import ABSENT
from spacy_el.storage.ragged import Ragged
from spacy_el.storage.texts import Texts


def build_kb(
    entities: Iterable[Entity],
    aliases: Iterable[Alias] = (),
    redirects: Iterable[tuple[str, str]] = (),
    *,
    site: Site | None = None,
) -> KnowledgeBase:
    """Every entity is an alias of itself. Aliases and redirects of unknown entities are left out.

    `redirects` are pairs of keys, already followed to the end. The order of the input changes nothing.
    """
    draft = Draft(site or Site())
    ordered = sorted(entities, key=lambda entity: entity.key)
    draft.add_entities(EntityColumns.of(ordered))
    _add_names(draft, ordered, len(ordered), aliases)
    del ordered
    find, targets = draft.view().row, dict(redirects)
    draft.add_redirects(Texts.of(targets), np.fromiter(map(find, targets.values()), np.int32))
    draft.sort()
    return draft.finish()


def subset_kb(kb: KnowledgeBase, rows: np.ndarray) -> KnowledgeBase:
    """Keep the given rows, in the given order, with their aliases and redirects."""
    new_rows = places_among(rows, len(kb))
    sense_rows = new_rows[kb.parts["alias_rows"]]
    return assemble_kb(kb, entity_columns(kb, rows), sense_rows, moved_redirects(kb, new_rows))


def without_aliases(kb: KnowledgeBase, hidden_rows: Mapping[str, Sequence[int]]) -> KnowledgeBase:
    """Take each folded name from its `hidden_rows`."""
    rows, senses = np.arange(len(kb)), Ragged(kb.parts["alias_rows"].copy(), kb.parts["alias_offsets"])
    for folded, hidden in hidden_rows.items():
        if (number := kb.alias_lexicon.number(folded)) != ABSENT:
            senses[number][np.isin(senses[number], hidden)] = NO_ENTITY
    columns = entity_columns(kb, rows)
    if "aliases" in columns.texts:
        changes = {
            row: join_values(
                name for name in kb.entity(row).aliases if row not in hidden_rows.get(fold(name), ())
            )
            for row in chain.from_iterable(hidden_rows.values())
        }
        columns.texts["aliases"] = columns.texts["aliases"].with_changes(changes)
    return assemble_kb(kb, columns, senses.values, moved_redirects(kb, rows))


def assemble_kb(
    kb: KnowledgeBase, columns: EntityColumns, sense_rows: np.ndarray, redirects: tuple[Texts, np.ndarray]
) -> KnowledgeBase:
    draft = Draft(kb.site)
    draft.lists, draft.taught = kb.lists, kb.taught
    draft.add_entities(columns)
    draft.add_aliases(alias_uses(kb, sense_rows))
    draft.add_redirects(*redirects)
    return draft.finish()


def extend_kb(kb: KnowledgeBase, entities: Iterable[Entity], aliases: Iterable[Alias]) -> KnowledgeBase:
    """Add entities and counts. Known entities keep their rows, and gain the given link counts."""
    known: list[Entity] = []
    new: list[Entity] = []
    for entity in sorted(entities, key=lambda entity: (-entity.link_count, entity.key)):
        (new if kb.row(entity.key) == NO_ENTITY else known).append(entity)
    draft = Draft(kb)
    draft.update_entities(np.array([kb.row(entity.key) for entity in known], int), EntityColumns.of(known))
    draft.add_entities(EntityColumns.of(new))
    _add_names(draft, new + known, len(new), aliases)
    return draft.finish()


def merge_kb(kb: KnowledgeBase, other: KnowledgeBase) -> KnowledgeBase:
    """Extend `kb` by the entities, aliases and redirects of `other`. Its rows stay as they are."""
    if other.identity == kb.identity:
        return kb
    draft = Draft(kb)
    merge_into(draft, other)
    return draft.finish()


def _add_names(draft: Draft, entities: Sequence[Entity], n_new: int, aliases: Iterable[Alias]) -> None:
    """Only the first `n_new` entities need their titles."""
    find = draft.view().row

    def uses() -> Iterator[tuple[str, int, int, int]]:
        for index, entity in enumerate(entities):
            row = find(entity.key)
            if index < n_new:
                yield entity.name or title_of(entity.key), row, 0, AliasSource.TITLE
            for text in entity.aliases:
                yield text, row, 0, AliasSource.LIST
        previous, row = None, NO_ENTITY
        for text, key, count, source in aliases:
            # The aliases of an entity usually come together.
            if key != previous:
                previous, row = key, find(key)
            yield text, row, count, source

    draft.add_aliases(AliasUses.of(uses()))
    other_ids = [(key, find(entity.key)) for entity in entities for key in entity.same_as]
    draft.add_redirects(Texts.of(key for key, _ in other_ids), np.array([row for _, row in other_ids], int))
