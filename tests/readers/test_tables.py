"""Workbooks and Parquet, as real ones are made, and the reader that gives any table as text."""

import datetime
import sys
from decimal import Decimal

import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from fastapi import HTTPException

from spacy_el.commands.outputs import protect_inputs
from spacy_el.convert.entity_sources import read_source
from spacy_el.errors import UserError
from spacy_el.readers.column_maps import parse_columns
from spacy_el.readers.edit_lists import read_aliases, read_merges
from spacy_el.readers.entity_lists import read_entities, read_keys
from spacy_el.readers.plain_texts import PlainText, read_column, read_plain_texts
from spacy_el.readers.tables import read_table
from spacy_el.server.opened_files import open_file
from tests.readers.saved_files import saved

ROWS = [
    ["ID", "Name", "aliases"],
    ["007", 'Zoë "Z", Ltd', "Z|Zed"],
    ["c2", "Acme;\tInc", "Anvil"],
]


def workbook(path, rows=None, change=lambda sheet: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, own_rows in (sheets or {"Sheet1": rows}).items():
        sheet = book.create_sheet(title)
        for row in own_rows:
            sheet.append(row)
        change(sheet)
    book.save(path)
    return path


def parquet(path, rows):
    pyarrow.parquet.write_table(pyarrow.table(list(zip(*rows[1:], strict=True)), names=rows[0]), path)
    return path


def cells(path, column="id"):
    return [row for _, row in read_table(path, column).rows]


every_format = pytest.mark.parametrize("write", [workbook, parquet])


@every_format
def test_every_reader_of_csv_reads_them_whatever_their_name(tmp_path, write):
    text = saved(tmp_path / "a.csv", 'ID,Name,aliases\n007,"Zoë ""Z"", Ltd",Z|Zed\nc2,Acme;\tInc,Anvil\n')
    path = write(tmp_path / "table", ROWS)
    assert read_source(path) == read_source(text) and read_keys(path) == ["007", "c2"]
    assert [pair[1:] for pair in read_aliases(path)] == [("007", "Z"), ("007", "Zed"), ("c2", "Anvil")]
    assert list(read_column(path, "name", 99, ["aliases"])) == list(
        read_column(text, "name", 99, ["aliases"])
    )
    assert read_table(path, "name").header == ROWS[0] and cells(path) == cells(text) == ROWS[1:]
    assert read_merges(write(path, [["id", "into"], [1.0, 2.0]]))[0][1:] == ("1", "2")
    write(path, [["text"], ["One\nTwo"]])
    assert list(read_plain_texts(path, 99)) == [PlainText("1", "One\nTwo")]
    assert open_file("a.bin", path.read_bytes(), by_line=True).texts[0].text == "One\nTwo"


def test_records_are_a_table_of_all_their_fields(tmp_path):
    table = read_table(saved(tmp_path / "a", '{"Id": 1.10}\n{"tags": ["é"], "Id": null}'), "id", ["tags"])
    assert table.header == ["Id", "tags"] and [row for _, row in table.rows] == [["1.10", ""], ["", '["é"]']]


def test_a_sheet_s_values_read_as_they_are_shown(tmp_path, caplog):
    shown = {12345678901234: "12345678901234", 17.0: "17", 0.1 + 0.2: "0.3", True: "TRUE", "#N/A": ""}
    shown |= {datetime.date(2020, 1, 2): "2020-01-02", 10**20: "1E+20"}
    path = workbook(tmp_path / "a.xlsx", [["id", "n"], *(["x", value] for value in shown)])
    assert [value for _, value in cells(path)] == [*shown.values()]
    assert "row 6" in caplog.text and "#N/A" in caplog.text


def test_parquet_s_types_become_plain_values(tmp_path):
    rows = [
        ["id", "aliases", "name", "day", "price"],
        [17.0, ["A|B", None], b"NULL", datetime.date(2020, 1, 2), Decimal("1.10")],
        [float("nan"), [], None, None, None],
    ]
    path = parquet(tmp_path / "a", rows)
    assert cells(path) == [["17", '["A|B", null]', "NULL", "2020-01-02", "1.10"], ["", "[]", "", "", ""]]
    with pytest.raises(UserError, match='row 2: an "id" cannot be missing'):
        read_entities(path)
    (entity,) = read_entities(parquet(path, rows[:2]))
    assert (entity.key, entity.name, entity.aliases) == ("17", "NULL", ("A|B",))


@pytest.mark.parametrize("ids", [range(10, 14, 2), ["10", "12"]])
def test_the_index_of_a_data_frame_is_a_column(tmp_path, ids):
    pandas.DataFrame({"text": ["a", "b"]}, pandas.Index(ids, name="id")).to_parquet(tmp_path / "a")
    assert [text.id for text in read_plain_texts(tmp_path / "a", 99)] == ["10", "12"]


def test_titles_margins_and_merged_cells(tmp_path):
    def merge(sheet):
        for area in ("B2:D2", "B5:B6", "C5:C6"):
            sheet.merge_cells(area)

    rows = [
        [],
        ["Our firms"],
        [],
        ["id", "name", "aliases"],
        [1, "Acme", "A"],
        [None, None, "B"],
        [],
        ["NIL"],
    ]
    path = workbook(tmp_path / "a.xlsx", [[None, *row] for row in rows[:-1]], merge)
    assert [(entity.key, entity.name, entity.aliases) for entity in read_entities(path)] == [
        ("1", "Acme", ("A", "B"))
    ]
    with pytest.raises(UserError, match=r"a\.xlsx#Sheet1, row 8: an"):
        read_entities(workbook(path, [[None, *row] for row in rows], merge))


def test_a_sheet_without_a_header(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [[None, 7, "Acme"], [None, 8, "Zenith"]])
    assert [entity.name for entity in read_entities(path, parse_columns("id=2,name=3"))] == ["Acme", "Zenith"]
    with pytest.raises(UserError, match='no header with the column "id"'):
        read_keys(path)
    assert read_keys(workbook(path, [['"Heroes"'], ["Paris, Texas"], [7]])) == [
        '"Heroes"',
        "Paris, Texas",
        "7",
    ]


def test_the_sheet_is_the_one_with_the_column_or_is_named(tmp_path):
    def hide(sheet):
        sheet.sheet_state = "hidden" if sheet.title == "Old" else "visible"

    other = [["id"], ["x"]]
    path = workbook(tmp_path / "a#1.xlsx", None, hide, Notes=[["Read me"]], Old=other, Firms=ROWS, Empty=[])
    assert cells(path) == ROWS[1:] and cells(tmp_path / "a#1.xlsx#old") == [["x"]]
    with pytest.raises(UserError, match='no sheet "New".*Notes, Old, Firms'):
        cells(tmp_path / "a#1.xlsx#New")
    with pytest.raises(UserError, match="an input too"):
        protect_inputs([path], [tmp_path / "a#1.xlsx#Firms"])
    with pytest.raises(UserError, match="several sheets: Firms, People.*xlsx#Firms"):
        cells(workbook(path, Firms=ROWS, People=other))


def test_what_a_workbook_shows_but_does_not_store_is_reported(tmp_path, caplog):
    def pad(sheet):
        sheet["A2"].number_format = "000"

    cells(workbook(tmp_path / "a.xlsx", ROWS))
    assert not caplog.text
    assert cells(workbook(tmp_path / "a.xlsx", [["id", "n"], [7, "=1+1"]], pad)) == [["7", ""]]
    assert "007 is 7" in caplog.text and "never computed" in caplog.text


@every_format
def test_a_damaged_or_swollen_file_is_refused(tmp_path, write, monkeypatch):
    path = write(tmp_path / "a", [["text"], *[["word " * 1000]] * 50])
    monkeypatch.setattr("spacy_el.server.limits.MAX_FILE_BYTES", 6000)
    with pytest.raises(HTTPException, match="unpacks to more than 6,000"):
        open_file("a", path.read_bytes(), by_line=False)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(UserError, match="again"):
        cells(path, "text")


def test_a_stray_far_cell_is_refused_before_it_fills_the_memory(tmp_path):
    with pytest.raises(UserError, match=r"limit exceeded.*max 100000000\b"):
        cells(workbook(tmp_path / "a.xlsx", ROWS, lambda sheet: sheet.cell(1_000_000, 16_000, "x")))


def test_parquet_without_its_library_names_the_extra(tmp_path, monkeypatch):
    path = parquet(tmp_path / "a", ROWS)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(UserError, match=r"spacy-el\[parquet\]"):
        read_entities(path)
