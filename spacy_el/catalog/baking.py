"""Makes edits part of a knowledge base."""

import numpy as np

from spacy_el.catalog.edits import Edits
from spacy_el.catalog.moving import moved_edits
from spacy_el.kb.build import extend_kb, subset_kb, without_aliases
from spacy_el.kb.columns import EntityColumns, places_among
from spacy_el.kb.draft import Draft
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.merging import join_into
from spacy_el.kb.records import NO_ENTITY, Entity, EntityFlag
from spacy_el.readers.entity_lists import OWN_ENTITY


def edited_kb(edits: Edits) -> tuple[KnowledgeBase, np.ndarray]:
    """The entities as they stand: added ones too, merged ones as one, and only those that may be linked.

    With it comes the new row of each stored entity, or NO_ENTITY.
    """
    kb, n_stored = edits.kb, len(edits.kb)
    if edits.added:
        kb = extend_kb(kb, (_as_entry(edits, row) for row in edits.added), ())
        edits = moved_edits(edits, kb)
    survivors = np.arange(len(kb))
    survivors[list(edits.merged)] = list(map(edits.survivor, edits.merged))
    is_survivor = survivors == np.arange(len(kb))
    kept = np.flatnonzero(edits.usable(survivors) & is_survivor)
    rows = places_among(kept, len(kb))[survivors]
    if edits.hidden_rows:
        kb = without_aliases(kb, edits.hidden_rows)
    draft = Draft(subset_kb(kb, kept) if len(kept) < len(kb) else kb)
    private = (row for row in edits.added if kb.flags[row] & EntityFlag.PRIVATE and is_survivor[row])
    if names := {int(rows[row]): edits.added[row].name for row in private if rows[row] != NO_ENTITY}:
        draft.rename(names)
    if edits.merged:
        join_into(draft, kb, np.where(is_survivor, NO_ENTITY, rows))
        # As mere redirects, their ids would pass for the survivor's own.
        twins = [row for row in edits.merged if not is_survivor[row] and rows[row] != NO_ENTITY]
        other_ids = [Entity(kb.key(row), same_as=(kb.key(row),)) for row in twins]
        draft.update_entities(rows[twins], EntityColumns.of(other_ids))
    return draft.finish() if names or len(kept) < len(kb) else kb, rows[:n_stored]


def _as_entry(edits: Edits, row: int) -> Entity:
    entity = edits.added[row]._replace(flags=OWN_ENTITY)
    if row >= len(edits.kb):
        return entity
    # Of a stated name and a stored one, whichever is not the title stays an alias.
    names = {entity.name, edits.kb.title(row)}
    return entity._replace(aliases=(*sorted(names), *entity.aliases) if len(names) > 1 else entity.aliases)
