import json
import lzma
import re
import shutil

import pytest

from benchmarks.accuracy import fields, measures
from benchmarks.accuracy.fields_runs import ROOT, Job, Version
from benchmarks.accuracy.measures import Answer
from benchmarks.sets.fields import ListSet, draw_labels, read_set
from benchmarks.sets.lists import GoldText


def test_further_ids_are_right_and_unlisted_ones_null_and_nested_spans_all_count(tmp_path):
    mentions = [
        {"start": 0, "end": 9, "entity": "a", "also": ["b"]},
        {"start": 4, "end": 9, "entity": "a"},
        {"start": 10, "end": 13, "entity": "unlisted"},
        {"start": 14, "end": 17, "entity": None},
    ]
    records = {
        "entities": [{"id": "a"}, {"id": "b"}],
        "dev": [{"text": "Red Cross Foo Bar", "mentions": mentions}],
    }
    (folder := tmp_path / "fields/software").mkdir(parents=True)
    for part, rows in records.items():
        (folder / f"{part}.jsonl.xz").write_bytes(lzma.compress("\n".join(map(json.dumps, rows)).encode()))
    texts = read_set("software", tmp_path, tmp_path).texts
    links = [{(0, 9): Answer("b", 0.9, "b"), (10, 13): Answer("a", 1, "a"), (14, 17): Answer("NIL", 1, "a")}]
    assert (
        measures.precision(texts, links) == measures.recall(texts, links) == measures.f1(texts, links) == 50
    )
    assert measures.confident_links(texts, links) == [True, False]
    assert measures.best_candidate(texts, [links[0] | {(4, 9): Answer("NIL", 1, "a")}]) == 100


def test_a_draw_ends_with_the_sentence_of_its_last_label():
    spans = dict.fromkeys([(0, 3), (10, 13), (20, 23)], frozenset("a"))
    texts = [GoldText(f"Ada came. Bob went. Cid left {number}.", spans) for number in range(50)]
    first, last = draw_labels(texts, 5, seed=0)
    assert (len(first.answers), last.text, len(last.answers)) == (3, "Ada came. Bob went.", 2)
    assert draw_labels(texts, 5, seed=0) == [first, last] != draw_labels(texts, 5, seed=1)


@pytest.mark.parametrize(
    "changed", ["spacy_el/code.py", "spacy_el/en.zip", "model/weights", "matcher", "list"]
)
def test_a_result_is_dropped_when_what_it_depends_on_changes(changed, tmp_path):
    def result():
        job = Job(ListSet("toy", tmp_path / "list", [], []), matcher=tmp_path / "matcher")
        return Version(tmp_path, tmp_path / "work", str(tmp_path / "model"))._order(job)["result"]

    for name in ("spacy_el/code.py", "spacy_el/en.zip", "model/weights", "matcher", "list"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("old")
    before = result()
    assert result() == before
    (tmp_path / changed).write_text("new")
    assert result() != before


@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="needs the repository")
def test_a_commit_is_scored_on_cases(tmp_path, trained_path, monkeypatch, capfd):
    case = {"language": "en", "entities": [{"id": "q", "name": "Quenlor"}], "text": "It rained."}
    cases = [case | {"kind": "no link", "wanted": {".": None}}, case | {"kind": "link", "wanted": {".": "q"}}]
    (path := tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    options = ["--cases", path, "--systems", "release", "--release", "HEAD", "--model", trained_path]
    monkeypatch.setattr("sys.argv", list(map(str, ["fields", tmp_path, "--work", tmp_path, *options])))
    fields.main()
    assert re.findall(r"(no link|link) \| en \| (\w+)", capfd.readouterr().out) == [
        ("no link", "pass"),
        ("link", "FAIL"),
    ]
