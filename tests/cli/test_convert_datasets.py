import json
from pathlib import Path

from spacy.tokens import DocBin
from spacy.vocab import Vocab

from spacy_el.convert.docbins import read_docs
from spacy_el.convert.gold_docs import given_candidates
from spacy_el.errors import UserError
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import EntityFlag
from tests.cli.in_process import spacy_el
from tests.readers.saved_files import saved
from tests.readers.small_sets import write_conll_route, write_pprforned, write_tac


def record(start: int, entity: str) -> str:
    return json.dumps({"text": "Acme won", "mentions": [{"start": start, "end": 4, "entity": entity}]}) + "\n"


def test_aida_resolves_gold_and_candidates(tmp_path: Path) -> None:
    redirects = saved(tmp_path / "r.tsv", "Old Paris\tParis\nParis, Texas\tParis\n")
    options = ("--redirects", redirects, "--candidates", write_pprforned(tmp_path / "ppr"))
    result = spacy_el(
        "convert", "aida", write_conll_route(tmp_path / "aida"), "-o", tmp_path / "out", *options
    )
    assert "train.spacy: 1 documents, 3 mentions, 2 with an entity; gold recall 100.00%" in result.out
    (doc,) = read_docs(tmp_path / "out" / "testb.spacy", Vocab())
    assert [(ent.label_, ent.kb_id_) for ent in doc.ents] == [("PER", "NIL"), ("LOC", "Paris")]
    assert given_candidates(doc) == {(8, 13): [("Paris", 90.0)]}


def test_own_entities_make_a_private_kb(tmp_path: Path) -> None:
    data = saved(tmp_path / "train.jsonl", record(0, "C1") + record(0, "C2"))
    entities = saved(tmp_path / "e.csv", "id,name,aliases,description\nC1,Acme Corp,Acme,Sells anvils\n")
    result = spacy_el("convert", "jsonl", data, "-o", tmp_path, "--entities", entities, "--language", "de")
    assert "not in the list: 1" in result.err and "'C2'" in result.err
    kb = KnowledgeBase.open(tmp_path / "kb")
    entity = kb.entity(0)
    assert (entity.key, entity.name, entity.description) == ("C1", "Acme Corp", "Sells anvils")
    assert entity.flags == EntityFlag.LISTED | EntityFlag.PRIVATE | EntityFlag.OWN
    assert (kb.senses("ACME").rows.tolist(), kb.url(0), kb.site.language) == ([0], None, "de")


def test_pubtator_ids_are_spelt_as_in_the_list(tmp_path: Path) -> None:
    ids = ["D1", "OMIM:2", "OMIM:3", "4", "-1"]
    rows = "".join(f"7\t{2 * n}\t{2 * n + 1}\t{'vwxyz'[n]}\tDisease\t{key}\n" for n, key in enumerate(ids))
    data = saved(tmp_path / "dev.txt", f"7|t|v w\n7|a|x y z\n{rows}")
    entities = saved(tmp_path / "e.csv", "id,same_as\nMESH:D1,OMIM:3\n2,\nA:4,\nB:4,\n")
    result = spacy_el("convert", "pubtator", data, "-o", tmp_path, "--entities", entities)
    assert "not in the list: 1" in result.err
    (doc,) = read_docs(tmp_path / "dev.spacy", Vocab())
    assert [ent.kb_id_ for ent in doc.ents] == ["MESH:D1", "2", "MESH:D1", "4", "NIL"]


def test_a_failed_write_keeps_all_earlier_splits_and_other_files(tmp_path: Path, monkeypatch) -> None:
    before = {name: saved(tmp_path / "out" / name, name) for name in ("a.spacy", "b.spacy", "notes.txt")}
    to_disk = DocBin.to_disk

    def fill_the_disk(docbin: DocBin, path: Path) -> None:
        to_disk(docbin, path)
        if "b.spacy" in path.name:
            raise UserError("No space left")

    monkeypatch.setattr(DocBin, "to_disk", fill_the_disk)
    sources = [saved(tmp_path / f"{name}.jsonl", record(0, "A")) for name in "ab"]
    assert "No space left" in spacy_el("convert", "jsonl", *sources, "-o", tmp_path / "out").err
    assert {file.name: file.read_text() for file in (tmp_path / "out").iterdir()} == {n: n for n in before}
    assert "is a file" in spacy_el("convert", "jsonl", sources[0], "-o", before["notes.txt"]).err


def test_tac_writes_splits_folds_and_the_kb(tmp_path: Path) -> None:
    out = tmp_path / "out"
    assert not spacy_el("convert", "tac", write_tac(tmp_path / "tac"), "-o", out, "--folds", 2).failed
    sizes = {
        file.relative_to(out).as_posix(): len(list(read_docs(file, Vocab()))) for file in out.rglob("*.spacy")
    }
    assert sizes == {
        "train.spacy": 5,
        "fold-1/train.spacy": 2,
        "fold-1/dev.spacy": 3,
        "test.spacy": 3,
        "fold-2/train.spacy": 3,
        "fold-2/dev.spacy": 2,
    }
    assert (out / "entities.txt").read_text() == "AT&T\nMercury_(planet)\nParis\nParis,_Texas\n"
    assert (out / "tac-ids.tsv").read_text().splitlines()[1] == "E0000002\tParis,_Texas"
    kb = KnowledgeBase.open(out / "kb")
    assert [kb.key(row) for row in kb.senses("Paris").rows] == ["Paris", "Paris,_Texas"]


def test_many_problems_are_all_listed_in_a_file(tmp_path: Path) -> None:
    result = spacy_el("convert", "jsonl", saved(tmp_path / "a.jsonl", record(9, "A") * 12), "-o", tmp_path)
    assert "Mentions left out: 12" in result.err and "line 12" not in result.err
    assert "a.jsonl, line 12" in (tmp_path / "problems.txt").read_text()


def test_a_fault_overwrites_nothing(tmp_path: Path) -> None:
    earlier = saved(tmp_path / "a.spacy", "earlier")
    good, bad = saved(tmp_path / "a.jsonl", record(0, "A")), saved(tmp_path / "b.jsonl", record(0, "A") + "{")
    for arguments, message in (
        ((good, bad), "b.jsonl, line 2 is not valid JSON"),
        ((good, saved(tmp_path / "x" / "a.json", record(0, "A"))), "would both become a.spacy"),
        ((good, "--language", "klingon"), "klingon is not a language code"),
    ):
        result = spacy_el("convert", "jsonl", *arguments, "-o", tmp_path)
        assert result.failed and message in result.err
    assert earlier.read_text() == "earlier"
