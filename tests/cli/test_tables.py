"""Tables into and out of `link`, and the prefix of a list's ids."""

import csv
import io
import json

import polars
import pytest
import spacy

from spacy_el.commands.table_writing import write_table
from spacy_el.kb.build import build_kb
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import Entity
from tests.cli.in_process import spacy_el
from tests.readers.saved_files import saved
from tests.readers.test_tables import workbook

OSLO, ROME = "The fjord of Oslo in norway.\n\n", "The forum of Rome in italy.\n\n"


def run(*arguments):
    finished = spacy_el(*arguments)
    assert not finished.failed, finished.err
    return finished.out


@pytest.mark.parametrize("per", ["mention", "entity"])
def test_each_format_has_the_same_rows(tmp_path, trained_path, per):
    rows = [["id", "text", "label"], ["007", ROME + OSLO + OSLO, "-x"], [8, "nothing", None]]
    book = workbook(tmp_path / "a.xlsx", News=rows, Other=rows[:1])
    command = ["link", f"{book}#News", "--model", trained_path, "--keep", "label", "--per", per, "-o"]
    for suffix in ("parquet", "tsv", "jsonl"):
        run(*command, tmp_path / f"out.{suffix}")
    frame = polars.read_parquet(tmp_path / "out.parquet")
    entities = ["Oslo", "Rome"] if per == "entity" else ["Rome", "Oslo", "Oslo"]
    assert frame["id", "entity", "input_label"].rows() == [("007", key, "-x") for key in entities]
    with (tmp_path / "out.tsv").open(encoding="utf-8-sig") as file:
        header, *cells = csv.reader(file, delimiter="\t")
    assert header == frame.columns and [row[-1] for row in cells] == ["'-x"] * len(entities)
    records = polars.read_ndjson(tmp_path / "out.jsonl")
    if per == "entity":
        assert records.to_dicts() == frame.to_dicts() and frame["count"].to_list() == [2, 1]
    else:
        assert records["mentions"][0][0]["candidates"][0] == frame["entity", "score"].row(0, named=True)


def test_the_parts_of_a_long_document_count_together(trained_path, monkeypatch):
    nlp = spacy.load(trained_path)
    nlp.max_length = len(OSLO) + 5
    monkeypatch.setattr("spacy_el.commands.loading.load_pipeline", lambda *_: (nlp, nlp.pipeline[-1][1]))
    command, text = ["link", "--per", "entity"], OSLO * 3
    (record,) = map(json.loads, spacy_el(*command, "--format", "jsonl", stdin=text.encode()).out.splitlines())
    assert [text[start:end] for start, end in record["spans"]] == ["Oslo"] * 3
    assert spacy_el(*command, stdin=text.encode()).out.splitlines()[2].split()[:2] == ["3", "Oslo"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "a.jsonl"], "an input too"),
        (["-o", "old.csv"], "line 2"),
        (["-o", "a.xlsx"], "suffix of no format"),
        (["-o", "none/a.csv"], "is no folder"),
        (["--per", "entity", "--format", "html"], "shows mentions"),
    ],
)
def test_a_refusal_loses_nothing(tmp_path, trained_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    files = {"a.jsonl": '{"text": "Oslo"}\n{"text"\n', "old.csv": "kept"}
    for name, text in files.items():
        saved(tmp_path / name, text)
    assert message in spacy_el("link", "a.jsonl", "--model", trained_path, *options).err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_parquet_without_rows_has_its_columns():
    write_table({"id": str, "ids": list[str]}, [], "parquet", stream := io.TextIOWrapper(io.BytesIO()))
    frame = polars.read_parquet(stream.buffer.getvalue())
    assert frame.schema == {"id": polars.String, "ids": polars.List(polars.String)}


def test_a_clash_is_found_before_merging_and_a_prefix_is_remembered(tmp_path, trained_path):
    listed = saved(tmp_path / "a.csv", "id,name\nOslo,Acme\nc2,Zenith\nc3,Nadir\nApex_Ltd,\n")
    other = saved(tmp_path / "b.csv", "id,name\nc2,Coyote\n")
    build_kb([Entity("Oslo")], []).save(tmp_path / "wiki")
    build = ["kb", "build", listed, tmp_path / "wiki", "--model", trained_path, "-o", tmp_path / "kb"]
    refused = spacy_el(*build)
    assert refused.failed and "--id-prefix" in refused.err and "Merging" not in refused.err
    run(*build, "--id-prefix", "my:")
    run(*build[:3], other, *build[3:])
    kb = KnowledgeBase.open(tmp_path / "kb")
    names = {"Oslo": "Oslo", "my:Oslo": "Acme", "my:c2": "Zenith", "my:Apex_Ltd": "Apex Ltd", "c2": "Coyote"}
    assert {key: kb.title(kb.row(key)) for key in names} == names

    nlp = spacy.blank("xx")
    nlp.add_pipe("entity_linker_pt", config={"weights": str(trained_path), "kb": str(tmp_path / "kb")})
    nlp.to_disk(tmp_path / "old")
    renamed = saved(
        tmp_path / "new.csv", "id,name,same_as\nOslo,Acme,\nc2,Zenith,\nn3,Nadir,c3\nApex_Ltd,,\n"
    )
    run("entities", "update", tmp_path / "old", renamed, other, "-o", tmp_path / "new")
    linker = spacy.load(tmp_path / "new").get_pipe("entity_linker_pt")
    assert {key: linker.get_entity(key).name for key in names} == names
    assert linker.get_entity("my:c3").key == "my:n3"
