"""Copies a knowledge base into a draft, joining the entities that both have."""

from dataclasses import replace

import numpy as np

from spacy_el.errors import UserError
from spacy_el.kb.columns import NUMBER_PARTS, AliasUses, EntityColumns, join_values
from spacy_el.kb.draft import Draft
from spacy_el.kb.entity_resolution import match_entities
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import NO_ENTITY, AliasSource, EntityFlag
from spacy_el.storage.ragged import Ragged
from spacy_el.storage.texts import Texts


def merge_into(draft: Draft, other: KnowledgeBase, *, mend_titles: bool = False) -> np.ndarray:
    """Returns the row that each entity of `other` now has, or NO_ENTITY. See `match_entities`."""
    if not len(draft):
        draft.site = other.site
    draft.taught |= other.taught
    for name, record in other.lists.items():
        # Two folders may each have a list of this name.
        while name in draft.lists and set(draft.lists[name]["ids"]).isdisjoint(record["ids"]):
            name = f"another {name}"
        draft.lists[name] = record
    columns = entity_columns(other, np.arange(len(other)))
    rows = match_entities(draft.view(), other, columns.keys, mend_titles=mend_titles)
    _copy(draft, other, columns, rows)
    return rows


def join_into(draft: Draft, other: KnowledgeBase, rows: np.ndarray) -> None:
    """Merge each entity of `other` into the draft's entity in `rows`, or leave it out for NO_ENTITY."""
    columns = entity_columns(other, np.arange(len(other)))
    # What a list says of a twin would overrule what is known of its survivor.
    emptied = dict.fromkeys(other.own_rows[rows[other.own_rows] != NO_ENTITY].tolist(), "")
    for field in columns.texts.keys() & {"description", "label", "url"}:
        columns.texts[field] = columns.texts[field].with_changes(emptied)
    _copy(draft, other, columns, rows)


def _copy(draft: Draft, other: KnowledgeBase, columns: EntityColumns, rows: np.ndarray) -> None:
    known = draft.view()
    # Of the entities that share a new row, the most prominent gives it its key.
    targets, firsts = np.unique(rows, return_index=True)
    founders = firsts[targets >= len(known)]
    joins = rows != NO_ENTITY
    joins[founders] = False
    joiners = np.flatnonzero(joins)

    new = columns.take(founders)
    if other.site.url_prefix != draft.site.url_prefix:
        new = _off_site(new, other, founders, known)
    draft.add_entities(new)
    draft.update_entities(rows[joiners], _with_own_names(columns.take(joiners), other, joiners, known, rows))
    draft.rename(_newer_names(other, joiners, known, rows))

    senses = other.parts["alias_rows"]
    sources = other.parts["alias_sources"].copy()
    # An entity has one title. That of a joiner is a mere alias.
    sources[joins[senses]] &= 0xFF ^ AliasSource.TITLE.value
    sources[(sources == 0) & (other.flags[senses] & EntityFlag.OWN.value > 0)] = AliasSource.LIST
    uses = alias_uses(other, rows[senses])
    draft.add_aliases(replace(uses, sources=sources[rows[senses] != NO_ENTITY]))
    keys, redirect_rows = moved_redirects(other, rows)
    draft.add_redirects(
        columns.keys.take(joiners).followed_by(keys), np.concatenate([rows[joiners], redirect_rows])
    )


def entity_columns(kb: KnowledgeBase, rows: np.ndarray) -> EntityColumns:
    stored = {**kb.parts, "popularity": kb.popularity}
    return EntityColumns(
        Texts.of(kb.key_lexicon.texts(kb.parts["key_of_row"][rows])),
        {part: stored[part][rows] for part in NUMBER_PARTS},
        {field: texts.take(rows) for field, texts in kb.texts.items()},
    )


