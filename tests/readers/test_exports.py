"""Lists and texts as databases, data frames and spreadsheets export them."""

import csv
import io
import json
from pathlib import Path

import pytest

from spacy_el.errors import UserError
from spacy_el.kb.records import Entity
from spacy_el.readers.annotated import AnnotatedSpan, AnnotatedText
from spacy_el.readers.annotated_jsonl import read_jsonl
from spacy_el.readers.entity_lists import OWN_ENTITY, read_entities, read_keys
from spacy_el.readers.plain_texts import PlainText, read_column, read_plain_texts
from spacy_el.readers.problems import Problems
from tests.readers.saved_files import saved


def column(tmp_path: Path, field: str, *cells: str) -> list:
    csv.writer(text := io.StringIO()).writerows([("id", field), *enumerate(cells)])
    return [getattr(one, field) for one in read_entities(saved(tmp_path / "e.csv", text.getvalue()))]


@pytest.mark.parametrize(
    "text",
    [
        "id,name,label,popularity,url,qid,Same As\nA,Acme,ORG,12.5,https://a.example,Q42,B|C\n",
        "ID;Name;Label;Popularity;URL;QID;same_as\nA;Acme;ORG;12,5;https://a.example;42.0;{B,C}\n",
        '{"ID": "A", "name": "Acme", "Label": "ORG", "popularity": 12.5, "url": "https://a.example", '
        '"qid": "http://www.wikidata.org/entity/Q42", "sameAs": ["B", "C"]}',
    ],
)
def test_every_field(tmp_path: Path, text: str, caplog: pytest.LogCaptureFixture) -> None:
    entity = Entity("A", 0, OWN_ENTITY, 42, "Acme", "", 12.5, "ORG", "https://a.example", same_as=("B", "C"))
    assert read_entities(saved(tmp_path / "e", text)) == [entity]
    assert not caplog.text


@pytest.mark.parametrize(
    "cell",
    [
        "['Acme' 'ACME, Inc.']",
        "['Acme'\n 'ACME, Inc.']",
        "array(['Acme', 'ACME, Inc.'], dtype=object)",
        "[np.str_('Acme'), np.str_('ACME, Inc.')]",
        "('Acme', None, 'ACME, Inc.')",
        "{'Acme', 'ACME, Inc.'}",
        'c("Acme", "ACME, Inc.")',
        '["\\u0041cme", "ACME, Inc."]',
        '{Acme,NULL,"ACME, Inc."}',
    ],
)
def test_a_list_in_a_cell(tmp_path: Path, cell: str) -> None:
    assert column(tmp_path, "aliases", cell, "{}", "(NA)") == [("Acme", "ACME, Inc."), (), ("(NA)",)]


@pytest.mark.parametrize(
    ("field", "cell", "value", "remedy"),
    [
        ("aliases", "Acme, ACME Corp.", ("Acme, ACME Corp.",), 'Put "|"'),
        ("same_as", "Steins;Gate", ("Steins;Gate",), ":semicolon"),
        ("aliases", "NULL", (), "use JSONL"),
        ("aliases", "NA", ("NA",), "empty the cell"),
        ("label", "Acme Corp.", "Acme Corp.", 'call the column "name"'),
        ("popularity", "high", 0, "is ignored"),
        ("qid", "P31", 0, "such as Q42"),
        ("url", "example", "", "https://"),
    ],
)
def test_a_doubtful_cell_is_named(
    tmp_path: Path, caplog: pytest.LogCaptureFixture, field: str, cell: str, value: object, remedy: str
) -> None:
    assert column(tmp_path, field, "", cell)[1] == value
    assert f'line 3, "{field}": {cell!r}' in caplog.text and remedy in caplog.text


def test_semicolons_divide_a_cell_that_has_no_bar(tmp_path: Path) -> None:
    cells = ("Acme; ACME, Inc.;", "AT&T;ATT", "a; b|", "t(9;22); Ph", "AT&amp;T", "P&G; Procter")
    assert column(tmp_path, "aliases", *cells) == [
        ("Acme", "ACME, Inc."),
        ("AT&T", "ATT"),
        ("a; b",),
        ("t(9;22)", "Ph"),
        ("AT&amp;T",),
        ("P&G", "Procter"),
    ]


def test_a_bad_cell_costs_only_itself(tmp_path: Path) -> None:
    assert column(tmp_path, "popularity", "7", "unknown", "1,234,567", "-") == [7, 0, 1234567, 0]
    assert column(tmp_path, "url", "www.example.org") == ["https://www.example.org"]


@pytest.mark.parametrize("key", ["C\u00a017", "\u200bC\u202f17\u200e", "C 1\u00ad7\u00a0"])
def test_an_id_is_read_as_it_looks(tmp_path: Path, key: str) -> None:
    path = saved(tmp_path / "e", f"id,name\n{key},Acme\n")
    assert read_entities(path)[0].key == "C 17" and read_keys(saved(path, key)) == ["C 17"]
    saved(path, json.dumps({"text": "Acme", "mentions": [{"start": 0, "end": 4, "entity": key}]}))
    assert next(read_jsonl(path, Problems())).mentions[0].entity == "C 17"
    with pytest.raises(UserError, match=r"line 2.*U\+200D \(zero width joiner\)"):
        read_entities(saved(path, "id\nC\u200d17\n"))


