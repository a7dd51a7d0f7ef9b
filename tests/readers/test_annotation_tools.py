"""Label Studio's tasks and export, checked with its own SDK, and the JSONL of Prodigy and doccano."""

import json
import re
from pathlib import Path

import pytest
import spacy
from label_studio_sdk.label_interface import LabelInterface

from spacy_el.errors import UserError
from spacy_el.readers.annotated import AnnotatedSpan
from spacy_el.readers.annotated_jsonl import read_jsonl
from spacy_el.readers.problems import Problems
from tests import world
from tests.cli.in_process import spacy_el
from tests.readers.saved_files import saved

MANUAL = (Path(__file__).parents[2] / "docs/reference/formats.md").read_text(encoding="utf-8")
TEXT = "🚀 Oslo won."
OSLO = AnnotatedSpan(2, 6, "Oslo", "LOC")


def read(tmp_path, records):
    problems = Problems()
    texts = list(read_jsonl(saved(tmp_path / "export.json", json.dumps(records)), problems))
    return texts, "\n".join(problems.lines())


def region(start=2, end=6, text="Oslo", **controls):
    """`controls` gives each per-region control its type and value."""
    shared, place = {"id": f"r{start}", "to_name": "text"}, {"start": start, "end": end, "text": text}
    results = [shared | {"from_name": "label", "type": "labels", "value": place | {"labels": ["LOC"]}}]
    for name, (kind, value) in controls.items():
        results.append(shared | {"from_name": name, "type": kind, "value": place | value})
    return results


def task(*annotations, data=None):
    return {"id": 7, "data": data or {"text": TEXT}, "annotations": list(annotations)}


def typed(*ids):
    return "textarea", {"text": list(ids)}


def test_tasks_suit_the_manual_s_config_and_come_back_as_labels(trained_path, tmp_path):
    interface = LabelInterface(re.search(r"```xml\n(<View>.*?)```", MANUAL, re.S)[1])
    interface.validate()
    text = "🚀 Cowboy ranch cattle county near Paris."
    records = json.dumps({"id": "n1", "text": text, "day": 3}) + '\n{"text": "a"}\n{"txt": "b"}'
    options = ("--model", trained_path, "--format", "label-studio", "--keep", "day")
    linked, empty = json.loads(spacy_el("link", *options, stdin=records.encode()).out)
    assert linked["data"] == {"text": text, "id": "n1", "offset": 0, "day": 3}
    for one in (linked, empty):
        assert interface.validate_prediction(one["predictions"][0], return_errors=True) == []
        assert interface.validate_task({"data": one["data"]})

    results = linked["predictions"][0]["result"][-2:]
    assert results[1]["value"] == {"start": 34, "end": 39, "text": ["Paris,_Texas"]}
    results[1]["value"]["text"] = ["Paris, Texas"]
    linked["annotations"] = [{"result": results, "was_cancelled": False}]
    assert interface.validate_annotation(linked["annotations"][0])
    (annotated,), problems = read(tmp_path, [linked, empty])
    assert (annotated.id, annotated.mentions[0][:3]) == ("n1", (34, 39, "Paris, Texas"))
    assert "nobody has annotated: 1" in problems
    out = spacy_el("evaluate", trained_path, tmp_path / "export.json").out
    assert "accuracy 100.00" in " ".join(out.split())


@pytest.mark.parametrize(
    "results",
    [
        region(entity=typed("Oslo")),
        region(3, 7, link=typed("Rome", " Oslo ")),
        region(comment=typed("check this"), entity=("choices", {"choices": ["Oslo"]})),
        [*region(kb=("taxonomy", {"taxonomy": [["Norway", "Oslo"]]})), {"type": "relation", "from_id": "r2"}],
        [*region(kb=typed("Oslo")), {"from_name": "note", "type": "textarea", "value": {"text": ["fine"]}}],
    ],
)
def test_a_region_s_entity_comes_from_its_control(tmp_path, results):
    (text,), _ = read(tmp_path, [task({"result": results}, data={"body": TEXT})])
    assert (text.id, text.text, text.mentions) == ("7", TEXT, (OSLO,))


