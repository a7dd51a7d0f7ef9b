import io
import json
from pathlib import Path

import pytest

from spacy_el.errors import UserError
from spacy_el.kb.records import Entity
from spacy_el.readers import json_records
from spacy_el.readers.annotated import AnnotatedSpan, AnnotatedText
from spacy_el.readers.annotated_jsonl import read_jsonl
from spacy_el.readers.entity_lists import OWN_ENTITY, read_entities, read_keys
from spacy_el.readers.plain_texts import PlainText, read_plain_texts
from spacy_el.readers.problems import Problems
from tests.readers.saved_files import every_form, saved

_RECORDS = [
    '{"id": 7, "text": "Café in 1984 by Zed or Bo", "mentions": ['
    '{"start": 8, "end": 12.0, "entity": 1984}, {"start": 0, "end": 4, "entity": "my café", "label": "ORG"},'
    '{"start": 16, "end": 19, "entity": null}, {"start": 23, "end": 25}]}',
    '{"text": "Good movie", "index": [[5, 10]], "wikipedia_titles": ["Feature film"]}',
]
_MENTIONS = (
    AnnotatedSpan(0, 4, "my café", "ORG"),
    AnnotatedSpan(8, 12, "1984"),
    AnnotatedSpan(16, 19, "NIL"),
    AnnotatedSpan(23, 25),
)
_TEXTS = [
    AnnotatedText("7", "Café in 1984 by Zed or Bo", _MENTIONS),
    AnnotatedText("2", "Good movie", (AnnotatedSpan(5, 10, "Feature_film"),), exhaustive=False),
]
_CSV = 'id,name,aliases,description,examples\n1984,None,NaN|Café,"Says ""hi"", twice","A b.\nC d."\nNaN,,,,\n'
_ENTITIES = [
    Entity(
        "1984",
        0,
        OWN_ENTITY,
        name="None",
        aliases=("NaN", "Café"),
        description='Says "hi", twice',
        examples=("A b.", "C d."),
    ),
    Entity("NaN", 0, OWN_ENTITY),
]


@every_form
def test_jsonl_in_both_layouts(tmp_path: Path, form: str) -> None:
    assert list(read_jsonl(saved(tmp_path / "a", "\n".join(_RECORDS) + "\n", form), Problems())) == _TEXTS


def test_one_json_array_reads_like_jsonl(tmp_path: Path) -> None:
    assert list(read_jsonl(saved(tmp_path / "a", "[\n" + ",\n".join(_RECORDS) + "\n]"), Problems())) == _TEXTS


@pytest.mark.parametrize("wrapping", ["[{},\n{}]", "{}\n{}", "[{}]\n[{}]", "```\n[{},\n{}]\n```"])
def test_indented_json_is_streamed(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, wrapping: str) -> None:
    monkeypatch.setattr(json_records, "_BUFFER_CHARACTERS", 8)
    monkeypatch.setattr(json_records, "MAX_CHARACTERS", 400)
    text = wrapping.format(*(json.dumps(json.loads(record), indent=1) for record in _RECORDS))
    assert len(text) > 400 and list(read_jsonl(saved(tmp_path / "a", text), Problems())) == _TEXTS
    with pytest.raises(UserError, match=f"line {len(text[:-1].splitlines())} is not valid JSON"):
        list(read_jsonl(saved(tmp_path / "a", text[:-1]), Problems()))


