"""Opens what `spacy-el kb build` is given."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spacy_el.catalog.baking import edited_kb
from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.profiles import Profiles
from spacy_el.convert.entity_sources import read_source
from spacy_el.errors import UserError
from spacy_el.gazetteer.name_index import NameIndex, stored_name_index
from spacy_el.kb.build import build_kb
from spacy_el.kb.comparing import spread_rows
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import Alias, Entity, Site
from spacy_el.readers.column_maps import Column, Columns
from spacy_el.readers.entity_lists import OWN_ENTITY
from spacy_el.storage.store import META_FILE
from spacy_el.wikipedia.tables.table_files import TableFiles, find_tables, is_table

PROFILES_FOLDER = "profiles"
# Enough to know a list again, and to tell whether most of it has gone.
_N_REMEMBERED_IDS = 200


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


def open_list(path: Path, language: str, columns: Columns, earlier: Mapping[str, Any]) -> Source:
    """`earlier` are the `lists` of an earlier knowledge base, whose columns hold unless others are given."""
    remembered = None if columns else _read_as_before(path, language, earlier)
    columns, (entities, aliases) = remembered or (columns, read_source(path, language, columns))
    try:
        own = (entity._replace(flags=entity.flags | OWN_ENTITY) for entity in entities)
        kb = build_kb(own, aliases, site=Site(language))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    ids = [entities[place].key for place in spread_rows(len(entities), _N_REMEMBERED_IDS)]
    kb.meta["lists"] = {path.name: {"columns": list(map(astuple, columns)), "ids": ids}}
    return Source(kb)


def _read_as_before(
    path: Path, language: str, earlier: Mapping[str, Any]
) -> tuple[Columns, tuple[list[Entity], list[Alias]]] | None:
    """With the columns of an earlier list that has this file's name or some of its ids, if they still fit."""
    for name in sorted(earlier, key=lambda name: name != path.name):
        if columns := [Column(*column) for column in earlier[name]["columns"]]:
            with suppress(UserError):
                entities, aliases = read_source(path, language, columns)
                if name == path.name or {entity.key for entity in entities} & set(earlier[name]["ids"]):
                    return columns, (entities, aliases)
    return None


def source_of_catalog(catalog: Catalog) -> Source:
    kb, rows = edited_kb(catalog.edits)
    return Source(kb, catalog.profiles, catalog.names, rows)
