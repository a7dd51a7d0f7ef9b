import csv
import gzip
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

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
    assert {"Paris", "Paris,_Texas"} <= {candidate["entity"] for candidate in mention["candidates"]}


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


def test_a_column_gives_a_row_for_each_mention(
    tmp_path: Path, trained_path: Path, trained_nlp: Language
) -> None:
    table = saved(tmp_path / "news.csv", f'id,Body\nn1,"🚀\n{_TEXT}"\nn2,\n=n3,{_TEXT}\n')
    result = spacy_el("link", table, "--model", trained_path, "--column", "Body", "--format", "csv")
    rows = csv.DictReader(result.out.removeprefix("\ufeff").splitlines())
    found = [(row["id"], int(row["start"]), row["entity"]) for row in rows]
    # The tiny model may take the capitalised first word for a name too.
    texts = {"n1": f"🚀\n{_TEXT}", "'=n3": _TEXT}
    assert found == [(n, ent.start_char, ent.kb_id_) for n in texts for ent in trained_nlp(texts[n]).ents]
    assert {("n1", 34, "Paris,_Texas"), ("'=n3", 32, "Paris,_Texas")} <= set(found)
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


def test_a_threshold_decides_what_is_linked(trained_path: Path) -> None:
    def entity(threshold: float) -> str:
        options = ("--model", trained_path, "--format", "jsonl", "--threshold", threshold)
        return json.loads(spacy_el("link", *options, stdin=_TEXT.encode()).out)["mentions"][-1]["entity"]

    assert (entity(0), entity(1)) == ("Paris,_Texas", "NIL")
    assert spacy_el("link", "--model", trained_path, "--threshold", "nan").failed


def test_kept_fields_keep_their_values_and_overwrite_nothing(tmp_path: Path, trained_path: Path) -> None:
    kept = {"Price": 1.5, "meta": {"tags": [0.25, None]}, "url": "=x", "offset": "-7.50"}
    records = saved(tmp_path / "a.jsonl", json.dumps({"text": _TEXT, "other": 1, **kept}))
    options = ("--model", trained_path, *(f"--keep={name}" for name in kept))
    record = json.loads(spacy_el("link", records, *options, "--format", "jsonl", "--n-process", 2).out)
    assert list(record.items())[4:] == [*list(kept.items())[:3], ("input_offset", "-7.50")]
    row = list(csv.DictReader(spacy_el("link", records, *options, "--format", "csv").out.splitlines()))[-1]
    assert list(row.items())[-4:] == [
        ("Price", "1.5"),
        ("meta", '{"tags": [0.25, null]}'),
        ("input_url", "'=x"),
        ("offset", "-7.50"),
    ]
    assert "# 1  Price=1.5" in spacy_el("link", records, *options).out


def test_a_field_that_cannot_be_kept_is_named(tmp_path: Path, trained_path: Path, caplog) -> None:
    options = ("--model", trained_path, "--keep", "Date")
    table = saved(tmp_path / "a.csv", "body,date\nOslo,2020\n")
    assert 'Date="2020"' in spacy_el("link", table, "--column", "body", *options).out
    assert 'no column "day"' in spacy_el("link", table, "--column", "body", *options, "--keep", "day").err
    assert "no fields to --keep" in spacy_el("link", *options, stdin=b"Oslo won.").err
    assert not spacy_el("link", *options, stdin=b'{"text": "a"}').failed and 'field "Date"' in caplog.text


def test_a_user_s_ids_are_printed_for_the_entity_that_they_joined(tmp_path: Path, trained_path: Path) -> None:
    towns = saved(
        tmp_path / "l.csv", 'id,name,same_as\nt1,Paris TX,"Paris, Texas|"\nt2,Pinhook,"Paris,_Texas|x"\n'
    )
    assert not spacy_el("kb", "build", towns, "--base", trained_path, "-o", tmp_path / "kb").failed
    assert not spacy_el("entities", "add", trained_path, towns, "-o", tmp_path / "added").failed
    for options in (("--model", trained_path, "--kb", tmp_path / "kb"), ("--model", tmp_path / "added")):
        out = spacy_el("link", *options, "--format", "csv", stdin=_TEXT.encode()).out
        row = list(csv.DictReader(out.splitlines()))[-1]
        assert row["entity"] == "Paris,_Texas" and row["custom_ids"].endswith("t1|t2")


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="finds the workers in /proc")
@pytest.mark.parametrize("victim", ["parent", "worker"])
def test_when_one_process_is_killed_all_end_without_a_traceback(trained_path: Path, victim: str) -> None:
    command = [sys.executable, "-m", "spacy_el", "link", "--model", trained_path, "--n-process", "2"]
    lines = (json.dumps({"text": _TEXT}) + "\n").encode() * 256
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE) as parent:
        parent.stdin.write(lines * 6)
        parent.stdin.flush()
        assert parent.stdout.readline()
        workers = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()
        os.kill(
            *{"parent": (parent.pid, signal.SIGTERM), "worker": (int(workers[-1]), signal.SIGKILL)}[victim]
        )
        # A worker that lived on would hold these pipes open.
        _, errors = parent.communicate(lines * 6, timeout=120)
    assert parent.returncode and b"Traceback" not in errors
    assert (b"A worker process was killed" in errors) == (victim == "worker")
