"""The spans in doccano's JSONL export. They have a type, and no entity."""

from typing import Any

from spacy_el.errors import UserError
from spacy_el.readers.json_records import in_lower_case
from spacy_el.readers.offsets import Stated, cuts_a_word, from_short_line_ends, from_utf16, stated_in
from spacy_el.readers.prodigy import entity_of

NOT_LABELLED = 'Texts left out that nobody may have read, as they have no span and no "exhaustive": true'

# By the kind of project and the version.
_SPAN_FIELDS = ("entities", "label", "labels", "annotations")
_OFFSETS = {"start_offset": "start", "end_offset": "end"}


def is_record(record: dict[str, Any]) -> bool:
    return any(isinstance(record.get(field), list) for field in _SPAN_FIELDS)


def field_with_spans(record: dict[str, Any]) -> str:
    """Empty if there is none: other programs give these names to a text's topics, say."""
    for field in _SPAN_FIELDS:
        match record.get(field):
            case [[int(), int(), _] | {"start_offset": _}, *_]:
                return field
    return ""


def read_spans(record: dict[str, Any], text: str, where: str) -> list[Stated]:
    filled = (field for field in _SPAN_FIELDS if isinstance(record.get(field), list) and record[field])
    field = field_with_spans(record) or next(filled, "")
    stated = [_span(item, field, where) for item in record.get(field) or () if field]
    # The browser counts UTF-16 units, and may count CRLF as one. A script that imports spans does neither.
    short = text.replace("\r\n", "\n")
    countings = (
        lambda offset: from_utf16(text, offset),
        lambda offset: from_short_line_ends(text, from_utf16(short, offset)),
        lambda offset: offset,
    )
    readings = (
        [
            span._replace(
                mention=span.mention._replace(start=at(span.mention.start), end=at(span.mention.end))
            )
            for span in stated
        ]
        for at in countings
    )
    return min(readings, key=lambda spans: sum(_misfits(text, *span.mention[:2]) for span in spans))


def _span(item: Any, field: str, where: str) -> Stated:
    if isinstance(item, list) and len(item) == 3:
        item = dict(zip(("start", "end", "label"), item, strict=True))
    span = (
        {_OFFSETS.get(key, key): value for key, value in in_lower_case(item).items()}
        if isinstance(item, dict)
        else {}
    )
    if "start" not in span:
        raise UserError(
            f'{where}: "{field}" holds {item!r:.60}, which is no [start, end, label]. '
            'Export a project of sequence labelling from doccano, or give "mentions".'
        )
    # That is the span's own number.
    span.pop("id", None)
    return stated_in(span, entity_of(span, where, is_strict=False), where)


def _misfits(text: str, start: int, end: int) -> bool:
    found = text[start:end]
    return not 0 <= start < end <= len(text) or found != found.strip() or cuts_a_word(text, start, end)