def test_half_an_emoji_keeps_the_offsets(tmp_path: Path) -> None:
    path = saved(tmp_path / "a", '{"text": "\\ud83d Oslo", "mentions": [{"start": 2, "end": 6}]}')
    assert list(read_jsonl(path, Problems())) == [AnnotatedText("1", "\ufffd Oslo", (AnnotatedSpan(2, 6),))]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "a",}', "not valid JSON"),
        ('{"a": ' * 5000, "nested too deeply"),
        ('"text"', "not a JSON object"),
        ('{"text": "a", "links": []}', 'has no "mentions"'),
        ('{"text": ["a"], "mentions": []}', '"text" must be text'),
        ('{"text": "a", "mentions": [[0, 1]]}', "list of objects"),
        ('{"text": "a", "mentions": [{"start": 0, "end": 1, "link": "A"}]}', 'has "link" but no "entity"'),
        ('{"text": "a", "mentions": [{"start": 0.5, "end": true}]}', "whole numbers"),
        ('{"text": "a", "index": [[0, 1]], "wikipedia_titles": []}', "one .start, end. for each"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_record_names_file_and_line(tmp_path: Path, line: str, message: str) -> None:
    with pytest.raises(UserError, match=rf"a\.jsonl, line 2.*{message}"):
        list(read_jsonl(saved(tmp_path / "a.jsonl", f"{_RECORDS[0]}\n{line}\n"), Problems()))


@every_form
def test_entity_csv(tmp_path: Path, form: str) -> None:
    assert read_entities(saved(tmp_path / "e", _CSV, form)) == _ENTITIES


@pytest.mark.parametrize(
    "text",
    [
        "Our entities;;\n\nName; ID ;Alias;Description;Examples;Notes\n"
        'None;1984;NaN | Café;"Says ""hi"", twice";A b.|C d.;x\n;;;\n;NaN\n',
        "id\tname\taliases\tdescription\texamples\n"
        '1984\tNone\t[\'NaN\', \'Café\']\tSays "hi", twice\t["A b.", "C d."]\nNaN\t\t[]\n',
        '{"id": 1984, "name": "None", "aliases": ["NaN", "Café"], "description": "Says \\"hi\\", twice", '
        '"examples": ["A b.", "C d."]}\n{"id": "NaN", "name": NaN, "aliases": null}\n',
        f"```csv\n{_CSV}```\n",
    ],
    ids=["spreadsheet", "data frame", "jsonl", "pasted"],
)
def test_other_spellings_of_an_entity_list(tmp_path: Path, text: str) -> None:
    assert read_entities(saved(tmp_path / "e", text)) == _ENTITIES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name\nAcme\n", 'no header with the column "id"'),
        ("id\n", "lists no entities"),
        ('id,name\nA,"a\nb"\n,c\n', "line 4.*cannot be"),
        ("id,name\nNIL,a\n", "line 2.*cannot be"),
        ("id,name\n,a\n", "line 2.*cannot be"),
        ("id,name\nA,Acme, Inc.\n", "line 2 has 3 cells under 2 columns"),
        ('id,name\nA,"Acme\nB,b\n', "line 2 is not valid CSV"),
        ("id,alias,alias\nA,a,b\n", "line 1 repeats a column"),
    ],
)
def test_a_malformed_entity_list_names_the_line(tmp_path: Path, text: str, message: str) -> None:
    with pytest.raises(UserError, match=message):
        read_entities(saved(tmp_path / "e.csv", text))


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("Paris,_Texas\n\nID\n#1\nID\n", ["Paris,_Texas", "ID", "#1"]),
        (_CSV, ["1984", "NaN"]),
        ("id\nA\n", ["A"]),
        ('{"id": 5}\n', ["5"]),
    ],
)
def test_keys_come_from_a_plain_list_or_an_entity_list(tmp_path: Path, text: str, keys: list[str]) -> None:
    assert read_keys(saved(tmp_path / "keys", text)) == keys


def test_a_list_can_come_through_a_pipe(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(_CSV.encode())))
    assert read_keys(Path("-")) == ["1984", "NaN"]


def test_text_to_link_is_one_document_or_one_a_record(tmp_path: Path) -> None:
    path = saved(tmp_path / "a", "[1] Oslo\r\n{Rome}\n")
    assert list(read_plain_texts(path, 100)) == [PlainText(str(path), "[1] Oslo\r\n{Rome}\n")]
    saved(path, '\n{"id": "x", "text": "Oslo"}\n{"text": null}\n', "utf-16")
    assert list(read_plain_texts(path, 100)) == [PlainText("x", "Oslo"), PlainText("2", "")]


@pytest.mark.parametrize(
    "text", ["Oslo won.\n\nNew York won.\n" * 9, "Oslo won. New York won. " * 9, "x" * 99]
)
def test_long_text_is_cut_without_loss(tmp_path: Path, text: str) -> None:
    parts = list(read_plain_texts(saved(tmp_path / "a", text), 40))
    assert "".join(part.text for part in parts) == text
    assert all(len(part.text) <= 40 and text.startswith(part.text, part.offset) for part in parts)
    assert sum(part.text.count("New York") for part in parts) == text.count("New York")
