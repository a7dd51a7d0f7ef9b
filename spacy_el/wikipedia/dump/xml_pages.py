"""Reads pages from MediaWiki's XML export format, in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.readers.xml_files import Element, XmlFault, XmlReader
from spacy_el.wikipedia.dump.streams import Segment, read_blocks
from spacy_el.wikipedia.markup.wiki import Wiki

# MediaWiki refuses to save more than 2 MiB.
MAX_PAGE_LENGTH = 4_000_000
_NOTHING = Element("", {}, 0)


class TruncatedDump(UserError):
    """The file ends early. All its complete pages have been read."""


@dataclass(frozen=True)
class Page:
    """A page at its newest revision."""

    title: str
    # None in schemas that predate the element.
    namespace: int | None
    id: int
    # Later revisions sort higher.
    revision: tuple[str, int]
    # None where it is longer than MAX_PAGE_LENGTH.
    text: str | None
    # The target as the dump states it: None for other pages, and empty if it is stated only in the text.
    redirect: str | None
    is_wikitext: bool


def read_wiki(path: Path) -> Wiki:
    """Read the header, which also shows whether the file is a dump at all."""
    dump = _Dump(Segment.whole(path))
    try:
        next(dump.pages(), None)
    except TruncatedDump:
        if not dump.has_pages:
            raise
    return dump.wiki()


def read_pages(segment: Segment) -> Iterator[Page]:
    return _Dump(segment).pages()


class _Dump:
    def __init__(self, segment: Segment) -> None:
        self.segment, self.path = segment, segment.path
        # A page of a full history may have thousands of revisions.
        self.xml = XmlReader({"siteinfo", "page", "revision"}, MAX_PAGE_LENGTH)
        self.header = self.last_page = _NOTHING

    @property
    def has_pages(self) -> bool:
        return self._current_page() is not _NOTHING

    def wiki(self) -> Wiki:
        header, root = self.header, self.xml.root or _NOTHING
        listed = (header.child("namespaces") or _NOTHING).children
        return Wiki(
            root.attributes.get("xml:lang") or "en",
            header.text_of("dbname") or "",
            header.text_of("base") or "",
            header.text_of("case") != "case-sensitive",
            tuple(("".join(name.pieces), self._number(name.attributes.get("key"))) for name in listed),
        )

    def pages(self) -> Iterator[Page]:
        newest = _NOTHING
        for record in self._records():
            if record.tag == "siteinfo":
                self.header = record
            elif record.tag == "revision":
                newest = max(record, newest, key=self._age)
            else:
                self.last_page = record
                yield self._page(record, newest)
                newest = _NOTHING

    def _records(self) -> Iterator[Element]:
        is_empty = True
        try:
            for block in read_blocks(self.segment):
                is_empty = False
                yield from self.xml.read(block)
                if (root := self.xml.root) and root.tag != "mediawiki":
                    raise XmlFault(f"starts with <{root.tag}>")
        except EOFError:
            raise self._truncated() from None
        except XmlFault as fault:
            raise self._malformed(fault) from None
        if is_empty:
            raise UserError(f"{self.path} is empty. Download it again.")
        try:
            yield from self.xml.read(b"", is_last=True)
        except XmlFault as fault:
            raise (self._truncated() if self.xml.root else self._malformed(fault)) from None

    def _page(self, page: Element, revision: Element) -> Page:
        namespace, redirect = page.text_of("ns"), page.child("redirect")
        return Page(
            " ".join((page.text_of("title") or "").split()),
            None if namespace is None else self._number(namespace),
            self._number(page.text_of("id")),
            self._age(revision),
            None if revision.is_too_long else revision.text_of("text") or "",
            None if redirect is None else redirect.attributes.get("title", ""),
            revision.text_of("model") in (None, "wikitext"),
        )

    def _age(self, revision: Element) -> tuple[str, int]:
        return revision.text_of("timestamp") or "", self._number(revision.text_of("id"))

    def _number(self, text: str | None) -> int:
        try:
            return int(text or 0)
        except ValueError:
            raise self._malformed(f"has {text!r:.40}, which is not a number") from None

    def _current_page(self) -> Element:
        return next((record for record in self.xml.open_records if record.tag == "page"), self.last_page)

    def _place(self) -> str:
        if not (title := (page := self._current_page()).text_of("title")):
            return "between two pages" if self.has_pages or self.segment.start else "before any page"
        return f'{"after" if page is self.last_page else "in the middle of"} the page "{title}"'

    def _truncated(self) -> TruncatedDump:
        way_out = ", or pass --allow-truncated to use its complete pages" if self.has_pages else ""
        return TruncatedDump(
            f"{self.path} is truncated or damaged: it ends {self._place()}. "
            f"The download is probably incomplete: download it again{way_out}."
        )

    def _malformed(self, fault: object) -> UserError:
        if (self.xml.root or _NOTHING).tag != "mediawiki":
            return UserError(
                f"{self.path} is not a MediaWiki XML dump (it {fault}). "
                "Give a file such as enwiki-latest-pages-articles-multistream.xml.bz2. "
                "Unpack a 7z archive first."
            )
        return UserError(f"{self.path} has corrupt XML {self._place()}: it {fault}. Download it again.")