def test_the_ground_truth_or_else_the_latest_annotation_counts(tmp_path):
    def annotation(key, day, **fields):
        return {"result": region(entity=typed(key)), "updated_at": f"2026-01-0{day}T10:00:00Z", **fields}

    tasks = [
        task(annotation("Oslo", 2), annotation("Rome", 1), annotation("Rome", 3, was_cancelled=True)),
        task(annotation("Oslo", 2), annotation("Rome", 3, skipped=True)),
        task(annotation("Oslo", 1, ground_truth=True), annotation("Rome", 2)),
    ]
    texts, problems = read(tmp_path, tasks)
    assert [text.mentions for text in texts] == [(OSLO,)] * 3 and "several annotations" in problems


def test_spans_of_prodigy_and_spacy(tmp_path):
    doc = world.example(spacy.blank("en"), "🚀 [Oslo|Oslo|LOC] won.").reference
    doc.spans["sc"] = doc.ents
    span = {"start": 2, "end": 6, "label": "LOC", "token_start": 1, "token_end": 1}
    records = [
        {"text": TEXT, "spans": [span | {"kb_id": "Oslo"}], "answer": "accept"},
        doc.to_json(),
        {"text": TEXT, "spans": [span | {"rank": 0}], "accept": ["Oslo"], "answer": "accept"},
        {"text": TEXT, "spans": [span], "accept": ["NIL_otherLink"]},
        {"text": TEXT, "spans": [span]},
        {"text": TEXT, "spans": [span | {"entity": "Rome"}], "answer": "reject"},
    ]
    texts, problems = read(tmp_path, records)
    assert [(*text.mentions, text.exhaustive) for text in texts] == [
        (OSLO, True),
        (OSLO, True),
        (OSLO._replace(label="ENT"), False),
        (OSLO._replace(entity="", label="ENT"), False),
        (OSLO._replace(entity=""), True),
    ]
    assert "did not accept: 1" in problems


def test_a_region_needs_no_label_and_a_comment_is_no_entity(tmp_path):
    tasks = [
        task({"result": region(kb=("taxonomy", {"taxonomy": [["Norway", "Oslo"]]}))[1:]}),
        task({"result": region(comment=typed("check this"))}),
        task({"result": [{"type": "choices", "value": {"choices": ["sport"]}}]}),
        task({"result": []}, data={"text": "/data/upload/1/my notes.txt"}),
    ]
    texts, problems = read(tmp_path, tasks)
    assert [text.mentions for text in texts] == [
        (OSLO._replace(label="ENT"),),
        (OSLO._replace(entity=""),),
        (),
    ]
    assert "only an address: 1" in problems


@pytest.mark.parametrize(
    ("control", "choice", "entity"),
    [
        *((control, "Positive", "") for control in ("sentiment", "entity_sentiment")),
        ("stance", "very_negative", ""),
        ("stars", "5", ""),
        ("candidates", "Q585", "Q585"),
        ("candidates", "Oslo,_Minnesota", "Oslo,_Minnesota"),
        ("kb_id", "Kristiania", "Kristiania"),
    ],
)
def test_only_a_choice_among_entities_is_a_region_s_entity(tmp_path, control, choice, entity):
    results = region(**{control: ("choices", {"choices": [choice]})})
    (text,), problems = read(tmp_path, [task({"result": results})])
    assert text.mentions == (OSLO._replace(entity=entity),) and ("no entities" in problems) == (not entity)


