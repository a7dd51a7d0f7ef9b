"""Linked texts as tasks for Label Studio, with the links as predictions to correct."""

from collections.abc import Iterator
from typing import Any

from spacy_el import __version__
from spacy_el.commands.display import Linked, kept_fields
from spacy_el.commands.table_writing import json_line
from spacy_el.pipeline.entity_records import LinkedMention
from spacy_el.readers.label_studio import ENTITY_TAG, LABEL_TAG, TEXT_TAG
from spacy_el.readers.plain_texts import PlainText


def as_label_studio(linked: Linked) -> Iterator[str]:
    """One JSON array, a task a line."""
    yield "["
    for index, (source, mentions) in enumerate(linked):
        yield (",\n" if index else "\n") + json_line(_task(source, mentions))
    yield "\n]\n"


def _task(source: PlainText, mentions: list[LinkedMention]) -> dict[str, Any]:
    data = {TEXT_TAG: source.text, "id": source.id, "offset": source.offset}
    prediction: dict[str, Any] = {
        "model_version": f"spacy-el {__version__}",
        # Sorted by this, the tasks with the most doubtful links come first.
        "score": min((mention.score for mention in mentions if mention.score is not None), default=1.0),
        "result": [result for pair in enumerate(mentions, 1) for result in _results(*pair)],
    }
    return {"data": data | kept_fields(source, data), "predictions": [prediction]}


def _results(number: int, mention: LinkedMention) -> Iterator[dict[str, Any]]:
    region: dict[str, Any] = {"id": f"m{number}", "to_name": TEXT_TAG}
    if mention.score is not None:
        region["score"] = mention.score
    place = {"start": mention.start, "end": mention.end}
    value = place | {"text": mention.text, "labels": [mention.label]}
    yield region | {"from_name": LABEL_TAG, "type": "labels", "value": value}
    if mention.entity:
        yield region | {
            "from_name": ENTITY_TAG,
            "type": "textarea",
            "value": place | {"text": [mention.entity]},
        }
