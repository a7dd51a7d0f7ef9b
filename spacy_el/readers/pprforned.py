"""PPRforNED (Pershina et al. 2015): candidates for each mention of AIDA, one file a document."""

import io
import re
import tarfile
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePosixPath

from spacy_el.errors import UserError
from spacy_el.kb.titles import key_of_title
from spacy_el.readers.text_files import MAX_CHARACTERS, numbered_lines, open_bytes, refuse_pipe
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
    try:
        return {number: _parse(name, lines) for number, name, lines in _documents(path, numbers)}
    except (tarfile.TarError, zipfile.BadZipFile, UnicodeDecodeError) as error:
        raise UserError(f"{path} is truncated or damaged ({error}). Download it again.") from None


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


def _documents(path: Path, numbers: Collection[int]) -> Iterator[tuple[int, str, Iterable[str]]]:
    if path.is_dir():
        for file in sorted(path.rglob("[0-9]*")):
            if (number := _document_number(file.name)) is not None and number in numbers and file.is_file():
                yield number, str(file), (line for _, line in numbered_lines(file))
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                if (number := _document_number(entry.filename)) is not None and number in numbers:
                    name = _checked_name(path, entry.filename, entry.file_size)
                    yield number, name, _lines(archive.read(entry))
    else:
        with open_bytes(path) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            for member in tar:
                number = _document_number(member.name)
                if number is not None and number in numbers and member.isfile():
                    name = _checked_name(path, member.name, member.size)
                    content = tar.extractfile(member)
                    yield number, name, _lines(content.read() if content else b"")


def _document_number(name: str) -> int | None:
    stem = PurePosixPath(name).name
    return int(stem) if re.fullmatch(r"[0-9]{1,9}", stem) else None


def _checked_name(archive: Path, member: str, size: int) -> str:
    if size > MAX_CHARACTERS:
        raise UserError(f"{archive}: {member} is over the limit of {MAX_CHARACTERS:,} bytes. Check the path.")
    return f"{archive}: {member}"


def _lines(content: bytes) -> Iterable[str]:
    return io.StringIO(content.decode("utf-8-sig"), newline=None)


def _parse(name: str, lines: Iterable[str]) -> list[ListedMention]:
    mentions: list[ListedMention] = []
    for number, line in enumerate(lines, 1):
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
