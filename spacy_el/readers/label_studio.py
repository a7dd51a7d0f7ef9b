"""The tasks of Label Studio's JSON export, and the files of its target storage."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any

from spacy_el.errors import UserError
from spacy_el.readers.annotated import AnnotatedText
from spacy_el.readers.choices import NOT_AN_ENTITY, offers_an_entity
from spacy_el.readers.json_records import as_text, in_lower_case, text_field
from spacy_el.readers.offsets import Stated, checked_text, stated_in
from spacy_el.readers.problems import Problems

# The names of the tags in the labelling config that docs/reference/formats.md gives.
TEXT_TAG, LABEL_TAG, ENTITY_TAG = "text", "label", "entity"

NOT_REVIEWED = "Tasks left out that nobody has annotated"
SEVERAL_ANNOTATIONS = "Tasks with several annotations, kept with the ground truth or else the latest"
ONLY_AN_ADDRESS = "Tasks left out whose text is only an address"
SEVERAL_ANSWERS = "Regions with several entities, kept with the last"

# For each control that can hold a region's entity: the field of its value.
_ANSWER_FIELDS = {"textarea": "text", "choices": "choices", "taxonomy": "taxonomy"}
_LINK_NAME = re.compile(r"((entity|kb|link(ing)?|wiki(data|pedia)?|concept|cui|q?id|ur[il])[\W_]?)+", re.I)
_REMARK = re.compile("comment|note|remark", re.I)
# With valueType="url", the data is the place of an uploaded, local or remote file.
_ADDRESS = re.compile(r"([a-z][a-z\d-]*://|/)\S+|(/data/|s3://|gs://|azure-blob://).+")
_EXPORT = 'Export the project from Label Studio as "JSON".'

Json = dict[str, Any]


def is_task(record: Json) -> bool:
    task = record["task"] if "result" in record and isinstance(record.get("task"), dict) else record
    return isinstance(task.get("data"), dict) and "text" not in record


def refuse_minimal_export(record: Json, where: str) -> None:
    if "annotation_id" in record and "annotator" in record and "mentions" not in record:
        raise UserError(
            f'{where} is in the form "JSON-MIN", which parts the entities from their names. {_EXPORT}'
        )


@dataclass
class _Task:
    where: str
    name: str
    data: Json
    annotations: list[Json] = field(default_factory=list)


class Tasks:
    """Gathers tasks, as the storage has a file for each annotation. Predictions are never read."""

    def __init__(self) -> None:
        self.tasks: dict[object, _Task] = {}

    def add(self, record: Json, number: int, where: str) -> None:
        is_annotation = not isinstance(record.get("data"), dict)
        task = record["task"] if is_annotation else record
        data, task_id = in_lower_case(task["data"]), text_field(task, "id", where)
        name = text_field(data, "id", where) or task_id or str(number)
        known = self.tasks.setdefault(
            task_id if is_annotation and task_id else number, _Task(where, name, data)
        )
        annotations = [record] if is_annotation else task.get("annotations") or task.get("completions")
        known.annotations += filterfalse(_is_cancelled, _objects(annotations, where))

    def texts(self, problems: Problems) -> Iterator[AnnotatedText]:
        annotated = []
        for task in self.tasks.values():
            if not task.annotations:
                problems.add(NOT_REVIEWED, task.where, f"task {task.name}")
                continue
            if len(task.annotations) > 1:
                problems.add(SEVERAL_ANNOTATIONS, task.where, f"task {task.name}")
            annotated.append((task, _results(task)))
        if not any("start" in result["value"] for _, results in annotated for result in results):
            for task, results in annotated:
                if results:
                    raise UserError(
                        f'{task.where} has "{results[0].get("type")}" for the whole text, and no task '
                        "marks a name. Export a project with <Labels> on a <Text>."
                    )
        for task, results in annotated:
            if text := _read_task(
                task, [result for result in results if "start" in result["value"]], problems
            ):
                yield text


def _is_cancelled(annotation: Json) -> bool:
    # Early versions call it "skipped". Its result is empty, as for a text without names.
    return bool(annotation.get("was_cancelled") or annotation.get("skipped"))


def _results(task: _Task) -> list[Json]:
    """Those of the annotation that counts, without relations."""
    chosen = max(
        reversed(task.annotations),
        key=lambda annotation: (bool(annotation.get("ground_truth")), str(annotation.get("updated_at"))),
    )
    results = _objects(chosen.get("result", "missing"), task.where)
    results = [result for result in results if isinstance(result.get("value"), dict)]
    for result in results:
        kind = str(result.get("type"))
        if "startOffset" in result["value"] or (kind.endswith("labels") and kind != "labels"):
            raise UserError(
                f'{task.where} has "{kind}" on HTML, paragraphs or other media, whose places are no offsets '
                "in a text. Label the plain text, with <Labels> on a <Text>."
            )
    return results


def _read_task(task: _Task, results: list[Json], problems: Problems) -> AnnotatedText | None:
    where, text = task.where, _text(task.data, results, task.where)
    # A region has a result for each of its controls, which share its id.
    regions: dict[tuple[str, ...], list[Json]] = {}
    for result in results:
        regions.setdefault(_region_of(result), []).append(result)
    control = _entity_control(results, text, where, problems)
    stated = [_mention(region, control, text, where, problems) for region in regions.values()]
    if _ADDRESS.fullmatch(text.strip()) and not any(written and written in text for _, written, _ in stated):
        if stated:
            raise UserError(
                f'{where} has the address {text!r:.80} in place of its text, as with valueType="url", and '
                'nothing is fetched. Put the text itself into the task\'s "data".'
            )
        problems.add(ONLY_AN_ADDRESS, where, text[:80])
        return None
    return checked_text(task.name, text, stated, problems)


def _region_of(result: Json) -> tuple[str, ...]:
    return str(result.get("id")), str(result["value"]["start"]), str(result["value"].get("end"))


def _mention(region: list[Json], control: str | None, text: str, where: str, problems: Problems) -> Stated:
    labels, entities, written = list[str](), list[str](), None
    for result in region:
        value, kind = result["value"], str(result.get("type"))
        labels += _strings(value.get("labels"), where)
        if str(result.get("from_name")) == control:
            entities += _answers(result, where)
        if kind != "textarea":
            written = written or text_field(value, "text", where)
    if len(set(entities)) > 1:
        problems.add(SEVERAL_ANSWERS, where, ", ".join(entities))
    # Label Studio repeats a region's line breaks as a backslash and an "n".
    written = written if written is None or written in text else written.replace("\\n", "\n")
    span = region[0]["value"] | {"label": next(iter(labels), None), "text": written}
    return stated_in(span, entities[-1] if entities else "", where)


def _text(data: Json, regions: list[Json], where: str) -> str:
    """The export names the tag that showed the text, but not the field that the tag read."""
    tags = {str(region.get("to_name")).lower() for region in regions}
    if len(tags) > 1:
        raise UserError(f"{where} has regions in several texts ({', '.join(sorted(tags))}). Give a task one.")
    strings = [name for name, value in data.items() if isinstance(value, str) and name != "id"]
    names = [name for name in (*tags, TEXT_TAG) if name in strings] or strings
    if not names:
        raise UserError(f'{where} has no text in its "data". Delete the task, or give it a "text".')
    if len(names) > 1 and names[0] not in (*tags, TEXT_TAG):
        raise UserError(f'{where} has no "text" in its "data", but {", ".join(names)}. Call its text "text".')
    return as_text(data[names[0]], names[0], where)


def _entity_control(results: list[Json], text: str, where: str, problems: Problems) -> str | None:
    """The name of the control that holds the ids: by that name, or else by its answers."""
    controls = {str(result.get("from_name")) for result in results if _answers(result, where)}
    if ENTITY_TAG in controls:
        return ENTITY_TAG
    names = sorted({str(result.get("from_name")) for result in results if _holds_entity(result, text, where)})
    if not names and (choices := sorted(filterfalse(_REMARK.search, controls))):
        problems.add(NOT_AN_ENTITY, where, f'{", ".join(choices)}; call a field of ids "{ENTITY_TAG}"')
    if len(names) > 1:
        raise UserError(
            f"{where}: the regions have the fields {', '.join(names)}. "
            f'Give the one that holds the entity\'s id the name "{ENTITY_TAG}".'
        )
    return next(iter(names), None)


def _holds_entity(result: Json, text: str, where: str) -> bool:
    name, answers = str(result.get("from_name")), _answers(result, where)
    if not answers or _REMARK.search(name):
        return False
    start, end, *_ = stated_in(result["value"] | {"text": None}, "", where).mention
    return bool(
        result["type"] == "textarea"
        or _LINK_NAME.fullmatch(name)
        or offers_an_entity(answers, text[start:end])
    )


def _answers(result: Json, where: str) -> list[str]:
    return list(_strings(result["value"].get(_ANSWER_FIELDS.get(str(result.get("type")))), where))


def _strings(values: Any, where: str) -> Iterator[str]:
    for value in values if isinstance(values, list) else [values]:
        # A taxonomy's answer is a path, which ends in the choice.
        value = value[-1] if isinstance(value, list) and value else value
        if value is not None and (text := as_text(value, "value", where).strip()):
            yield text


def _objects(values: Any, where: str) -> list[Json]:
    is_list = isinstance(values, list) and all(isinstance(value, dict) for value in values)
    if values is not None and not is_list:
        raise UserError(f"{where} is not a whole task, with its annotations and their results. {_EXPORT}")
    return values or []
