"""The extensions. Their values are plain data, under the keys that spaCy moves with a span's text."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain
from typing import Any

from spacy.tokens import Doc, Span

from spacy_el.pipeline.candidates import Candidates, candidate_record
from spacy_el.pipeline.entity_records import LinkedMention, entity_records

# `trim` counts the characters at each end of the span that are not part of the name.
_FIELDS = ("score", "candidates", "url", "qid", "trim", "custom_ids", "kind", "name")
# For each span: [component, entity, values] of every result on it, oldest first. The values of the last
# lie under their own keys, where `Doc.to_json` looks for them, and are None here.
_HISTORY = "history"
# DocBins of the first format hold doc.user_data[_BY_OFFSETS][component]["start:end"] = {"entity", ...}
_BY_OFFSETS = "el_results"


def register_extensions() -> None:
    for field in _FIELDS:
        if not Span.has_extension(f"el_{field}"):
            Span.set_extension(f"el_{field}", getter=partial(_read, field), setter=partial(_write, field))
    for side, name in enumerate(("el_start_char", "el_end_char")):
        if not Span.has_extension(name):
            Span.set_extension(name, getter=partial(_edge, side))
    if not Doc.has_extension("el_entities"):
        Doc.set_extension("el_entities", getter=_entities)


def mentions_of(doc: Doc, spans: Iterable[Span]) -> list[LinkedMention]:
    text, mentions = doc.text, []
    for span in spans:
        start, end = name_offsets(span)
        values = {field: _read(field, span) for field in _FIELDS if field != "trim"}
        values["candidates"] = [(key, score) for key, score in values["candidates"] or ()]
        values["custom_ids"] = values["custom_ids"] or []
        mentions.append(LinkedMention(start, end, text[start:end], span.label_, span.kb_id_, **values))
    return mentions


def name_offsets(span: Span) -> tuple[int, int]:
    """The characters of the name that was linked, or of the whole span if no linker saw it."""
    before, after = _read("trim", span) or (0, 0)
    return span.start_char + before, span.end_char - after


def store_results(doc: Doc, component: str, results: Iterable[tuple[Span, Mapping[str, Any]]]) -> None:
    """Replace what `component` has stored on the doc. Each span has its entity as its `kb_id`."""
    data: dict[Any, Any] = doc.user_data
    histories = {
        key[2:]: [entry for entry in _take_history(data, key[2:]) if entry[0] != component]
        for key in list(data)
        if isinstance(key, tuple) and key[:2] == _key(_HISTORY, ())
    }
    for span, values in results:
        if len(span):
            histories.setdefault(_place(span), []).append([component, span.kb_id_, values])
    for place, history in histories.items():
        if history:
            *earlier, (name, entity, values) = history
            data[_key(_HISTORY, place)] = [*earlier, [name, entity, None]]
            data.update({_key(field, place): values.get(field) for field in _FIELDS})
    if component in data.get(_BY_OFFSETS, ()):
        data[_BY_OFFSETS] = {name: value for name, value in data[_BY_OFFSETS].items() if name != component}


def _take_history(data: dict[Any, Any], place: tuple[int, ...]) -> list[Any]:
    *earlier, (component, entity, _) = data.pop(_key(_HISTORY, place))
    return [*earlier, [component, entity, {field: data.pop(_key(field, place), None) for field in _FIELDS}]]


def _read(field: str, span: Span) -> Any:
    value = _stored(field, span) if len(span) else None
    if field == "candidates" and value is not None:
        return Candidates(value)
    # Serialising turns lists into tuples, and copied docs share their values.
    return list(value) if isinstance(value, list | tuple) else value


def _entities(doc: Doc) -> list[dict[str, Any]]:
    spans = {(span.start, span.end, span.kb_id): span for span in chain(*doc.spans.values(), doc.ents)}
    return entity_records(mentions_of(doc, (spans[place] for place in sorted(spans))), doc.lang_)


def _stored(field: str, span: Span) -> Any:
    """From the last component that gave this span its id, or for a span without one, the last that saw it."""
    data: dict[Any, Any] = span.doc.user_data
    place = _place(span)
    history, key = data.get(_key(_HISTORY, place), ()), _key(field, place)
    for _, entity, values in reversed(history):
        if span.kb_id_ in (entity, ""):
            return data.get(key) if values is None else values.get(field)
    if not history and key in data:
        return data[key]
    for results in reversed(data.get(_BY_OFFSETS, {}).values()):
        result = results.get("{}:{}".format(*place))
        if result is not None and span.kb_id_ in (result["entity"], ""):
            return result.get(field)
    return None


def _write(field: str, span: Span, value: Any) -> None:
    """`Doc.from_json` restores values through this."""
    if field == "candidates" and value is not None:
        value = [*map(candidate_record, value)]
    data: dict[Any, Any] = span.doc.user_data
    data[_key(field, _place(span))] = value


def _edge(side: int, span: Span) -> int | None:
    return None if _read("score", span) is None else name_offsets(span)[side]


def _place(span: Span) -> tuple[int, int]:
    return span.start_char, span.end_char


def _key(field: str, place: tuple[int, ...]) -> tuple[Any, ...]:
    return "._.", f"el_{field}", *place
