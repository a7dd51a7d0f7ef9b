"""Finds the files of a dump from what the user typed."""

import glob
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from spacy_el.errors import UserError

SQL_TABLES = ("page_props", "page", "redirect")

_SQL = re.compile(r"(?:^|[-_.])(page_props|[a-z]+)\.sql(?:\.(?:gz|bz2|xz))?$")
_COMPANION = re.compile(
    r"multistream-index|(?i:(?:md5|sha1|sha256)sums)|^_SUCCESS$|^dumpstatus\.json$|-rss\.xml$"
    r"|^download\.json$|^clickstream-.*\.tsv"
)
_XML = re.compile(r"\.xml(?:-p\d+p\d+[\w-]*)?(?:\.(?:bz2|gz|xz|7z))?$|\.bz2$", re.I)
_JSONL = re.compile(r"\.(?:jsonl|ndjson)(?:\.(?:bz2|gz|xz))?$", re.I)
# What `download` calls a file until its checksum has passed.
UNFINISHED_SUFFIX = ".partial"


@dataclass(frozen=True)
class DumpFiles:
    xml: tuple[Path, ...]
    # By table name.
    sql: dict[str, Path]
    jsonl: tuple[Path, ...] = ()


def find_files(sources: Iterable[str | Path]) -> DumpFiles:
    """Each source is a file, a folder or a glob. Parts come in the order of their numbers."""
    sources = list(sources)
    xml: dict[Path, Path] = {}
    jsonl: dict[Path, Path] = {}
    sql: dict[str, Path] = {}
    for source in sources:
        for path, is_named in _expand(source):
            if path.name.endswith(UNFINISHED_SUFFIX):
                raise UserError(
                    f"{path} is an unfinished download. Run `spacy-el download` again to finish it."
                )
            if table := _SQL.search(path.name):
                if table[1] in SQL_TABLES and not sql.setdefault(table[1], path).samefile(path):
                    raise UserError(f"{sql[table[1]]} and {path} are both a {table[1]} table. Give only one.")
            elif _JSONL.search(path.name):
                # A folder may hold test data too, so JSONL counts only where it is named.
                if is_named:
                    jsonl.setdefault(path.resolve(), path)
            elif not _COMPANION.search(path.name) and (is_named or _XML.search(path.name)):
                xml.setdefault(path.resolve(), path)
    if not xml and not jsonl:
        raise UserError(
            f"There is no XML dump in {', '.join(map(str, sources))}. "
            "Give a file such as enwiki-latest-pages-articles-multistream.xml.bz2, or its folder."
        )
    return DumpFiles(tuple(sorted(xml.values(), key=_natural_order)), sql, tuple(sorted(jsonl.values())))


def is_dump_file(path: Path) -> bool:
    return bool(_XML.search(path.name) or _SQL.search(path.name) or path.name.startswith("clickstream-"))


def _expand(source: str | Path) -> list[tuple[Path, bool]]:
    """The files, each with whether the user chose it rather than its folder."""
    path = Path(source).expanduser()
    matches = [path] if path.exists() else [Path(match) for match in glob.glob(str(path), recursive=True)]
    if not matches:
        raise UserError(f"{source} does not exist. Check the path, or fetch a dump with `spacy-el download`.")
    files = []
    for match in matches:
        if match.is_dir():
            files += [(file, False) for file in match.iterdir() if file.is_file() and file.name[0] != "."]
        elif match.is_file():
            files.append((match, True))
        else:
            raise UserError(f"{match} is not a regular file. A dump is read more than once: save it first.")
    return files


def _natural_order(path: Path) -> tuple[str, Path]:
    return re.sub(r"\d+", lambda number: number[0].zfill(12), path.name), path
