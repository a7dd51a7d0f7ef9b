"""Opens what `spacy-el kb build` is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.profiles import Profiles
from spacy_el.convert.entity_sources import read_source
from spacy_el.errors import UserError
from spacy_el.gazetteer.name_index import NameIndex, stored_name_index
from spacy_el.kb.build import build_kb, extend_kb, subset_kb
from spacy_el.kb.draft import Draft
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.merging import join_into
from spacy_el.kb.records import NO_ENTITY, Entity, EntityFlag, Site
from spacy_el.readers.column_maps import Columns
from spacy_el.storage.store import META_FILE
from spacy_el.wikipedia.tables.table_files import TableFiles, find_tables, is_table

PROFILES_FOLDER = "profiles"


@dataclass(frozen=True)
class SourcePaths:
    tables: TableFiles | None
    folders: list[Path]
    lists: list[Path]


@dataclass(frozen=True)
class Source:
    """`rows` gives the row of `kb` for each entry of `profiles`, or NO_ENTITY, where the two differ."""

    kb: KnowledgeBase
    profiles: Profiles | None = None
    names: NameIndex | None = None
    rows: np.ndarray | None = None


def sort_sources(paths: Sequence[Path]) -> SourcePaths:
    tables: list[Path] = []
    folders: list[Path] = []
    lists: list[Path] = []
    for path in dict.fromkeys(paths):
        if not path.exists():
            raise UserError(f"{path} does not exist. Check the path.")
        if not path.is_dir():
            (tables if is_table(path) else lists).append(path)
        # spaCy's own knowledge base, within a pipeline.
        elif (path / "config.cfg").is_file() and (path / META_FILE).is_file():
            lists.append(path)
        elif (path / META_FILE).is_file():
            folders.append(path)
        elif (path / "kb" / META_FILE).is_file():
            folders.append(path / "kb")
        elif found := list(filter(is_table, path.iterdir())):
            tables += found
        else:
            lists.append(path)
    return SourcePaths(find_tables(tables) if tables else None, folders, lists)


def open_folder(path: Path) -> Source:
    kb, folder = KnowledgeBase.open(path), path / PROFILES_FOLDER
    profiles = Profiles.open(folder) if folder.is_dir() else None
    if profiles is not None and profiles.meta["kb"] != kb.identity:
        raise UserError(f"{folder} belongs to another knowledge base. Build {path} again.")
    return Source(kb, profiles, stored_name_index(kb))


def open_list(path: Path, language: str, columns: Columns = ()) -> Source:
    entities, aliases = read_source(path, language, columns)
    try:
        return Source(build_kb(map(_as_own, entities), aliases, site=Site(language)))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def source_of_catalog(catalog: Catalog) -> Source:
    """A linker's entities as they stand: added ones too, merged ones as one, and only those it may link."""
    kb, edits, n_stored = catalog.kb, catalog.edits, len(catalog.kb)
    if edits.added:
        entities = [
            one.entity._replace(aliases=(one.name, *one.entity.aliases)) if one.row < n_stored else one.entity
            for one in edits.added.values()
        ]
        kb = extend_kb(kb, map(_as_own, entities), ())
        edits = edits.moved_to(kb)
    survivors = np.arange(len(kb))
    survivors[list(edits.merged)] = list(edits.merged.values())
    is_survivor = survivors == np.arange(len(kb))
    kept = np.flatnonzero(edits.usable(survivors) & is_survivor)
    rows = np.full(len(kb), NO_ENTITY)
    rows[kept] = np.arange(len(kept))
    rows = rows[survivors]
    if len(kept) < len(kb):
        draft = Draft(subset_kb(kb, kept))
        if edits.merged:
            join_into(draft, kb, np.where(is_survivor, NO_ENTITY, rows))
        kb = draft.finish()
    return Source(kb, catalog.profiles, catalog.names, rows[:n_stored])


def _as_own(entity: Entity) -> Entity:
    return entity._replace(flags=entity.flags | EntityFlag.OWN | EntityFlag.PRIVATE | EntityFlag.LISTED)
