import csv
import gzip
import io
import json
from pathlib import Path

import pytest
from spacy.language import Language

from spacy_el.readers.annotated_jsonl import read_jsonl
from spacy_el.readers.problems import Problems
from tests.cli.in_process import spacy_el
from tests.readers.saved_files import saved

_TEXT = "Cowboy ranch cattle county near Paris."


def test_standard_input_gives_a_table(trained_path: Path, trained_nlp: Language) -> None:
    result = spacy_el("link", "--model", trained_path, stdin=_TEXT.encode("utf-16"))
    ent = trained_nlp(_TEXT).ents[-1]
    assert result.out.splitlines()[-1].split() == [
        "32",
        "37",
        "Paris",
        ent.label_,
        f"{ent._.el_score:.2f}",
        ent.kb_id_,
    ]


def test_jsonl_output_keeps_the_order_and_converts_back(tmp_path: Path, trained_path: Path) -> None:
    text, empty = saved(tmp_path / "a.txt", f"🚀\r\n{_TEXT}"), saved(tmp_path / "b.txt", "")
    records = gzip.compress(f'{{"id": 5, "text": "{_TEXT}"}}\n{{"text": ""}}\n'.encode())
    result = spacy_el("link", text, "-", empty, "--model", trained_path, "--format", "jsonl", stdin=records)
    texts = list(read_jsonl(saved(tmp_path / "out.jsonl", result.out), problems := Problems()))
    assert [one.id for one in texts] == [str(text), "5", "2", str(empty)]
    assert texts[0].mentions[-1][:2] == (35, 40) and not problems.by_outcome
    mention = json.loads(result.out.splitlines()[1])["mentions"][-1]
    assert {"Paris", "Paris,_Texas"} <= {key for key, _ in mention["candidates"]}


@pytest.mark.parametrize("n_process", [1, 2])
def test_what_comes_before_a_bad_line_is_printed(trained_path: Path, n_process: int) -> None:
    options = ("--model", trained_path, "--format", "jsonl", "--n-process", n_process)
    result = spacy_el("link", *options, stdin=b'{"text": "a"}\n{"txt": "b"}\n')
    assert result.failed and 'standard input, line 2 has no "text"' in result.err
    assert json.loads(result.out)["text"] == "a"


def test_text_given_as_an_argument_gets_advice() -> None:
    for text in ("Oslo won.", "Oslo won. " * 100):
        result = spacy_el("link", text)
        assert result.failed and "pipe the text to standard input" in result.err


def test_a_column_gives_a_row_for_each_mention(tmp_path: Path, trained_path: Path) -> None:
    table = saved(tmp_path / "news.csv", f'id,Body\nn1,"🚀\n{_TEXT}"\nn2,\n=n3,{_TEXT}\n')
    result = spacy_el("link", table, "--model", trained_path, "--column", "Body", "--format", "csv")
    rows = csv.DictReader(result.out.removeprefix("\ufeff").splitlines())
    assert [(row["id"], row["start"], row["entity"]) for row in rows] == [
        ("n1", "34", "Paris,_Texas"),
        ("'=n3", "32", "Paris,_Texas"),
    ]
    assert result.err == ""
    assert "--column NAME" in spacy_el("link", table, "--model", trained_path).err


def test_processes_give_the_same_links_in_the_same_order(trained_path: Path, monkeypatch) -> None:
    monkeypatch.setattr("spacy_el.commands.streaming._BATCH_TEXTS", 1)
    lines = "".join(json.dumps({"text": _TEXT + " won" * n}) + "\n" for n in range(7, 0, -1)).encode()
    one, two = (spacy_el("link", "--model", trained_path, "--n-process", n, stdin=lines) for n in (1, 2))
    assert two == one and one.out.count(" Paris ") >= 7
    assert "--n-process" in spacy_el("link", "--n-process", 2, "--gpu-id", 0).err


def test_a_terminal_shows_progress(trained_path: Path, monkeypatch) -> None:
    class Terminal(io.StringIO):
        def isatty(self) -> bool:
            return True

    monkeypatch.setattr("tests.cli.in_process.io.StringIO", Terminal)
    result = spacy_el("link", "--model", trained_path, stdin=b'{"text": "a"}\n{"text": "b"}\n')
    assert "Linked 2 texts" in result.err and "Linked" not in result.out
