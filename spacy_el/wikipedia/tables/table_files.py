"""Finds the tables of one wiki among some files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.kb.records import Site
from spacy_el.storage.store import digest, fingerprint
from spacy_el.wikipedia.dump.dump_files import SQL_TABLES, UNFINISHED_SUFFIX
from spacy_el.wikipedia.dump.sql import database_name

_TABLE = re.compile(
    r"(?:(?P<wiki>[a-z_]+)-\w+-)?(?P<table>page|page_props|redirect)\.sql(?:\.(?:gz|bz2|xz))?"
    r"|clickstream(?:-(?P<clicked>[a-z_]+)-[\d-]+)?\.tsv(?:\.(?:gz|bz2|xz))?"
)
_DATABASE = re.compile(r"([a-z_]+?)(wiki(?:books|news|quote|source|versity|voyage)?|wiktionary)")


@dataclass(frozen=True)
class TableFiles:
    """`wiki` is like "enwiki", or empty where the files do not say. Each clickstream is one month."""

    wiki: str
    sql: dict[str, Path]
    clickstreams: tuple[Path, ...]

    @property
    def site(self) -> Site:
        if not (found := _DATABASE.fullmatch(self.wiki)):
            return Site()
        code, project = found[1].replace("_", "-"), "wikipedia" if found[2] == "wiki" else found[2]
        return Site("en" if code == "simple" else code, f"https://{code}.{project}.org/wiki/")

    @property
    def fingerprint(self) -> str:
        return digest(*map(fingerprint, sorted([*self.sql.values(), *self.clickstreams])))


def is_table(path: Path) -> bool:
    return bool(_TABLE.fullmatch(path.name.removesuffix(UNFINISHED_SUFFIX)))


def find_tables(paths: Iterable[Path]) -> TableFiles:
    """`paths` have all passed `is_table`."""
    sql: dict[str, Path] = {}
    clickstreams: dict[str, Path] = {}
    wikis: dict[str, Path] = {}
    for path in sorted({path.absolute() for path in paths}):
        if not (found := _TABLE.fullmatch(path.name)):
            raise UserError(f"{path} is an unfinished download. Run `spacy-el download` again to finish it.")
        table = found["table"]
        if wiki := (table and database_name(path)) or found["wiki"] or found["clicked"]:
            wikis.setdefault(wiki, path)
        if len(wikis) > 1:
            first, second = (f"{file} is of {name}" for name, file in wikis.items())
            raise UserError(f"{first}, but {second}. Give the tables of one wiki, in a folder of their own.")
        same = (
            sql.setdefault(table, path) if table else clickstreams.setdefault(path.name.split(".")[0], path)
        )
        if same != path:
            raise UserError(f"{same} and {path} are both a {table or 'clickstream'} table. Give only one.")
    if missing := [table for table in SQL_TABLES if table not in sql]:
        raise UserError(
            f"The sources have no {' and no '.join(missing)} table, "
            f"such as enwiki-latest-{missing[0]}.sql.gz. "
            "Fetch them all with `spacy-el download WIKI --tables -o DIR`."
        )
    return TableFiles(next(iter(wikis), ""), sql, tuple(clickstreams.values()))
