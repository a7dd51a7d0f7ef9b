"""PPRforNED (Pershina et al. 2015): candidates for each mention of AIDA, one file a document."""

import io
import re
import tarfile
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

from spacy_el.errors import UserError
from spacy_el.kb.titles import key_of_title
from spacy_el.readers.text_files import MAX_CHARACTERS, open_bytes, refuse_pipe, too_long
from spacy_el.storage.store import META_FILE

_TEXT = re.compile(r"\torigText:([^\t\r\n]+)")
_URL = re.compile(r"\turl:([^\t\r\n]+)")
_IN_COUNT = re.compile(r"\tinCount:(\d{1,15})\b")
_key_of_url = lru_cache(maxsize=1 << 16)(key_of_title)


@dataclass(frozen=True)
class ListedMention:
    """`candidates` maps keys to the number of links to them. The file's gold answer is never read."""

    text: str
    candidates: dict[str, float] = field(default_factory=dict)


def is_pprforned(path: Path) -> bool:
    if path.is_dir():
        return not (path / META_FILE).exists()
    refuse_pipe(path)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return any(_document_number(name) is not None for name in archive.namelist())
    with open_bytes(path) as stream:
        return stream.read(262).endswith(b"ustar")


def read_pprforned(path: Path, numbers: Collection[int]) -> dict[int, list[ListedMention]]:
    """The listed mentions of the documents with these numbers, from a folder, a tar file or a zip file."""
    listed = {}
    try:
        for name, open_file in _files(path):
            if (number := _document_number(name)) is not None and number in numbers:
                with open_file() as file:
                    listed[number] = _parse(name, file.read(MAX_CHARACTERS + 1))
    except (tarfile.TarError, zipfile.BadZipFile, UnicodeDecodeError) as error:
        raise UserError(f"{path} is truncated or damaged ({error}). Download it again.") from None
    return listed


def match_mentions(
    texts: Sequence[str], listed: Sequence[ListedMention]
) -> list[ListedMention | None] | None:
    """Pair a document's mentions with the listed ones, which have no offsets and leave some out.

    None where the listed mentions are not the document's.
    """
    matches: list[ListedMention | None] = []
    n_matched = 0
    for text in texts:
        found = n_matched < len(listed) and "".join(listed[n_matched].text.split()) == "".join(text.split())
        matches.append(listed[n_matched] if found else None)
        n_matched += found
    return matches if n_matched == len(listed) else None


def _files(path: Path) -> Iterator[tuple[str, Callable[[], Any]]]:
    """The place of each file in a folder or an archive, and how to open it."""
    if path.is_dir():
        for file in filter(Path.is_file, sorted(path.rglob("[0-9]*"))):
            yield file.as_posix(), partial(open_bytes, file)
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            yield from ((f"{path}/{name}", partial(archive.open, name)) for name in archive.namelist())
    else:
        with open_bytes(path) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            for member in filter(tarfile.TarInfo.isfile, tar):
                yield f"{path}/{member.name}", partial(tar.extractfile, member)


def _document_number(name: str) -> int | None:
    stem = PurePosixPath(name).name
    return int(stem) if re.fullmatch(r"[0-9]{1,9}", stem) else None


def _parse(name: str, content: bytes) -> list[ListedMention]:
    if len(content) > MAX_CHARACTERS:
        raise too_long(name)
    mentions: list[ListedMention] = []
    for number, line in enumerate(io.StringIO(content.decode("utf-8-sig"), newline=None), 1):
        if line.startswith("ENTITY\t") and (text := _TEXT.search(line)):
            mentions.append(ListedMention(text[1]))
        elif (
            line.startswith("CANDIDATE\t")
            and mentions
            and (url := _URL.search(line))
            and (count := _IN_COUNT.search(line))
        ):
            candidates, key = mentions[-1].candidates, _key_of_url(url[1])
            candidates[key] = max(float(count[1]), candidates.get(key, 0.0))
        elif line.strip():
            raise UserError(
                f"{name}, line {number} is neither an ENTITY with origText nor one of its CANDIDATE lines "
                "with url and inCount. Download PPRforNED again."
            )
    return mentions
