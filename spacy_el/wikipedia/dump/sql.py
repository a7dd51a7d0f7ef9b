"""Reads the MySQL dumps that Wikimedia publishes beside the XML."""

import re
from collections.abc import Iterator
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.wikipedia.dump.streams import Segment, read_blocks
from spacy_el.wikipedia.markup.wiki import page_key

# mysqldump keeps a statement to about 1 MB.
MAX_LINE_SIZE = 64 << 20
BLOCK_SIZE = 4 << 20
# The kinds of page property that are read.
QID, DESCRIPTION, DISAMBIGUATION = range(3)
# A page id, a text, a kind and a number.
Row = tuple[int, str, int, int]

_PROPERTIES = {b"wikibase_item": QID, b"wikibase-shortdesc": DESCRIPTION, b"disambiguation": DISAMBIGUATION}
_DATABASE = re.compile(rb"^-- Host: .*\sDatabase: (\w+)", re.M)
_HEADER_SIZE = 1_000
_STRING = rb"'((?:[^'\\]++|\\.)*+)'"
# The leading columns have been the same in every version of these tables. The others are skipped.
_REST = rb"(?:[^'()]++|'(?:[^'\\]++|\\.)*+')*+\)"
# From page_is_new to page_len.
_LENGTH = rb"(?:,\d++,[^,()]++,'[^']*+',(?:'[^']*+'|NULL),\d++,(\d++))?"
# A quote within a string is escaped, so these two cannot match there, and may skip other rows unread.
_PROPERTY = re.compile(rb"\((\d+),'(%b)',%b" % (b"|".join(_PROPERTIES), _STRING), re.S)
# page_is_redirect is the first number after the title.
_ARTICLE = re.compile(rb"\((\d+),0," + _STRING + rb"(?:,'[^']*+'|,NULL)?,(\d+)" + _LENGTH, re.S)
# After the target come its wiki and its section.
_REDIRECT = re.compile(rb"\((\d+),(-?\d+),%b(?:,(?:%b|NULL))?(?:,%b)?%b" % (*[_STRING] * 3, _REST), re.S)
_STATEMENT_END = re.compile(rb";[ \t\r]*+$", re.M)
_ESCAPE = re.compile(rb"\\(.)", re.S)
_ESCAPED = dict.fromkeys((b"n", b"r", b"t", b"0", b"Z"), b" ")


def database_name(path: Path) -> str:
    """Such as "enwiki", or "" where the dump does not say."""
    found = _DATABASE.search(next(line_blocks(path), b"")[:_HEADER_SIZE])
    return found[1].decode() if found else ""


def table_rows(path: Path | None, table: str) -> Iterator[Row]:
    """Without a file there are none."""
    for statements in statement_blocks(path, table) if path else ():
        yield from ROW_READERS[table](statements)


def _properties(statements: bytes) -> Iterator[Row]:
    """A description, the kind of property, and the number of a Wikidata id."""
    for page, name, value in _PROPERTY.findall(statements):
        if (kind := _PROPERTIES[name]) != QID:
            yield int(page), _text(value), kind, 0
        elif value[1:].isdigit():
            yield int(page), "", kind, int(value[1:])


def _articles(statements: bytes) -> Iterator[Row]:
    """In the article namespace: the key, whether it is a redirect, and its length in bytes."""
    for page, title, is_redirect, length in _ARTICLE.findall(statements):
        if title:
            yield int(page), page_key(_text(title)), is_redirect == b"1", int(length or 0)


def _redirects(statements: bytes) -> Iterator[Row]:
    """To this wiki's articles: the target's key, and whether it leads to a section."""
    for page, namespace, title, interwiki, section in _REDIRECT.findall(statements):
        if namespace == b"0" and not interwiki:
            yield int(page), page_key(_text(title)), bool(section), 0


ROW_READERS = {"page_props": _properties, "page": _articles, "redirect": _redirects}


def statement_blocks(path: Path, table: str) -> Iterator[bytes]:
    """The statements that fill `table`, in blocks of whole rows."""
    is_table = in_statement = lacks_footer = False
    name, insert = f"`{table}`".encode(), f"INSERT INTO `{table}`".encode()
    for block in line_blocks(path):
        statements, end = [], 0
        while (start := end) < len(block):
            # Newer dumps put each row of a statement on a line of its own.
            if in_statement or block.startswith(insert, start):
                found = _STATEMENT_END.search(block, start)
                is_table, in_statement, end = True, not found, found.end() if found else len(block)
                statements.append(block[start:end])
                continue
            end = block.find(b"\n", start) + 1 or len(block)
            line = block[start:end][:100]
            if line.startswith(b"INSERT") and name in line:
                raise UserError(
                    f"{path} has a statement that is not as Wikimedia writes it. Download it again."
                )
            is_table = is_table or name in line
            if line.startswith((b"-- MySQL dump", b"-- MariaDB dump", b"-- Dump completed")):
                # An unpacked file can stop between two statements, and only the missing last line shows it.
                lacks_footer = not line.startswith(b"-- Dump completed")
        yield b"".join(statements)
    if not is_table:
        raise UserError(
            f"{path} is not an SQL dump of the {table} table. Download it again, or leave it out."
        )
    if in_statement or lacks_footer:
        raise truncated(path)


def line_blocks(path: Path) -> Iterator[bytes]:
    """Blocks of whole lines. Only the last can lack a line break at its end."""
    rest = bytearray()
    try:
        for block in read_blocks(Segment.whole(path)):
            rest += block
            if len(rest) >= BLOCK_SIZE and (end := rest.rfind(b"\n", len(rest) - len(block)) + 1):
                yield bytes(rest[:end])
                del rest[:end]
            elif len(rest) > MAX_LINE_SIZE:
                raise UserError(
                    f"{path} has a line of over {MAX_LINE_SIZE >> 20} MB. Use Wikimedia's own file."
                )
    except EOFError:
        raise truncated(path) from None
    if rest:
        yield bytes(rest)


def truncated(path: Path) -> UserError:
    return UserError(f"{path} is truncated: the download is probably incomplete. Download it again.")


def _text(value: bytes) -> str:
    if b"\\" in value:
        value = _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), value)
    return value.decode(errors="replace")
