import bz2
import gzip
import lzma
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pytest

from spacy_el.errors import UserError
from spacy_el.kb.records import Site
from spacy_el.wikipedia.dump.streams import Segment, split_file
from spacy_el.wikipedia.dump.xml_pages import MAX_PAGE_LENGTH, Page, TruncatedDump, read_pages, read_wiki
from tests import dumps

PAGES = [dumps.page(f"Page {number}", f"Tëxt & <b>{number}</b>", page_id=number) for number in range(9)]
EXPECTED = [(f"Page {number}", number, f"Tëxt & <b>{number}</b>") for number in range(9)]
XML = dumps.xml(PAGES).encode()


def pages_of(tmp_path: Path, data: bytes) -> list[Page]:
    (path := tmp_path / "dump").write_bytes(data)
    return [page for segment in split_file(path, 1) for page in read_pages(segment)]


@pytest.mark.parametrize(
    "encode",
    [
        bytes,
        bz2.compress,
        gzip.compress,
        lzma.compress,
        lambda data: data.decode().encode("utf-16"),
        lambda data: b"\xef\xbb\xbf<?xml version='1.0'?>" + data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"0.11", b"0.8"),
        lambda _: dumps.multistream(PAGES),
        # As a parallel compressor writes it: streams that start anywhere.
        lambda data: b"".join(bz2.compress(data[start : start + 97]) for start in range(0, len(data), 97)),
    ],
)
def test_every_encoding_gives_the_same_pages(tmp_path: Path, encode: Callable[[bytes], bytes]) -> None:
    assert [(page.title, page.id, page.text) for page in pages_of(tmp_path, encode(XML))] == EXPECTED


def test_a_multistream_file_splits_at_its_streams(tmp_path: Path) -> None:
    (path := tmp_path / "dump").write_bytes(dumps.multistream(PAGES))
    assert [len(list(read_pages(segment))) for segment in split_file(path, 1)] == [0, 2, 2, 2, 2, 1, 0]


def test_the_header(tmp_path: Path) -> None:
    (path := tmp_path / "dump").write_text(dumps.header("de", case="case-sensitive") + dumps.FOOTER)
    wiki = read_wiki(path)
    assert wiki.site == Site("de", "https://de.wikipedia.org/wiki/")
    assert (wiki.name, wiki.main_page, wiki.capitalises_titles) == ("dewiki", "Main_Page", False)
    assert ("Talk", 1) in wiki.namespaces


def test_the_newest_revision_wins_wherever_it_stands(tmp_path: Path) -> None:
    revisions = "".join(dumps.revision(year, f"{year}-01-01T00:00:00Z") for year in ("2005", "2019", "2010"))
    assert pages_of(tmp_path, dumps.xml([dumps.page_of("A", revisions)]).encode())[0].text == "2019"


def test_deleted_and_oversized_texts_cost_no_other_page(tmp_path: Path) -> None:
    deleted = dumps.page_of("Gone", '<revision><text deleted="deleted" /></revision>')
    pages = [deleted, dumps.page("Huge", "x" * (MAX_PAGE_LENGTH + 1)), dumps.page("Last", "x")]
    assert [page.text for page in pages_of(tmp_path, dumps.xml(pages).encode())] == ["", None, "x"]


def test_a_truncated_file_first_gives_its_complete_pages(tmp_path: Path) -> None:
    (path := tmp_path / "dump").write_bytes(XML[: XML.index(b"&gt;5")])
    titles = []
    with suppress(TruncatedDump):
        titles.extend(page.title for page in read_pages(Segment.whole(path)))
    assert titles == [f"Page {number}" for number in range(5)]


def with_a_damaged_stream(offset: int) -> bytes:
    data = bytearray(dumps.multistream(PAGES))
    data[data.index(b"BZh9", 600) + offset] ^= 0xFF
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (bz2.compress(b""), "is empty"),
        (XML[: XML.index(b"&gt;5")], 'ends in the middle of the page "Page 5".*--allow-truncated'),
        (XML.removesuffix(dumps.FOOTER.encode()), 'ends after the page "Page 8"'),
        (bz2.compress(XML)[:-20], "is truncated"),
        (gzip.compress(XML, mtime=0)[:-20], "is truncated"),
        (dumps.multistream(PAGES).removesuffix(bz2.compress(dumps.FOOTER.encode())), "is truncated"),
        (with_a_damaged_stream(1), "damaged"),
        (with_a_damaged_stream(60), "damaged"),
        (gzip.compress(XML, mtime=0)[:-8] + bytes(8), "damaged"),
        (XML.replace(b"&gt;5", b"<5"), 'corrupt XML in the middle of the page "Page 5"'),
        (XML.replace(b"<id>3", b"<id>x"), "is not a number"),
        (XML.replace(b"<text>", b"<a>" * 100), "nested deeper than the limit"),
        (b"<html><body>404</body></html>", "not a MediaWiki XML dump .*<html>"),
        (b"Just some text", "not a MediaWiki XML dump"),
        (b"7z\xbc\xaf\x27\x1c", "7z archive"),
        (b'<!DOCTYPE m [<!ENTITY a "b">]>' + XML, 'declares an XML entity ."a"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(tmp_path: Path, data: bytes, cause: str) -> None:
    with pytest.raises(UserError, match=cause) as caught:
        pages_of(tmp_path, data)
    assert str(caught.value).startswith(str(tmp_path / "dump"))