def alias_uses(kb: KnowledgeBase, sense_rows: np.ndarray) -> AliasUses:
    """`sense_rows` takes the place of `parts["alias_rows"]`, with NO_ENTITY for what is left out."""
    parts, kept = kb.parts, sense_rows != NO_ENTITY
    numbers = Ragged(sense_rows, parts["alias_offsets"]).owners[kept]
    is_first = np.diff(numbers, prepend=-1) > 0
    return AliasUses(
        Texts.of(kb.alias_lexicon.texts(numbers[is_first])),
        np.cumsum(is_first) - 1,
        sense_rows[kept],
        parts["alias_counts"][kept],
        parts["alias_lowercase_counts"][kept],
        parts["alias_sources"][kept],
    )


def moved_redirects(kb: KnowledgeBase, new_rows: np.ndarray) -> tuple[Texts, np.ndarray]:
    rows = new_rows[kb.parts["redirect_rows"]]
    kept = np.flatnonzero(rows != NO_ENTITY)
    return Texts.of(kb.redirect_lexicon.texts(kept)), rows[kept]


def _off_site(
    new: EntityColumns, other: KnowledgeBase, rows: np.ndarray, known: KnowledgeBase
) -> EntityColumns:
    """Spell out the URLs, and give a key that means something else here its language, as in "de:Gift"."""
    taken = [index for index, key in enumerate(new.keys) if known.row(key) != NO_ENTITY]
    keys = new.keys.with_changes({index: f"{other.site.language}:{new.keys[index]}" for index in taken})
    names = new.texts.get("name", Texts.empty(len(rows)))
    texts = new.texts | {"name": names.with_changes({index: other.title(rows[index]) for index in taken})}
    if other.site.url_prefix is not None:
        texts["url"] = Texts.of(other.url(row) or "" for row in rows.tolist())
    flags = new.numbers["flags"].copy()
    flags[flags & EntityFlag.PRIVATE.value == 0] |= EntityFlag.OFF_SITE.value
    return EntityColumns(keys, new.numbers | {"flags": flags}, texts)


def _newer_names(
    other: KnowledgeBase, joiners: np.ndarray, known: KnowledgeBase, rows: np.ndarray
) -> dict[int, str]:
    """A list's entry renames the user's entity with the same id. An article that it names keeps its title."""
    names = {}
    for index in joiners[other.flags[joiners] & EntityFlag.OWN.value > 0].tolist():
        row, entry = int(rows[index]), other.entity(index)
        is_known = row < len(known) and (known.flags[row] & EntityFlag.PRIVATE or known.is_joined(row))
        has_same_id = is_known and known.key(row) == entry.key
        if entry.flags & EntityFlag.JOINED:
            if is_known and not has_same_id:
                raise UserError(
                    f'"{known.key(row)}" and "{entry.key}" are both joined to "{known.stored_key(row)}". '
                    "Build from their lists, rather than from knowledge bases that hold them."
                )
            names[row] = other.title(index)
        elif entry.name and has_same_id:
            names[row] = entry.name
    return names


def _with_own_names(
    given: EntityColumns, other: KnowledgeBase, joiners: np.ndarray, known: KnowledgeBase, rows: np.ndarray
) -> EntityColumns:
    """A list's entry that joins an entity brings its name as an alias, and its id as another id."""
    aliases, other_ids, custom_ids = {}, {}, {}
    for index in np.flatnonzero(given.numbers["flags"] & EntityFlag.OWN.value).tolist():
        entity, row = other.entity(joiners[index]), rows[joiners[index]]
        aliases[index] = join_values([other.title(joiners[index]), *entity.aliases])
        ids = [entity.key, *entity.same_as]
        other_ids[index] = join_values(
            key for key in ids if row >= len(known) or key != known.stored_key(row)
        )
        custom_ids[index] = join_values(
            [entity.key] * bool(entity.flags & EntityFlag.PRIVATE) + [*entity.custom_ids]
        )
    changed = {
        field: given.texts.get(field, Texts.empty(len(joiners))).with_changes(changes)
        for field, changes in (("aliases", aliases), ("same_as", other_ids), ("custom_ids", custom_ids))
    }
    return replace(given, texts=given.texts | changed)