@pytest.mark.parametrize(
    ("options", "entity"),
    [
        ([{"id": "POSITIVE"}, {"id": "NEGATIVE"}], ""),
        ([{"id": 1, "text": "Positive"}, {"id": -1, "text": "Negative"}], ""),
        ([{"id": 1, "text": "Oslo, the capital"}], "1"),
        ([{"id": "Kristiania"}, {"id": "NIL_otherLink"}], "Kristiania"),
    ],
)
def test_only_a_choice_among_entities_is_a_span_s_entity(tmp_path, options, entity):
    record = {"text": TEXT, "spans": [{"start": 2, "end": 6}], "options": options, "answer": "accept"}
    (text,), problems = read(tmp_path, [record | {"accept": [options[0]["id"]]}])
    assert (text.mentions, text.exhaustive) == ((AnnotatedSpan(2, 6, entity),), False)
    assert ("no entities" in problems) == (not entity)


def test_the_storage_has_a_file_for_each_annotation(tmp_path):
    for number, (task_id, key, day) in enumerate([(7, "Oslo", 2), (7, "Rome", 1), (8, "Oslo", 1)]):
        annotation = {"id": number, "result": region(entity=typed(key)), "updated_at": f"2026-01-0{day}"}
        annotation["task"] = {"id": task_id, "data": {"text": TEXT}}
        saved(tmp_path / str(number), json.dumps(annotation, indent=number or None))
    saved(tmp_path / "9.json", json.dumps(task({"result": region(entity=typed("Oslo"))}) | {"id": 9}))
    texts = read_jsonl(tmp_path, Problems())
    assert [(text.id, *text.mentions) for text in texts] == [("7", OSLO), ("8", OSLO), ("9", OSLO)]
    assert [text.mentions for text in read_jsonl(tmp_path / "0", Problems())] == [(OSLO,)]
    saved(tmp_path / "dev.jsonl", json.dumps({"text": TEXT, "mentions": []}))
    with pytest.raises(UserError, match="Name one file"):
        list(read_jsonl(tmp_path, Problems()))


SPAN = {"start": 2, "end": 6, "label": "LOC", "kb_id": "Oslo"}
OTHER = {"start": 7, "end": 10, "label": "LOC"}


@pytest.mark.parametrize(
    ("fields", "spans", "exhaustive"),
    [
        ({"_view_id": "ner_manual"}, [SPAN | {"answer": "accept"}, OTHER | {"answer": "reject"}], True),
        ({"_view_id": "spans_manual"}, [SPAN, OTHER | {"answer": "ignore"}], False),
        ({"_view_id": "ner"}, [SPAN], False),
        ({"_view_id": "spans"}, [SPAN], False),
        ({"_view_id": "ner_manual", "_is_binary": True}, [SPAN], False),
        ({"_view_id": "blocks"}, [SPAN], False),
        ({"_view_id": "blocks", "tokens": []}, [SPAN], True),
        ({"_view_id": "review", "view_id": "ner"}, [SPAN], False),
        ({"_view_id": "review", "view_id": "ner_manual"}, [SPAN], True),
        ({}, [SPAN | {"rank": 0}], False),
        ({}, [SPAN, OTHER | {"answer": "reject"}], False),
        pytest.param({}, [SPAN, OTHER | {"end": 99}], False, id="a mention is lost"),
    ],
)
def test_prodigy_s_text_is_exhaustive_only_if_every_name_was_marked(tmp_path, fields, spans, exhaustive):
    (text,), _ = read(tmp_path, [{"text": TEXT, "spans": spans, "answer": "accept"} | fields])
    assert (text.mentions, text.exhaustive) == ((OSLO,), exhaustive)


