"""Replaces what lists stated in a knowledge base, and keeps what was counted."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from spacy_el.kb.columns import LIST_FIELDS, NUMBER_PARTS, EntityColumns, moved_rows, places_among
from spacy_el.kb.draft import Draft
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.merging import alias_uses, entity_columns, merge_into, moved_redirects
from spacy_el.kb.records import NO_ENTITY, AliasSource, EntityFlag

_OWN, _PRIVATE, _OFF_SITE = EntityFlag.OWN.value, EntityFlag.PRIVATE.value, EntityFlag.OFF_SITE.value
_DESCRIBED, _JOINED = EntityFlag.DESCRIBED_BY_ENTRY.value, EntityFlag.JOINED.value


def entry_rows(kb: KnowledgeBase, by_hand: Collection[int]) -> np.ndarray:
    """The entities that exist only because a list has them. Those `by_hand` came from `add_entity`."""
    is_entry = kb.flags & (_OWN | _PRIVATE) == _OWN | _PRIVATE
    is_entry[list(by_hand)] = False
    if "custom_ids" in kb.texts:
        # One that training texts brought in, and that an entry with another id then joined.
        is_joined = kb.texts["custom_ids"].utf8.lengths > 0
        for row in np.flatnonzero(is_entry & is_joined & (kb.link_counts > 0)).tolist():
            is_entry[row] = kb.key(row) in kb.entity(row).custom_ids
    return np.flatnonzero(is_entry)


def with_new_lists(
    kb: KnowledgeBase,
    lists: Sequence[KnowledgeBase],
    by_hand: Collection[int],
    join: Callable[[KnowledgeBase, np.ndarray], Sequence[KnowledgeBase]],
) -> tuple[KnowledgeBase, np.ndarray]:
    """Return the new knowledge base, and the new row of each old entity, which is NO_ENTITY if it departed.

    An entry lives on if a new list has its id, as an id or under `same_as`. `join` gets what is left without
    the old lists, and each old entity's row in that, and returns `lists` as they are to be merged.
    """
    is_replaced = np.zeros(len(kb), bool)
    is_replaced[entry_rows(kb, by_hand)] = True
    for row in np.flatnonzero((kb.flags & _PRIVATE > 0) & ~is_replaced).tolist():
        is_replaced[row] = any(kb.key(row) in new_list.key_lexicon for new_list in lists)
    kept, replaced = np.flatnonzero(~is_replaced), np.flatnonzero(is_replaced)
    rows = places_among(kept, len(kb))

    draft = _without_lists(kb, rows, by_hand)
    for new_list in join(draft.view(), rows):
        merge_into(draft, new_list)
    draft.site = kb.site
    listed, successors = draft.view(), np.full(len(kb), NO_ENTITY, np.int32)
    for row in replaced.tolist():
        if (found := listed.row(kb.key(row))) != NO_ENTITY and listed.flags[found] & _OWN:
            rows[row] = successors[row] = found
    _add_counts(draft, kb, successors)
    sorted_rows = draft.sort()
    return draft.finish(), moved_rows(rows, sorted_rows)


def _without_lists(kb: KnowledgeBase, rows: np.ndarray, by_hand: Collection[int]) -> Draft:
    """The entities with a place in `rows`, less the names and ids of the entries that joined them."""
    kept = np.flatnonzero(rows != NO_ENTITY)
    is_joined = (kb.flags & _OWN > 0) & (rows != NO_ENTITY)
    is_joined[list(by_hand)] = False
    joined = np.flatnonzero(is_joined)
    columns = entity_columns(kb, kept)
    columns.numbers["flags"][rows[joined]] &= 0xFF ^ (_OWN | _DESCRIBED | _JOINED)
    # An article's URL follows from its key. Any other entity has only the stored one.
    cleared = dict.fromkeys((*LIST_FIELDS, "label"), joined)
    cleared["url"] = joined[kb.flags[joined] & (_PRIVATE | _OFF_SITE) == 0]
    cleared["description"] = joined[kb.flags[joined] & _DESCRIBED > 0]
    cleared["name"] = joined[kb.flags[joined] & _JOINED > 0]
    for field in cleared.keys() & columns.texts.keys():
        columns.texts[field] = columns.texts[field].with_changes(
            dict.fromkeys(rows[cleared[field]].tolist(), "")
        )
    draft = Draft(kb.site)
    draft.add_entities(columns)

    senses, sources = kb.parts["alias_rows"], kb.parts["alias_sources"].copy()
    sources[is_joined[senses]] &= 0xFF ^ AliasSource.LIST.value
    sense_rows = np.where((sources > 0) | (kb.parts["alias_counts"] > 0), rows[senses], NO_ENTITY)
    draft.add_aliases(replace(alias_uses(kb, sense_rows), sources=sources[sense_rows != NO_ENTITY]))

    other_ids = {key for row in joined.tolist() for key in kb.entity(row).same_as}
    keys, targets = moved_redirects(kb, rows)
    draft.add_redirects(keys, np.where([key in other_ids for key in keys], NO_ENTITY, targets))
    return draft


def _add_counts(draft: Draft, kb: KnowledgeBase, rows: np.ndarray) -> None:
    """Give each entity's links, and the names that they used, to the draft's entity in `rows`."""
    moved = np.flatnonzero(rows != NO_ENTITY)
    numbers = {part: np.zeros(len(moved), dtype) for part, (_, dtype) in NUMBER_PARTS.items()}
    numbers["link_counts"] = kb.link_counts[moved]
    draft.update_entities(rows[moved], EntityColumns(entity_columns(kb, moved).keys, numbers, {}))
    uses = alias_uses(kb, np.where(kb.parts["alias_counts"] > 0, rows[kb.parts["alias_rows"]], NO_ENTITY))
    draft.add_aliases(replace(uses, sources=np.full_like(uses.sources, AliasSource.LINK)))
