"""Prodigy's tasks, and the spans of spaCy's `Doc.to_json`."""

import re
from collections.abc import Iterator
from typing import Any

from spacy_el.errors import UserError
from spacy_el.kb.records import NIL
from spacy_el.readers.choices import NOT_AN_ENTITY, offers_an_entity
from spacy_el.readers.json_records import as_text, objects_in, text_field
from spacy_el.readers.offsets import SEVERAL, Stated, stated_in
from spacy_el.readers.problems import Problems

NOT_ACCEPTED = "Records left out that the annotator did not accept"
SPANS_NOT_ACCEPTED = "Spans left out that the annotator did not accept"

_ENTITY_FIELDS = ("entity", "kb_id")
_SPAN_FIELDS = {"start", "end", "label", "text", "token_start", "token_end", "source", "input_hash", "score"}
# Recipes add any field to a span. One with such a name may be its link.
_LIKE_A_LINK = re.compile("ids?$|link|ur[il]|wiki|kb|entit|concept|cui|code|ref|norm|target|title|name")
# The annotator marks every name.
_MANUAL_VIEWS = ("ner_manual", "spans_manual")
# Made of other views, or showing the same spans for another purpose.
_OTHER_SPAN_VIEWS = ("ner", "spans", "choice", "blocks", "review", "relations")

Json = dict[str, Any]


def is_record(record: Json) -> bool:
    return any(field in record for field in ("spans", "ents", "_task_hash", "_view_id"))


def is_left_out(record: Json, where: str, problems: Problems) -> bool:
    answer = record.get("answer")
    is_unanswered = answer is None and "_task_hash" in record and not record.get("spans")
    if is_left_out := is_unanswered or answer in ("reject", "ignore"):
        problems.add(NOT_ACCEPTED, where, answer or "no answer")
    return is_left_out


def read_spans(record: Json, where: str, problems: Problems) -> tuple[list[Stated], bool]:
    """The accepted spans, and whether they are all the names of the text."""
    spans, view = _spans(record, where), record.get("_view_id")
    # A task that asks about the whole text has a "label" or a choice at the top, or no place for spans.
    asks_otherwise = record.keys() & {"label", "accept"} or not record.keys() & {"spans", "ents"}
    is_about_text = not spans and "answer" in record and asks_otherwise and "tokens" not in record
    if view not in (None, *_MANUAL_VIEWS, *_OTHER_SPAN_VIEWS) or (
        is_about_text and view not in _MANUAL_VIEWS
    ):
        raise UserError(
            f'{where} is a task of Prodigy\'s "{view or "classification"}" view, which does not mark names. '
            "Export a data set of ner.manual, spans.manual or a choice of entities."
        )
    if "accept" in record:
        if offers_an_entity(_options(record), _marked_text(record, spans, where)):
            return [_chosen_mention(record, spans, where, problems)], False
        problems.add(NOT_AN_ENTITY, where, f"{record['accept']!r:.80}")
    stated = []
    for span in spans:
        if span.get("answer") in ("reject", "ignore"):
            problems.add(SPANS_NOT_ACCEPTED, where, f"{span.get('start')}-{span.get('end')}")
        else:
            stated.append(stated_in(span, entity_of(span, where, is_strict=False), where))
    return stated, _is_exhaustive(record, spans)


def entity_of(span: Json, where: str, *, is_strict: bool = True) -> str:
    """Empty where it is unknown. With `is_strict`, a span without one may have no unknown field."""
    if field := next((field for field in _ENTITY_FIELDS if field in span), None):
        entity = text_field(span, field, where)
        return NIL if entity is None else entity.strip()
    for field in sorted(span.keys() - _SPAN_FIELDS):
        # Read as "unknown", a misnamed field would lose every link in silence.
        if is_strict or (span[field] and _LIKE_A_LINK.search(field)):
            raise UserError(
                f'{where}: a mention has "{field}" but no "entity". Put the entity\'s id in "entity", '
                'or "" if it is unknown.'
            )
    return ""


def _spans(record: Json, where: str) -> list[Json]:
    spans = record.get("spans")
    # `Doc.to_json` writes each span group under its key, beside the entities.
    groups = [group for group in spans.values() if group] if isinstance(spans, dict) else [spans]
    if record.get("ents") and (len(groups) != 1 or not groups[0]):
        return objects_in(record, "ents", where)
    if len(groups) > 1:
        raise UserError(f'{where} has several groups in "spans". Keep the one with the names.')
    return objects_in({"spans": next(iter(groups), None)}, "spans", where)


def _is_exhaustive(record: Json, spans: list[Json]) -> bool:
    """A yes to a suggested span says nothing of the rest of the text."""
    view = record.get("_view_id")
    if record.get("_is_binary") or any(span.get("answer") == "ignore" for span in spans):
        return False
    if view is None:
        # Early versions stored no view. A model's suggestion has a rank, and merged answers are on the spans.
        return "accept" not in record and not any(
            span.keys() & {"rank", "priority", "answer"} for span in spans
        )
    if view == "review":
        return record.get("view_id") in _MANUAL_VIEWS
    # Only a block in which spans are marked needs tokens.
    return view in _MANUAL_VIEWS or (view == "blocks" and "tokens" in record)


def _options(record: Json) -> Iterator[str]:
    """The ids that were accepted or offered, and what was shown for them."""
    for field in ("accept", "options"):
        for option in record[field] if isinstance(record.get(field), list) else [record.get(field)]:
            yield from map(
                str, map(option.get, ("id", "text", "html")) if isinstance(option, dict) else [option]
            )


def _marked_text(record: Json, spans: list[Json], where: str) -> str:
    """That of the only span, if there is just one."""
    start, end, *_ = stated_in(spans[0], "", where).mention if len(spans) == 1 else (0, 0)
    return str(record.get("text"))[start:end]


def _chosen_mention(record: Json, spans: list[Json], where: str, problems: Problems) -> Stated:
    """Multiple choice: one span, and the accepted ids. Its label is a guess that nobody checked."""
    if len(spans) != 1 or not isinstance(record["accept"], list):
        raise UserError(f'{where}: a record with "accept" must have one span, and a list of ids in "accept".')
    ids = [as_text(option, "accept", where).strip() for option in record["accept"]]
    if len(ids) > 1:
        problems.add(SEVERAL, where, ", ".join(ids))
    entity = next(iter(ids), "")
    # "NIL_otherLink" and "NIL_ambiguous" say that no option fits, and not that there is no entity.
    return stated_in(spans[0] | {"label": None}, "" if entity.startswith(f"{NIL}_") else entity, where)