def test_a_recipe_s_own_fields_and_unanswered_tasks(tmp_path):
    span = OTHER | {"pattern": -17, "type": "span", "color": "red", "id": ""}
    doc = world.example(spacy.blank("en"), "🚀 [Oslo|Oslo|LOC] won.").reference
    doc.spans["sc"] = []
    texts, problems = read(
        tmp_path, [{"text": TEXT, "spans": [span]}, {"text": TEXT, "_task_hash": 1}, doc.to_json()]
    )
    assert [text.mentions[0][:2] for text in texts] == [(7, 10), (2, 6)] and "no answer" in problems


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "label": [[3, 7, "LOC"]], "Comments": []},
        {"data": TEXT, "label": [[3, 7, "LOC"]]},
        {"text": TEXT, "labels": [[2, 6, "LOC"]]},
        {"text": TEXT, "entities": [[3, 7, "LOC"]], "cats": ["sport"]},
        {
            "text": TEXT,
            "entities": [{"id": 4, "label": "LOC", "start_offset": 3, "end_offset": 7}],
            "relations": [],
        },
        {"text": "a\r\n\r\n\r\n🚀 Oslo won.", "label": [[7, 11, "LOC"]]},
    ],
)
def test_doccano_s_layouts_and_countings(tmp_path, record):
    (text,), problems = read(tmp_path, [record, {"text": TEXT, "label": []}])
    (mention,) = text.mentions
    assert (text.text[mention.start : mention.end], *mention[2:], text.exhaustive) == (
        "Oslo",
        "",
        "LOC",
        True,
    )
    assert "nobody may have read" in problems


def test_mentions_count_beside_a_tool_s_fields_that_agree(tmp_path):
    record = {"text": TEXT, "mentions": [SPAN]}
    in_prodigy = record | {"spans": [{"start": 2, "end": 6}], "_task_hash": 1}
    records = [record | {"label": ["sport"]}, record | {"label": [[3, 7, "LOC"]]}, in_prodigy]
    texts, problems = read(tmp_path, [*records, in_prodigy | {"answer": "reject"}])
    assert [text.mentions for text in texts] == [(OSLO,)] * 3 and "did not accept: 1" in problems


_IN_HTML = {"start": "/p[1]/text()[1]", "end": "/p[1]/text()[1]", "startOffset": 2, "endOffset": 6}


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"text": TEXT, "label": [], "annotator": 1, "annotation_id": 2}, "JSON-MIN"),
        (task({"result": region(a=typed("Oslo"), b=typed("Rome"))}), "have the fields a, b"),
        (task({"result": region()}, data={"title": "A", "body": TEXT}), "but title, body"),
        (task({"result": [{"type": "hypertextlabels", "value": _IN_HTML}]}), "no offsets"),
        (task({"result": [{"type": "labels", "value": _IN_HTML}]}), "no offsets"),
        (task({"result": [{"type": "rectanglelabels", "value": {"x": 1}}]}), "no offsets"),
        (task({"result": [{"type": "choices", "value": {"choices": ["a"]}}]}), "no task marks a name"),
        (task({"result": region(text=None)}, data={"text": "https://example.org/a.txt"}), "valueType"),
        (task({"result": region()}, data={"text": "s3://texts/my notes.txt"}), "valueType"),
        (task({"id": 3}), "not a whole task"),
        ({"text": TEXT, "_view_id": "classification", "answer": "accept"}, "does not mark names"),
        ({"text": TEXT, "label": "SPORT", "spans": [], "answer": "accept"}, "does not mark names"),
        ({"text": TEXT, "label": ["sport"]}, "sequence labelling"),
        ({"text": TEXT, "mentions": [SPAN], "label": [[8, 11, "LOC"]]}, 'other places in "label"'),
        ({"text": TEXT, "mentions": [SPAN], "spans": [OTHER], "_task_hash": 1}, 'other places in "spans"'),
        (
            {"text": TEXT, "mentions": [SPAN], "spans": [], "_task_hash": 1, "answer": "accept"},
            "other places",
        ),
        (task(3), "not a whole task"),
        ({"text": TEXT, "spans": [{"start": 2, "end": 6, "qid": "Q585"}]}, 'has "qid" but no "entity"'),
        ({"text": TEXT, "spans": [], "accept": ["Q585"]}, "must have one span"),
        (
            {"text": TEXT, "accept": ["sport"], "_view_id": "choice", "answer": "accept"},
            "does not mark names",
        ),
        ({"text": TEXT, "_task_hash": 1, "user_input": "fine", "answer": "accept"}, "does not mark names"),
    ],
)
def test_what_cannot_be_read_with_certainty_is_refused(tmp_path, record, message):
    with pytest.raises(UserError, match=f"item 1.*{message}"):
        read(tmp_path, [record])
