"""Annotated text in JSONL: our own layout and ZELDA's."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spacy_el.errors import UserError
from spacy_el.kb.records import NIL
from spacy_el.kb.titles import key_of_title
from spacy_el.readers.annotated import DEFAULT_LABEL, AnnotatedText, Mention
from spacy_el.readers.json_records import as_text, in_lower_case, json_records, text_field
from spacy_el.readers.offsets import checked_mention
from spacy_el.readers.problems import Problems

_LAYOUT = 'A line is like {"text": "Oslo won.", "mentions": [{"start": 0, "end": 4, "entity": "Oslo"}]}.'
_MENTION_FIELDS = {"start", "end", "entity", "label", "text"}


def read_jsonl(path: Path, problems: Problems) -> Iterator[AnnotatedText]:
    for index, (where, record) in enumerate(json_records(path), 1):
        text = text_field(record, "text", where)
        is_zelda = "mentions" not in record and "index" in record
        if text is None or not (is_zelda or "mentions" in record):
            raise UserError(f'{where} has no "{"text" if text is None else "mentions"}". {_LAYOUT}')
        exhaustive = record.get("exhaustive", not is_zelda)
        if not isinstance(exhaustive, bool):
            raise UserError(f'{where}: "exhaustive" must be true or false, without quotes.')
        stated = _zelda_mentions(record, where) if is_zelda else _own_mentions(record, where)
        mentions = (checked_mention(text, one, written, where, problems) for one, written in stated)
        name = text_field(record, "id", where) or str(index)
        yield AnnotatedText(name, text, tuple(sorted(filter(None, mentions))), exhaustive)


def _own_mentions(record: dict[str, Any], where: str) -> Iterator[tuple[Mention, str | None]]:
    items = [] if record["mentions"] is None else record["mentions"]
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise UserError(f'{where}: "mentions" must be a list of objects. {_LAYOUT}')
    for item in map(in_lower_case, items):
        if "entity" in item:
            entity = text_field(item, "entity", where)
        elif others := sorted(set(item) - _MENTION_FIELDS):
            # Read as "unknown", a misnamed field would lose every link in silence.
            raise UserError(f'{where}: a mention has "{others[0]}" but no "entity". {_LAYOUT}')
        else:
            entity = ""
        mention = Mention(
            _offset(item.get("start"), where),
            _offset(item.get("end"), where),
            NIL if entity is None else entity.strip(),
            text_field(item, "label", where) or DEFAULT_LABEL,
        )
        yield mention, text_field(item, "text", where)


def _zelda_mentions(record: dict[str, Any], where: str) -> Iterator[tuple[Mention, None]]:
    spans, titles = record["index"], record.get("wikipedia_titles")
    if not (
        isinstance(spans, list)
        and isinstance(titles, list)
        and len(spans) == len(titles)
        and all(isinstance(span, list) and len(span) == 2 for span in spans)
    ):
        raise UserError(f'{where}: "index" must hold one [start, end] for each of "wikipedia_titles".')
    for (start, end), title in zip(spans, titles, strict=True):
        entity = NIL if title is None else key_of_title(as_text(title, "wikipedia_titles", where))
        yield Mention(_offset(start, where), _offset(end, where), entity), None


def _offset(value: object, where: str) -> int:
    # Data frames turn 4 into 4.0, and forms into "4".
    if not isinstance(value, int | str) or not (found := re.fullmatch(r"(-?\d{1,15})(\.0*)?", str(value))):
        raise UserError(f'{where}: a mention\'s "start" and "end" must be whole numbers. {_LAYOUT}')
    return int(found[1])
