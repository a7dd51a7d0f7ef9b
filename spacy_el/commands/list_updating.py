"""`spacy-el entities update`: gives a linker new versions of its lists, and keeps what it was taught."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.counting import carry_profiles
from spacy_el.catalog.edits import Edits
from spacy_el.commands.kb_sources import PROFILES_FOLDER, open_folder, open_list, sort_sources
from spacy_el.errors import UserError
from spacy_el.gazetteer.name_index import NAMES_FOLDER, build_name_index
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import NO_ENTITY, EntityFlag
from spacy_el.kb.updating import entry_rows, with_new_lists
from spacy_el.linking.linker import Linker
from spacy_el.readers.column_maps import Columns
from spacy_el.training.finetune.history import History

_STATED_FIELDS = ("description", "label", "url", "popularity", "qid")


def update_lists(
    linker: Linker, paths: Sequence[Path], columns: Columns, scratch: Path
) -> tuple[Linker, list[str]]:
    """Return the updated linker, which maps files in `scratch`, and lines that say what changed."""
    old, network, space = linker.catalog, linker.network, linker.topic_space
    if old.profiles is None or space is None or network.ranker is None:
        raise UserError("This linker knows its entities only by learned rows, and so cannot take a new list.")
    lists = _open_lists(paths, old.kb.site.language, columns)
    kb, rows = with_new_lists(old.kb, lists, old.edits.by_hand)
    entries = entry_rows(old.kb, old.edits.by_hand)
    if len(entries) and (rows[entries] == NO_ENTITY).all():
        raise UserError(
            f"The new list has none of the {len(entries):,} ids of the old one, such as "
            f"{old.kb.key(int(entries[0]))!r}. Check the file and --columns, or give old ids under `same_as`."
        )
    kb = History.of(old.kb).written_into(kb)
    kb.save(scratch)
    carry_profiles(kb, space, network.tokenizer, [(old.profiles, rows)]).save(scratch / PROFILES_FOLDER)
    if (names := build_name_index(kb, network, base=old.names)) is not None:
        names.save(scratch / NAMES_FOLDER)

    updated = linker.with_kb(scratch)
    updated.catalog.edits = _moved_edits(old, kb, rows, lists)
    tuned_rows = {old.kb.row(key) for key in linker.fine_tuned_entities} - {NO_ENTITY}
    updated.fine_tuned_entities = frozenset(kb.key(rows[row]) for row in tuned_rows if rows[row] != NO_ENTITY)
    return updated, list(_changes(old.kb, updated.catalog, rows, entries))


def _open_lists(paths: Sequence[Path], language: str, columns: Columns) -> list[KnowledgeBase]:
    found = sort_sources(paths)
    built = [open_folder(path).kb for path in found.folders]
    if found.tables or any(len(entry_rows(kb, ())) < len(kb) for kb in built):
        raise UserError("Give the lists themselves, or a knowledge base that was built from lists alone.")
    return built + [open_list(path, language, columns).kb for path in found.lists]


def _moved_edits(old: Catalog, kb: KnowledgeBase, rows: np.ndarray, lists: Sequence[KnowledgeBase]) -> Edits:
    """The edits stay, but none hides a new name, or the entry of an entity that was added by hand."""
    edits = old.edits.renumbered(kb, rows)
    removed, allowed = set(edits.removed), None if edits.allowed is None else edits.allowed.copy()
    for old_row, earlier in old.edits.added.items():
        row = rows[old_row] if old_row < len(old.kb) else kb.row(earlier.key)
        if (added := edits.added.get(int(row))) is None:
            continue
        entity = added.entity._replace(key=kb.key(row))
        if added.row in edits.by_hand and any(one.row(added.key) != NO_ENTITY for one in lists):
            edits.by_hand.discard(added.row)
            listed = kb.entity(added.row)._asdict()
            entity = entity._replace(
                name=kb.title(row), **{f: listed[f] for f in _STATED_FIELDS if listed[f]}
            )
        elif old_row < len(old.kb) and entity.name == old.kb.title(old_row):
            entity = entity._replace(name=kb.title(row))
        edits.add(replace(added, entity=entity))
    edits.removed, edits.allowed = removed, allowed
    return edits


def _changes(old: KnowledgeBase, new: Catalog, rows: np.ndarray, entries: np.ndarray) -> Iterator[str]:
    kb, survivors = new.kb, [row for row in entries.tolist() if rows[row] != NO_ENTITY]
    is_new = kb.flags & EntityFlag.OWN.value > 0
    former = rows[old.own_rows]
    is_new[former[former != NO_ENTITY]] = False
    by_hand = (row for row in new.edits.added if row >= len(kb) or row in new.edits.by_hand)
    groups = {
        "new": [kb.key(row) for row in np.flatnonzero(is_new).tolist()],
        "departed": [old.key(row) for row in np.flatnonzero(rows == NO_ENTITY).tolist()],
        "renamed": [kb.key(rows[row]) for row in survivors if kb.title(rows[row]) != old.title(row)],
        "not listed, and kept because an edit added them": [
            new.key(row) for row in by_hand if row not in new.edits.removed
        ],
    }
    for what, keys in groups.items():
        if keys:
            yield f"{what}: {len(keys):,}, such as {keys[0]!r}"