def test_a_column_of_numbers_tells_its_own_convention(
    tmp_path: Path, caplog: pytest.LogCaptureFixture
) -> None:
    assert column(tmp_path, "popularity", "1,234", "1,234,567", "NA") == [1234, 1234567, 0]
    assert column(tmp_path, "popularity", "1.234", "2,5", "1 000") == [1234, 2.5, 1000]
    assert column(tmp_path, "popularity", "341.730", "580.000") == [341.73, 580]
    assert "'341.730' is read as a fraction" in caplog.text
    assert column(tmp_path, "popularity", "7", "1,234") == [0, 0]
    assert """line 3, "popularity": '1,234' may be 1234 or 1.234""" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "id,name,aliases,description\nA,Acme,\\N,NULL\nID,Idaho,NULL,\\N\n(2 rows)\n",
        " id | name \n----+------\n A  | Acme\n ID | Idaho\n(2 rows)\n",
        "| id | name |\n|:---|---|\n| A | Acme |\n| ID | Idaho |\n",
        "ID,4711\nid,name,aliases\nA,Acme\nID,Idaho\n",
        "id\tname\nA\tAcme\nid\tname\nID\tIdaho\n\n(2 rows affected)\n",
    ],
)
def test_titles_rules_and_footers_are_no_entities(tmp_path: Path, text: str) -> None:
    entities = [Entity("A", 0, OWN_ENTITY, name="Acme"), Entity("ID", 0, OWN_ENTITY, name="Idaho")]
    assert read_entities(saved(tmp_path / "e", text)) == entities


def test_ids_that_a_spreadsheet_may_have_made_are_named(
    tmp_path: Path, caplog: pytest.LogCaptureFixture
) -> None:
    assert len(read_entities(saved(tmp_path / "e", "id,popularity\n17.0,1\n1.2E+11,2\nTotal,3\n"))) == 3
    assert """line 2, "id": '17.0' (and 1 more)""" in caplog.text
    assert """line 4, "id": 'Total' is kept""" in caplog.text


def test_a_cell_of_data_is_no_header(tmp_path: Path) -> None:
    with pytest.raises(UserError, match="no header"):
        read_entities(saved(tmp_path / "e", "code,state\nID,Idaho\nOH,Ohio\n"))
    with pytest.raises(UserError, match='no column "text"'):
        list(read_column(saved(tmp_path / "e", "kind,body\ntext,Oslo\n"), "text", 99))


def test_quotes_that_enclose_no_cell_of_tsv_are_text(tmp_path: Path) -> None:
    names = ['"Weird Al" Yankovic', '"Unclosed', "Plain", '"A" and "B"']
    path = saved(tmp_path / "e", "id\tname\n" + "".join(f"{n}\t{name}\n" for n, name in enumerate(names)))
    assert [one.name for one in read_entities(path)] == names
    with pytest.raises(UserError, match="line 2: a double quote opens a cell"):
        read_entities(saved(path, 'id\tname\n1\t"Unclosed\n2\tDisc 12"\n'))


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ('Oslo\n"Paris,_Texas"\n"Heroes"\n"""Ike"""\n', ["Oslo", "Paris,_Texas", '"Heroes"', '"Ike"']),
        ('"Oslo"\n"Rome"\n', ["Oslo", "Rome"]),
        ("id\nID\n(1 row)\n", ["ID"]),
    ],
)
def test_keys_lose_only_the_quotes_of_csv(tmp_path: Path, text: str, keys: list[str]) -> None:
    assert read_keys(saved(tmp_path / "keys", text)) == keys


def test_json_fields_may_have_capitals(tmp_path: Path) -> None:
    line = (
        '{"ID": "a", "Text": "Oslo", "Exhaustive": false, "mentions": [{"Start": 0, "end": 4, "Label": "X"}]}'
    )
    texts = [AnnotatedText("a", "Oslo", (AnnotatedSpan(0, 4, "", "X"),), exhaustive=False)]
    assert list(read_jsonl(saved(tmp_path / "a", line), Problems())) == texts


def test_a_comment_above_jsonl_is_skipped_and_above_text_is_kept(tmp_path: Path) -> None:
    path = saved(tmp_path / "a", '# exported today\n\n{"text": "Oslo"}\n')
    assert list(read_plain_texts(path, 99)) == [PlainText("1", "Oslo")]
    for text in ("\n# Oslo\r\n\nRome\n", '# Settings\n```\n{"port": 1}\n```\n', "\n\n"):
        assert list(read_plain_texts(saved(path, text), 99)) == [PlainText(str(path), text)]


def test_one_column_is_streamed_with_ids_or_row_numbers(tmp_path: Path) -> None:
    path = saved(tmp_path / "a", f'Notes\n\nday; Body \n1;"Oslo;\nRome"\n2;\n3;{"x" * 200_000}\n')
    rows = [("1", "Oslo;\nRome"), ("2", ""), ("3", "x" * 200_000)]
    assert [(one.id, one.text) for one in read_column(path, "body", 10**6)] == rows
    for text in ("ID,body\nn7,Oslo\n", '{"id": "n7", "Body": "Oslo"}'):
        assert list(read_column(saved(path, text), "Body", 99)) == [PlainText("n7", "Oslo")]
    with pytest.raises(UserError, match='no column "text".*id, body'):
        list(read_column(saved(path, "id,body\n"), "text", 99))
