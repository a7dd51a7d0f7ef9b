"""Annotated text in JSON: our own layout, Prodigy's and spaCy's, ZELDA's, and Label Studio's export."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spacy_el.errors import UserError
from spacy_el.kb.records import NIL
from spacy_el.kb.titles import key_of_title
from spacy_el.readers.annotated import DEFAULT_LABEL, AnnotatedText, Mention
from spacy_el.readers.json_records import as_text, in_lower_case, json_records, text_field
from spacy_el.readers.label_studio import is_task, read_task, refuse_minimal_export
from spacy_el.readers.offsets import SEVERAL, checked_mention, offset_in
from spacy_el.readers.problems import Problems

NOT_ACCEPTED = "Records left out that the annotator did not accept"

_LAYOUT = 'A line is like {"text": "Oslo won.", "mentions": [{"start": 0, "end": 4, "entity": "Oslo"}]}.'
_LIST_FIELDS = ("mentions", "spans", "index")
_ENTITY_FIELDS = ("entity", "kb_id")
_OTHER_FIELDS = {"start", "end", "label", "text", "token_start", "token_end", "source", "input_hash", "score"}

# A mention, and its text if the source repeats it.
_Stated = tuple[Mention, str | None]


def read_jsonl(path: Path, problems: Problems) -> Iterator[AnnotatedText]:
    for number, (where, record) in enumerate(json_records(path), 1):
        read = read_task if is_task(record) else _read_record
        if (text := read(record, number, where, problems)) is not None:
            yield text


def _read_record(record: dict[str, Any], number: int, where: str, problems: Problems) -> AnnotatedText | None:
    field = next((field for field in _LIST_FIELDS if field in record), None)
    if field != "mentions" and record.get("answer") in ("reject", "ignore"):
        problems.add(NOT_ACCEPTED, where, record["answer"])
        return None
    # Prodigy may leave "spans" out where there are none.
    field = field or ("spans" if "_task_hash" in record else None)
    if (text := text_field(record, "text", where)) is None or field is None:
        refuse_minimal_export(record, where)
        raise UserError(f'{where} has no "{"text" if text is None else "mentions"}". {_LAYOUT}')
    is_choice = field == "spans" and "accept" in record
    exhaustive = record.get("exhaustive", field != "index" and not is_choice)
    if not isinstance(exhaustive, bool):
        raise UserError(f'{where}: "exhaustive" must be true or false, without quotes.')
    if field == "index":
        stated = list(_zelda_mentions(record, where))
    elif is_choice:
        stated = [_chosen_mention(record, where, problems)]
    else:
        stated = [_mention(item, _entity(item, where), where) for item in _items(record, field, where)]
    mentions = (checked_mention(text, one, written, where, problems) for one, written in stated)
    name = text_field(record, "id", where) or str(number)
    return AnnotatedText(name, text, tuple(sorted(filter(None, mentions))), exhaustive)


def _items(record: dict[str, Any], field: str, where: str) -> list[dict[str, Any]]:
    items = [] if record.get(field) is None else record[field]
    # `Doc.to_json` writes each span group under its key.
    if field == "spans" and isinstance(items, dict) and len(items) == 1:
        (items,) = items.values()
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise UserError(f'{where}: "{field}" must be a list of objects. {_LAYOUT}')
    return [in_lower_case(item) for item in items]


def _mention(item: dict[str, Any], entity: str, where: str) -> _Stated:
    label = text_field(item, "label", where) or DEFAULT_LABEL
    mention = Mention(offset_in(item, "start", where), offset_in(item, "end", where), entity, label)
    return mention, text_field(item, "text", where)


def _entity(item: dict[str, Any], where: str) -> str:
    if field := next((field for field in _ENTITY_FIELDS if field in item), None):
        entity = text_field(item, field, where)
        return NIL if entity is None else entity.strip()
    if others := sorted(set(item) - _OTHER_FIELDS):
        # Read as "unknown", a misnamed field would lose every link in silence.
        raise UserError(f'{where}: a mention has "{others[0]}" but no "entity". {_LAYOUT}')
    return ""


def _chosen_mention(record: dict[str, Any], where: str, problems: Problems) -> _Stated:
    """Prodigy's multiple choice: one span, and the accepted ids. Its label is a guess that nobody checked."""
    items, accepted = _items(record, "spans", where), record["accept"]
    if len(items) != 1 or not isinstance(accepted, list):
        raise UserError(f'{where}: a record with "accept" must have one span, and a list of ids in "accept".')
    ids = [as_text(one, "accept", where).strip() for one in accepted]
    if len(ids) > 1:
        problems.add(SEVERAL, where, ", ".join(ids))
    entity = next(iter(ids), "")
    # "NIL_otherLink" and "NIL_ambiguous" say that no option fits, and not that there is no entity.
    return _mention(items[0] | {"label": None}, "" if entity.startswith(f"{NIL}_") else entity, where)


def _zelda_mentions(record: dict[str, Any], where: str) -> Iterator[_Stated]:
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
        yield _mention({"start": start, "end": end}, entity, where)
