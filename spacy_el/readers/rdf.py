"""Streams the statements of an RDF file, in Turtle, N-Triples, N-Quads, TriG, RDF/XML or JSON-LD."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any
from xml.parsers import expat

from spacy_el.errors import UserError
from spacy_el.readers.column_maps import layout_of_row
from spacy_el.readers.json_records import looks_like_json
from spacy_el.readers.text_files import Lines, first_line, place, suffix_of, with_opening
from spacy_el.readers.xml_files import MAX_DEPTH, without_declaration

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"

_SUFFIXES = re.compile(r"\.(ttl|nt|nq|trig|n3|rdfs?|owl|owx|ofn|omn|skos|xml|jsonld)")
_TURTLE = re.compile(r"\s*(@?(prefix\s+\S*:|base)\s*<|<[^\s>]*:[^\s>]*>\s|_:\w+\s+<)", re.I)
_XML = re.compile(r"\s*<(\?xml|!DOCTYPE|!--|(\w+:)?RDF\b|[\w:]+\s+xmlns|(\w+:)?Ontology(\s|>))")
# The functional syntax and the Manchester syntax.
_OTHER_OWL = re.compile(r"\s*(Prefix\s*\(\s*[\w-]*:\s*=|Ontology\s*\(\s*<|Prefix: +[\w-]*: *<|Ontology: *<)")
_JSON_LD = re.compile(r'"@(context|graph|id)"\s*:')
_JSON_BRACKETS = re.compile(r'"(?:[^"\\]|\\.)*+"?|([\[{])|([\]}])')
_TRIPLE_BRACKETS = re.compile(r"(<<\()|(\)>>)")
_ENTITY_DECLARATION = re.compile(r"""<!ENTITY\s+\S+\s+("[^"&]{0,500}"|'[^'&]{0,500}')\s*>""")
_SAVE_AS_RDF = "Save it as RDF/XML or Turtle, as Protégé and `robot convert` can."


def looks_like_rdf(path: Path, opening: list[tuple[int, str]]) -> bool:
    line = first_line(opening)
    if looks_like_json(line):
        return any(_JSON_LD.search(line) for _, line in opening)
    is_turtle = _TURTLE.match(line) and not layout_of_row(line)
    return bool(
        _SUFFIXES.fullmatch(suffix_of(path)) or is_turtle or _XML.match(line) or _OTHER_OWL.match(line)
    )


def statements(path: Path, lines: Lines) -> Iterator[Any]:
    """Yield pyoxigraph's quads. Its parsers fetch nothing. `lines` have their ends."""
    from pyoxigraph import RdfFormat, Triple, parse

    opening, lines = with_opening(lines)
    line = first_line(opening)
    if _OTHER_OWL.match(line):
        raise UserError(f"{place(path)} is OWL in the functional or the Manchester syntax. {_SAVE_AS_RDF}")
    if _XML.match(line):
        syntax, texts = RdfFormat.RDF_XML, _xml_lines(path, lines)
    else:
        # TriG takes in Turtle and N-Triples.
        syntax = RdfFormat.N_QUADS if suffix_of(path) == ".nq" else RdfFormat.TRIG
        syntax = RdfFormat.JSON_LD if looks_like_json(line) else syntax
        texts = _shallow_lines(path, lines, _JSON_BRACKETS if looks_like_json(line) else _TRIPLE_BRACKETS)
        # Faults are reported with their line in the file.
        texts = chain(["\n" * (opening[0][0] - 1)] if opening else [], texts)
    try:
        quads = parse(_Utf8(texts), syntax, lenient=True)  # type: ignore[arg-type]
        yield from (quad for quad in quads if not isinstance(quad.object, Triple))
    except MemoryError:
        raise UserError(
            f"{place(path)} holds a text over the RDF parser's limit of 16 MB. Split it."
        ) from None
    except expat.ExpatError as error:
        raise UserError(
            f"{place(path, error.lineno + opening[0][0] - 1)} is not valid RDF/XML "
            f"({expat.ErrorString(error.code)}). Correct the line, or get the file again."
        ) from None
    except SyntaxError as error:
        if "remote context" in error.msg:
            raise UserError(
                f'{place(path)} has a "@context" in another file, and nothing is fetched. '
                "Paste that context into it, or save it as Turtle."
            ) from None
        cause = re.sub(r"^Parser error [^:]*: ", "", error.msg)[:200]
        name = "Turtle" if syntax == RdfFormat.TRIG else syntax.name
        raise UserError(f"{place(path, error.lineno)} is not valid {name} ({cause}). Correct it.") from None


def _shallow_lines(path: Path, lines: Lines, brackets: re.Pattern[str]) -> Iterator[str]:
    """These brackets, nested by the thousand, overflow the parsers' stack and end the process."""
    depth = 0
    for number, line in lines:
        for opening, closing in brackets.findall(line):
            if (depth := max(depth + bool(opening) - bool(closing), 0)) > MAX_DEPTH:
                raise UserError(
                    f"{place(path, number)} is nested deeper than the limit of {MAX_DEPTH}. Check the path."
                )
        yield line.rstrip("\r\n") + "\n"


def _xml_lines(path: Path, lines: Lines) -> Iterator[str]:
    # pyoxigraph accepts XML that is cut short, and gives no line for a fault.
    checker = expat.ParserCreate()

    def check_root(tag: str, attributes: dict[str, str]) -> None:
        checker.StartElementHandler = None
        name = tag.rpartition(":")[2]
        if name == "Ontology" and not any(key.endswith(":about") for key in attributes):
            raise UserError(f"{place(path)} is OWL/XML, which is not RDF. {_SAVE_AS_RDF}")
        if name != "RDF" and RDF not in attributes.values():
            raise UserError(
                f"{place(path)} is XML that starts with <{tag}>, not RDF. Export it as RDF or CSV."
            )

    checker.StartElementHandler = check_root
    for number, line in lines:
        # Editors of ontologies declare an entity for each namespace. Nested ones can expand without end.
        if line.count("<!ENTITY") != len(_ENTITY_DECLARATION.findall(line)):
            raise UserError(
                f"{place(path, number)} declares an XML entity that is not plain text of up to 500 "
                "characters on one line. Save the file as Turtle."
            )
        checker.Parse(line := without_declaration(line), False)
        yield line
    checker.Parse("", True)


class _Utf8:
    """Lines of text as the binary file that the parsers read."""

    def __init__(self, lines: Iterator[str]) -> None:
        self.lines, self.rest = lines, memoryview(b"")

    def read(self, size: int) -> bytes:
        while not self.rest and (line := next(self.lines, None)) is not None:
            self.rest = memoryview(line.encode())
        part, self.rest = self.rest[:size], self.rest[size:]
        return bytes(part)
