"""PubTator files, as NCBI Disease, BC5CDR and MedMentions use them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.kb.records import NIL
from spacy_el.readers.annotated import DEFAULT_LABEL, AnnotatedSpan, AnnotatedText
from spacy_el.readers.offsets import SEVERAL, Stated, checked_text
from spacy_el.readers.problems import Problems
from spacy_el.readers.text_files import is_comment, numbered_lines, place

REPEATED = "Repeated documents left out"

_PASSAGE = re.compile(r"([^|\t]+)\|([ta])\|(.*)", re.S)
# tmVar's "p|SUB|S|276|T" and HGVS's "c.76+1G>T" are one id each.
_TMVAR = r"(?:tmVar:)?[a-z]?\|(?i:SUB|DEL|INS|INDEL|DELINS|DUP|FS|Allele|AAChange)\|"
_ID = re.compile(rf"\s*(?:{_TMVAR}(?:(?!,\s*(?:{_TMVAR}|rs\d))[^;])*|(?:HGVS:)?[cgmnpr]\.[^|,;]+|[^|+,;]+)")
_NO_ID = frozenset({"-1", "-", "None", "CUI-less", NIL})


@dataclass
class _Abstract:
    id: str
    where: str
    passages: dict[str, str] = field(default_factory=dict)
    rows: list[tuple[str, list[str]]] = field(default_factory=list)


def read_pubtator(path: Path, problems: Problems) -> Iterator[AnnotatedText]:
    """Ids are kept as written, prefixes too. A mention of several entities gets the first."""
    seen: dict[str, str] = {}
    for document in _documents(path):
        # Offsets count one character between the title and the abstract.
        text = "\n".join(document.passages.values())
        if seen.get(document.id) == text:
            problems.add(REPEATED, document.where, document.id)
            continue
        seen[document.id] = text
        stated = [_mention(text, row, where, problems) for where, row in document.rows]
        yield checked_text(document.id, text, stated, problems)


def looks_like_pubtator(line: str) -> bool:
    return _PASSAGE.match(line) is not None


def entity_ids(cell: str) -> list[str]:
    """ " D001|-1|OMIM:2" gives ["D001", "OMIM:2"]."""
    ids = (key.strip() for key in _ID.findall(cell))
    return list(dict.fromkeys(key for key in ids if key and key not in _NO_ID))


def _documents(path: Path) -> Iterator[_Abstract]:
    document = None
    for number, line in numbered_lines(path):
        if not line.strip() or is_comment(line):
            continue
        where, row = place(path, number), [cell.strip() for cell in line.rstrip().split("\t")]
        if passage := _PASSAGE.match(line):
            name, kind, text = passage[1].strip(), passage[2], passage[3]
            if document is None or document.id != name or kind == "t" or kind in document.passages:
                yield from [document] if document else ()
                document = _Abstract(name, where)
            document.passages[kind] = text
        elif document is None or row[0] != document.id or len(row) < 4:
            raise UserError(
                f"{where} is not ID|t|title, ID|a|abstract, or a row of that ID, start, end, text, type and "
                "entity with tabs between them. Correct the line, or check the path."
            )
        # A relation has its type where a mention has its start.
        elif not row[1][:1].isalpha():
            document.rows.append((where, row))
    yield from [document] if document else ()


def _mention(text: str, row: list[str], where: str, problems: Problems) -> Stated:
    _, start, end, written, label, cell = (*row, "", "")[:6]
    if not (start.isdecimal() and end.isdecimal() and len(start + end) < 30):
        raise UserError(f"{where}: a mention's start and end must be whole numbers. Correct them.")
    ids = entity_ids(cell)
    if len(ids) > 1:
        problems.add(SEVERAL, where, cell)
    mention = AnnotatedSpan(
        int(start), int(end), ids[0] if ids else NIL if cell else "", label or DEFAULT_LABEL
    )
    # NCBI Disease repeats a mention with spaces for its double quotes.
    if text[mention.start : mention.end].replace('"', " ").split() == written.split():
        written = text[mention.start : mention.end]
    return Stated(mention, written, where)
