"""brat's standoff files: a text in NAME.txt, and its spans and their normalisations in NAME.ann."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.kb.records import NIL
from spacy_el.kb.titles import key_of_title
from spacy_el.readers.annotated import AnnotatedSpan, AnnotatedText
from spacy_el.readers.offsets import LEFT_OUT, SEVERAL, Stated, checked_text
from spacy_el.readers.problems import Problems
from spacy_el.readers.text_files import numbered_lines, place, read_text

NOT_ANNOTATED = "Texts left out that nobody may have read, as their .ann file has no span"

_SPAN = re.compile(r"(T\S+)\t(\S+) (\d{1,15} \d{1,15}(?:;\d{1,15} \d{1,15})*) *(?:\t(.*))?")
# The BioNLP tasks name the two arguments.
_NORMALISATION = re.compile(r"N\S+\t\S+ (?:Annotation:)?(\S+) (?:Referent:)?([^\s:]+):(\S+)\s*(.*)")
_EVENT = re.compile(r"(E\S+)\t[^\s:]+:(\S+).*")
# Relations, attributes, equivalences and notes.
_OTHER = re.compile(r"([RAM]\d\S*|\*)\t.*|#.*|\s*")


def brat_files(path: Path) -> list[Path]:
    """The .ann files under a folder, or the one that a file is or lies beside."""
    if path.is_dir():
        return sorted(path.rglob("[!.]*.ann"))
    is_text = path.suffix == ".txt" and path.with_suffix(".ann").is_file()
    return [path.with_suffix(".ann")] if is_text or path.suffix == ".ann" else []


def read_brat(path: Path, problems: Problems) -> Iterator[AnnotatedText]:
    for file in brat_files(path):
        if file.exists() and not file.with_suffix(".txt").is_file():
            raise UserError(f"{file} has no {file.stem}.txt beside it. Put brat's text there.")
        name = file.relative_to(path).with_suffix("").as_posix() if path.is_dir() else file.stem
        if text := _document(file, name, problems):
            yield text


def _document(file: Path, name: str, problems: Problems) -> AnnotatedText | None:
    spans, triggers, links = [], {}, []
    for number, line in numbered_lines(file):
        where = place(file, number)
        if span := _SPAN.fullmatch(line):
            spans.append((where, *span.groups()))
        elif link := _NORMALISATION.fullmatch(line):
            links.append((where, link[1], _entity(*link.groups()[1:])))
        elif event := _EVENT.fullmatch(line):
            triggers[event[1]] = event[2]
        elif not _OTHER.fullmatch(line):
            raise UserError(
                f'{where} is not a line of brat, such as "T1 TAB ORG 0 4 TAB Acme" or '
                '"N1 TAB Reference T1 Wikidata:Q42 TAB Acme". Correct it.'
            )
    entities: dict[str, list[str]] = {span_id: [] for _, span_id, *_ in spans}
    if len(entities) < len(spans):
        raise UserError(f"{file} gives two spans one id. Give each text its own .ann file.")
    for where, target, entity in links:
        if (span_id := triggers.get(target, target)) not in entities:
            raise UserError(f"{where} normalises {target}, which is no span of the file. Delete the line.")
        entities[span_id].append(entity)
    if not spans:
        problems.add(NOT_ANNOTATED, str(file), name)
        return None
    text, stated, exhaustive = read_text(file.with_suffix(".txt")), [], True
    unix_text = text.replace("\r\n", "\n")
    for where, span_id, label, offsets, written in spans:
        ids = list(dict.fromkeys(entities[span_id]))
        # The verb of an event is no name.
        if span_id in triggers.values() and not ids:
            continue
        parts = sorted(tuple(map(int, part.split())) for part in offsets.split(";"))
        # brat also cuts a span at each line break.
        gaps = [(left[1], right[0]) for left, right in pairwise(parts)]
        if all(any(view[start:end].strip() for start, end in gaps) for view in (text, unix_text)):
            problems.add(LEFT_OUT, where, f"{offsets} has other words between its parts")
            exhaustive = False
            continue
        if len(ids) > 1:
            problems.add(SEVERAL, where, ", ".join(ids))
        mention = AnnotatedSpan(parts[0][0], parts[-1][1], next(iter(ids), ""), label)
        stated.append(Stated(mention, written or None, where))
    return checked_text(name, text, stated, problems, exhaustive=exhaustive)


def _entity(database: str, entry: str, name: str) -> str:
    if entry == NIL or database.lower() == "wikidata":
        return entry
    if database.lower() == "wikipedia":
        # brat's own database of Wikipedia has page numbers, and repeats the title.
        return key_of_title(name if entry.isdecimal() and name.strip() else entry)
    return f"{database}:{entry}"
