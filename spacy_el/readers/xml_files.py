"""Streams the records of an XML document, with line numbers. Entity declarations are refused."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from spacy_el.errors import UserError
from spacy_el.readers.text_files import MAX_CHARACTERS, numbered_lines, place, too_long

MAX_DEPTH = 100

_DECLARATION = re.compile(r"\s*<\?xml[^>]*\?>")


class XmlFault(Exception):
    """Its message continues a sentence that starts with the place."""


@dataclass(slots=True)
class Element:
    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)
    # Then some of the text within it is missing.
    is_too_long: bool = False

    def child(self, tag: str) -> "Element | None":
        return next((child for child in self.children if child.tag == tag), None)

    def text_of(self, tag: str) -> str | None:
        """The text directly inside the first child with this tag."""
        return "".join(child.pieces) if (child := self.child(tag)) else None


class XmlReader:
    """A record is an element with one of the `tags`. It is no child of another, so that none piles up."""

    def __init__(self, tags: Collection[str], max_characters: int = MAX_CHARACTERS) -> None:
        self.root: Element | None = None
        self.open_records: list[Element] = []
        self._tags, self._max_characters, self._n_characters = tags, max_characters, 0
        self._open: list[Element] = []
        self._finished: list[Element] = []
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._text
        self._parser.EntityDeclHandler = _refuse_entity

    @property
    def line(self) -> int:
        return self._parser.CurrentLineNumber

    def read(self, data: str | bytes, *, is_last: bool = False) -> Iterator[Element]:
        """The records that end in this part of the document, even those before a fault."""
        self._finished = []
        try:
            self._parser.Parse(data, is_last)
        except expat.ExpatError as error:
            yield from self._finished
            raise XmlFault(f"is not well-formed XML ({expat.ErrorString(error.code)})") from None
        yield from self._finished

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) == MAX_DEPTH:
            raise XmlFault(f"is nested deeper than the limit of {MAX_DEPTH} elements")
        element = Element(tag, attributes, self._parser.CurrentLineNumber)
        self.root = self.root or element
        if tag in self._tags:
            self.open_records.append(element)
            self._n_characters = 0
        elif self.open_records:
            self._open[-1].children.append(element)
        self._open.append(element)

    def _end(self, tag: str) -> None:
        self._open.pop()
        if tag in self._tags:
            self._finished.append(self.open_records.pop())

    def _text(self, text: str) -> None:
        if self.open_records:
            self._n_characters += len(text)
            if self._n_characters > self._max_characters:
                self.open_records[-1].is_too_long = True
            else:
                self._open[-1].pieces.append(text)


def xml_records(path: Path, tag: str) -> Iterator[Element]:
    """The elements with this tag. Only one at a time is in memory."""
    reader = XmlReader([tag])
    try:
        for _, line in numbered_lines(path, keep_ends=True):
            for record in reader.read(without_declaration(line)):
                if record.is_too_long:
                    raise too_long(f"The <{tag}> at {place(path, record.line)}")
                yield record
        yield from reader.read("", is_last=True)
    except XmlFault as fault:
        raise UserError(f"{place(path, reader.line)} {fault}. Correct it, or get the file again.") from None


def without_declaration(line: str) -> str:
    """Its encoding no longer holds, and it would be a fault after the blank lines that editors leave."""
    return line[found.end() :] if (found := _DECLARATION.match(line)) else line


def _refuse_entity(name: str, *_: object) -> None:
    raise XmlFault(f'declares an XML entity ("{name}"), which could expand without bound')
