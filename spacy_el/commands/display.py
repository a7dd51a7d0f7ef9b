"""Linked texts as a table, as JSONL, as rows or as a displaCy page, a piece at a time."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from html import escape
from typing import Any

from spacy import displacy

from spacy_el.commands.table_writing import free_names, harmless, json_line
from spacy_el.pipeline.candidates import candidate_record
from spacy_el.pipeline.entity_records import LinkedMention, entity_records
from spacy_el.readers.plain_texts import PlainText

Linked = Iterable[tuple[PlainText, list[LinkedMention]]]
Record = dict[str, Any]
# Each text with a record for each of its rows of output.
Documents = Iterable[tuple[PlainText, list[Record]]]

MENTION_COLUMNS: dict[str, Any] = {
    "start": int,
    "end": int,
    "mention": str,
    "label": str,
    "entity": str,
    "score": float,
    "url": str,
    "qid": str,
    "custom_ids": list[str],
    "kind": str,
}
_LINK_HEADER = ("label", "score", "entity", "kind")
_ENTITY_ROW = "{:>7}  {:<30} {:<7} {:>5}  {:<36} {}"
_ROW = "{:>7} {:>7}  {:<30} {:<7} {:>5}  {:<36} {}"
# CoNLL's types, for which displaCy has no colour.
_COLOURS = {"PER": "#c3b9fd", "MISC": "#ffeb80"}
_PAGE_START = """<!DOCTYPE html>
<html><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Linked entities</title>
<style>
body { font: 16px system-ui, sans-serif; margin: 2rem auto; max-width: 60rem; padding: 0 1rem }
h2 { color: #555; font-size: 1em; margin: 2rem 0 .5rem; overflow-wrap: anywhere }
mark { display: inline-block; overflow-wrap: anywhere }
mark a { text-decoration: underline !important }
</style></head><body>
"""


def as_table(linked: Linked) -> Iterator[str]:
    for index, (source, records) in enumerate(per_mention(linked)):
        if source.offset == 0:
            yield _table_heading(source, index) + _ROW.format("start", "end", "mention", *_LINK_HEADER) + "\n"
        for record in records:
            cells = record["start"], record["end"], harmless(record["mention"]), *_link_cells(record)
            yield _ROW.format(*cells).rstrip() + "\n"


def as_jsonl(linked: Linked) -> Iterator[str]:
    """The layout that `spacy-el convert jsonl` reads."""
    for source, mentions in linked:
        record = {"id": source.id, "offset": source.offset, "text": source.text}
        record["mentions"] = [
            vars(mention) | {"candidates": [*map(candidate_record, mention.candidates)]}
            for mention in mentions
        ]
        yield json_line(record | kept_fields(source, record)) + "\n"


def kept_fields(source: PlainText, taken: Collection[str]) -> dict[str, Any]:
    return dict(zip(free_names(source.kept, taken), source.kept.values(), strict=True))


def per_mention(linked: Linked) -> Documents:
    for source, mentions in linked:
        moved = _in_document(source, mentions)
        yield source, [vars(mention) | {"mention": " ".join(mention.text.split())} for mention in moved]


def per_entity(linked: Linked, language: str) -> Documents:
    """The parts of a document that was cut count together."""
    mentions: list[LinkedMention] = []
    for source, found in linked:
        mentions += _in_document(source, found)
        if source.is_last_part:
            yield source, entity_records(mentions, language)
            mentions = []


def as_rows(documents: Documents, fields: Collection[str]) -> Iterator[list[Any]]:
    """The document's id, a record's fields, and those that are kept."""
    for source, records in documents:
        for record in records:
            yield [source.id, *(record[field] for field in fields), *source.kept.values()]


def as_entity_table(documents: Documents) -> Iterator[str]:
    for index, (source, records) in enumerate(documents):
        yield _table_heading(source, index) + _ENTITY_ROW.format("count", "name", *_LINK_HEADER) + "\n"
        for record in records:
            cells = record["count"], harmless(record["name"]), *_link_cells(record)
            yield _ENTITY_ROW.format(*cells).rstrip() + "\n"


def as_html(linked: Linked, direction: str = "ltr") -> Iterator[str]:
    yield _PAGE_START
    for source, mentions in linked:
        if source.offset == 0:
            yield f"<h2>{escape(_heading(source))}</h2>\n"
        parsed = {
            "text": source.text,
            "ents": [_displacy_entity(mention) for mention in mentions],
            "settings": {"direction": direction},
        }
        yield (
            displacy.render(parsed, style="ent", manual=True, jupyter=False, options={"colors": _COLOURS})
            + "\n"
        )
    yield "</body></html>\n"


def _in_document(source: PlainText, mentions: list[LinkedMention]) -> list[LinkedMention]:
    """With offsets from the start of the whole document."""
    shift = source.offset
    return [replace(mention, start=mention.start + shift, end=mention.end + shift) for mention in mentions]


def _heading(source: PlainText) -> str:
    return "  ".join([source.id, *(f"{name}={json_line(value)}" for name, value in source.kept.items())])


def _table_heading(source: PlainText, index: int) -> str:
    return ("\n" if index else "") + f"# {harmless(_heading(source))}\n"


def _link_cells(record: Record) -> tuple[str, ...]:
    entity, score = record["entity"], record["score"]
    if others := [key for key in record["custom_ids"] if key != entity]:
        entity = f"{entity}  [{', '.join(others)}]"
    return (
        harmless(record["label"]),
        "" if score is None else f"{score:.2f}",
        harmless(entity),
        record["kind"] or "",
    )


def _displacy_entity(mention: LinkedMention) -> dict[str, Any]:
    """displaCy escapes the text, but not labels, ids or URLs."""
    entity = {"start": mention.start, "end": mention.end, "label": escape(mention.label)}
    shown = escape(mention.entity)
    # The prefix comes from a model file, which may hold anything.
    if mention.url and mention.url.startswith(("https://", "http://")):
        shown = f'<a style="color: inherit" href="{escape(mention.url)}">{shown}</a>'
    kind = f" · {escape(mention.kind)}" if mention.kind else ""
    return entity | {"params": {"kb_link": f' <span style="font-weight: normal">{shown}{kind}</span>'}}
