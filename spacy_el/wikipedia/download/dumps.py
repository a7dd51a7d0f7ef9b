"""Fetches one finished dump of a wiki into a folder: its articles, or its tables."""

import re
import shutil
from dataclasses import asdict
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.storage.folders import naming_full_disk, sole_writer
from spacy_el.storage.store import read_meta, write_meta
from spacy_el.wikipedia.download.mirror import Dump, Mirror
from spacy_el.wikipedia.download.transfer import RemoteFile, unfinished_path
from spacy_el.wikipedia.dump.dump_files import is_dump_file

RECORD_FILE = "download.json"
_KIND, _VERSION = "download", 2


def download_dump(
    wiki: str, folder: Path, mirror: Mirror, *, date: str | None = None, tables: bool = False
) -> Dump:
    """A folder keeps the dump that was begun in it, so that files of several dumps are never mixed."""
    if not re.fullmatch(r"[a-z0-9_]+wik[a-z]+", wiki):
        raise UserError(f'"{wiki}" is not the name of a wiki. Give one such as simplewiki, enwiki or dewiki.')
    if date is not None and not re.fullmatch(r"[0-9]{8}", date := date.replace("-", "")):
        raise UserError("--date is not a date. Write it as YYYYMMDD, or leave it out for the newest dump.")
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, and a dump is a folder. Give another --output.")
    contents, find = ("tables", mirror.tables) if tables else ("articles", mirror.articles)
    dump = _begun_in(folder, wiki, date, contents) or find(wiki, date)
    folder.mkdir(parents=True, exist_ok=True)
    with sole_writer(folder, inside=True), naming_full_disk(folder, folder):
        # Another download may have come and gone since the first look.
        dump = _begun_in(folder, wiki, date, contents) or dump
        write_meta(folder / RECORD_FILE, _KIND, _VERSION, {**asdict(dump), "contents": contents})
        _fetch_missing(dump, folder, mirror)
    return dump


def _fetch_missing(dump: Dump, folder: Path, mirror: Mirror) -> None:
    missing = [file for file in dump.files if _size(folder / file.name) != file.size]
    # While any of these is left, the commands that read the folder refuse it.
    for file in missing:
        unfinished_path(folder / file.name).touch()
    needed = sum(file.size - _size(unfinished_path(folder / file.name)) for file in missing)
    if needed > (free := shutil.disk_usage(folder).free):
        raise UserError(
            f"{dump.wiki} needs {needed / 1e9:,.1f} GB more, and {folder} has {free / 1e9:,.1f} GB free. "
            "Make room, or give another --output."
        )
    for file in missing:
        mirror.client.fetch(f"{mirror.url}/{file.folder}/{file.name}", file, folder)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _begun_in(folder: Path, wiki: str, date: str | None, contents: str) -> Dump | None:
    if not (folder / RECORD_FILE).exists():
        if other := next(filter(is_dump_file, sorted(folder.glob("*"))), None):
            raise UserError(f"{folder} already holds {other.name}, of another dump. Give another --output.")
        return None
    # Version 1 states neither the contents nor each file's folder.
    record = {"contents": "articles", **read_meta(folder / RECORD_FILE, _KIND, _VERSION)}
    if (record["wiki"], record["contents"]) != (wiki, contents) or date not in (None, record["date"]):
        raise UserError(
            f"{folder} holds {record['wiki']} of {record['date']} (its {record['contents']}), "
            "and dumps must not be mixed. Give another --output."
        )
    files = [RemoteFile(**{"folder": f"{wiki}/{record['date']}", **file}) for file in record["files"]]
    return Dump(wiki, record["date"], files)
