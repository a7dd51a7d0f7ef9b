"""Annotated text in JSON: our own layout and ZELDA's, and which tool's reader a record goes to."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spacy_el.errors import UserError
from spacy_el.kb.records import NIL
from spacy_el.kb.titles import key_of_title
from spacy_el.readers import doccano, label_studio, prodigy
from spacy_el.readers.annotated import AnnotatedText
from spacy_el.readers.json_records import as_text, json_records, objects_in, text_field
from spacy_el.readers.offsets import Stated, checked_text, stated_in
from spacy_el.readers.problems import Problems

_LAYOUT = 'A line is like {"text": "Oslo won.", "mentions": [{"start": 0, "end": 4, "entity": "Oslo"}]}.'


def read_jsonl(path: Path, problems: Problems) -> Iterator[AnnotatedText]:
    """A file, or a folder of them as Label Studio's storage writes it."""
    files = sorted(filter(Path.is_file, path.rglob("[!.]*"))) if path.is_dir() else [path]
    tasks = label_studio.Tasks()
    for number, (where, record) in enumerate((found for file in files for found in json_records(file)), 1):
        if label_studio.is_task(record):
            tasks.add(record, number, where)
        elif path.is_dir():
            raise UserError(
                f"{path} is a folder, but not of .spacy files, brat or Label Studio. Name one file in it."
            )
        elif text := read_record(record, number, where, problems):
            yield text
    yield from tasks.texts(problems)


def read_record(record: dict[str, Any], number: int, where: str, problems: Problems) -> AnnotatedText | None:
    """None for a record that is left out. `number` is the id of one that has none."""
    name = text_field(record, "id", where) or str(number)
    if ("mentions" not in record or "_task_hash" in record) and prodigy.is_left_out(record, where, problems):
        return None
    label_studio.refuse_minimal_export(record, where)
    # doccano has called it "data" too.
    text = text_field(record, "data" if "text" not in record and doccano.is_record(record) else "text", where)
    if text is None:
        raise UserError(f'{where} has no "text". {_LAYOUT}')
    if "mentions" in record:
        items = objects_in(record, "mentions", where)
        stated, exhaustive = [stated_in(item, prodigy.entity_of(item, where), where) for item in items], True
        _refuse_other_spans(record, stated, where)
    elif prodigy.is_record(record):
        stated, exhaustive = prodigy.read_spans(record, where, problems)
    elif "wikipedia_titles" in record or isinstance(record.get("index"), list):
        stated, exhaustive = list(_zelda_mentions(record, where)), False
    elif doccano.is_record(record):
        stated, exhaustive = doccano.read_spans(record, text, where), True
        if not stated and "exhaustive" not in record:
            problems.add(doccano.NOT_LABELLED, where, f"text {name}")
            return None
    else:
        raise UserError(f'{where} has no "mentions". {_LAYOUT}')
    if not isinstance(exhaustive := record.get("exhaustive", exhaustive), bool):
        raise UserError(f'{where}: "exhaustive" must be true or false, without quotes.')
    return checked_text(name, text, stated, problems, exhaustive=exhaustive)


def _refuse_other_spans(record: dict[str, Any], mentions: list[Stated], where: str) -> None:
    """Prodigy and doccano pass on the "mentions" of `spacy-el link` unseen, beside the annotator's spans."""
    if "_task_hash" in record and "accept" not in record:
        field, spans = "spans", prodigy.read_spans(record, where, Problems())[0]
    elif field := doccano.field_with_spans(record):
        spans = doccano.read_spans(record, str(record["text"]), where)
    else:
        return
    if {span.mention[:2] for span in spans} != {span.mention[:2] for span in mentions}:
        raise UserError(
            f'{where} has "mentions", and other places in "{field}". Delete the field that nobody checked.'
        )


def _zelda_mentions(record: dict[str, Any], where: str) -> Iterator[Stated]:
    spans, titles = record.get("index"), record.get("wikipedia_titles")
    if not (
        isinstance(spans, list)
        and isinstance(titles, list)
        and len(spans) == len(titles)
        and all(isinstance(span, list) and len(span) == 2 for span in spans)
    ):
        raise UserError(f'{where}: "index" must hold one [start, end] for each of "wikipedia_titles".')
    for (start, end), title in zip(spans, titles, strict=True):
        entity = NIL if title is None else key_of_title(as_text(title, "wikipedia_titles", where))
        yield stated_in({"start": start, "end": end}, entity, where)
