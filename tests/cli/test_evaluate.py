import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
import spacy
from spacy.language import Language

from spacy_el.convert.docbins import write_docs
from spacy_el.kb.build import build_kb
from spacy_el.kb.records import Alias, Entity
from spacy_el.pipeline import shim
from spacy_el.pipeline.corpus import create_corpus
from spacy_el.pipeline.weights import load_weights
from tests import world
from tests.cli.in_process import spacy_el
from tests.readers.saved_files import saved
from tests.readers.small_sets import write_conll_route, write_pprforned

_GOLD = [
    ("The empire forum of Italy in Rome.", "Rome", "Old_Rome"),
    ("The harbour city near Istanbul.", "Istanbul", "Istanbul"),
    ("Norway fjord harbour of Oslo.", "Oslo", "Outside_the_KB"),
    ("My cat Zorblat sleeps.", "Zorblat", "NIL"),
]


@pytest.fixture(scope="module")
def gold(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("gold")
    records = (
        {
            "text": text,
            "mentions": [{"start": text.index(name), "end": text.index(name) + len(name), "entity": key}],
        }
        for text, name, key in _GOLD
    )
    spacy_el(
        "convert", "jsonl", saved(folder / "gold.jsonl", "\n".join(map(json.dumps, records))), "-o", folder
    )
    return folder / "gold.spacy"


def figures(folder: Path, *arguments: object) -> dict[str, Any]:
    result = spacy_el("evaluate", *arguments, "--output", folder / "new" / "metrics.json")
    assert not result.failed, result.err
    return json.loads((folder / "new" / "metrics.json").read_text())


def test_the_scores_are_those_of_spacy_evaluate(
    tmp_path: Path, trained_path: Path, trained_nlp: Language, gold: Path
) -> None:
    ours = figures(tmp_path, trained_path, gold, "--report", tmp_path / "errors.html")
    theirs = trained_nlp.evaluate(list(create_corpus(gold)(trained_nlp)))
    shared = [key for key in theirs if key.startswith("el_")]
    assert len(shared) == 7 and all(ours[key] == theirs[key] for key in shared)
    assert ours["el_accuracy"] == pytest.approx(1 / 3)
    assert "Gold not in the knowledge base (2)" in (tmp_path / "errors.html").read_text(encoding="utf-8")


def test_jsonl_scores_as_its_docbin_does_under_any_name(
    tmp_path: Path, trained_path: Path, gold: Path
) -> None:
    (tmp_path / "gold.bin").write_bytes(gold.read_bytes())
    scores = [
        figures(tmp_path, trained_path, data) for data in (tmp_path / "gold.bin", gold.with_suffix(".jsonl"))
    ]
    assert scores[0] == scores[1]
    result = spacy_el("evaluate", trained_path, gold)
    assert "By threshold" in result.out and "2 of 3 labels, such as 'Old_Rome', are no entity" in result.err


def test_each_threshold_s_scores_are_those_of_that_setting(tmp_path: Path, trained_path: Path) -> None:
    nlp = spacy.load(trained_path)
    marked = [
        *world.marked_texts(1, seed=1),
        "[Mercury|Mercury_(planet)|LOC] won.",
        "[Paris|Paris,_Texas|LOC] won.",
    ]
    examples = [world.example(nlp, text) for text in marked]
    write_docs(tmp_path / "gold.spacy", [example.reference for example in examples])
    rows = figures(tmp_path, trained_path, tmp_path / "gold.spacy")["by_threshold"]
    assert [row["threshold"] for row in rows[::3]] == [0.1, 0.7, 0.95]
    linker = nlp.get_pipe("entity_linker_pt")
    for row in rows[::3]:
        linker.model.shims[0].options = replace(linker.options, threshold=row["threshold"])
        scores = nlp.evaluate(examples)
        assert (row["el_p"], row["el_r"]) == pytest.approx((scores["el_p"], scores["el_r"]))


def test_redirects_find_an_entity_under_its_old_title(tmp_path: Path, trained_path: Path, gold: Path) -> None:
    redirects = saved(tmp_path / "r.tsv", "Old Rome\tRome, Italy\nRome\tRome, Italy\n")
    metrics = figures(tmp_path, trained_path, gold, "--redirects", redirects)
    assert (metrics["el_accuracy"], metrics["gold_recall"]) == pytest.approx((2 / 3, 2 / 3))
    assert metrics["by_frequency"]["not in the KB"] == {"accuracy": 0, "n": 1}
    assert metrics["by_fine_tuning"]["seen"] == {"accuracy": 1, "n": 2}


def test_an_added_entity_counts_as_known(tmp_path: Path, trained_path: Path, gold: Path) -> None:
    added = saved(tmp_path / "new.csv", "id,name\nOutside_the_KB,Quenlor\nOld_Rome,Quenlor\n")
    spacy_el("entities", "add", trained_path, added, "-o", tmp_path / "edited")
    groups = figures(tmp_path, tmp_path / "edited", gold)["by_frequency"]
    assert (groups["not in the KB"]["n"], groups["0-9"]["n"]) == (0, 2)


def test_a_table_replaces_the_candidates(tmp_path: Path, trained_path: Path, gold: Path) -> None:
    table = saved(tmp_path / "means.tsv", '"Oslo"\tOutside_the_KB\n')
    metrics = figures(tmp_path, trained_path, gold, "--aliases", table)
    keys = ("el_accuracy", "commonest_sense_accuracy", "gold_recall", "mean_candidates")
    assert [metrics[key] for key in keys] == pytest.approx([1 / 3] * 4)


def test_restrict_limits_the_candidates(tmp_path: Path, trained_path: Path, gold: Path) -> None:
    metrics = figures(tmp_path, trained_path, gold, "--restrict", saved(tmp_path / "keys", "Paris\n"))
    assert metrics["gold_recall"] == 0 and metrics["mean_candidates"] <= 1


def test_the_order_of_candidates_cannot_change_a_result(tmp_path: Path, trained_path: Path) -> None:
    spacy_el("convert", "aida", write_conll_route(tmp_path / "aida"), "-o", tmp_path)
    tied = [("Old_Paris", 5), ("Paris", 5), ("Paris,_Texas", 5)]
    first, second = (
        figures(
            tmp_path,
            trained_path,
            tmp_path / "testb.spacy",
            "--aliases",
            write_pprforned(tmp_path / "p", order),
        )
        for order in (tied, tied[::-1])
    )
    assert first == second and first["mean_candidates"] == 3


def test_mistakes_get_a_message(tmp_path: Path, trained_path: Path, gold: Path) -> None:
    spacy.blank("xx").to_disk(tmp_path / "model-best")
    saved(tmp_path / "broken" / "config.cfg", "[nlp")
    for arguments, message in (
        (("no-such-pipeline", gold), "neither a pipeline's folder nor an installed pipeline"),
        (("numpy", gold), "neither a pipeline's folder nor an installed pipeline"),
        ((tmp_path / "broken", gold), "cannot be loaded as a pipeline"),
        ((tmp_path, gold), "Give " + str(tmp_path / "model-best")),
        ((tmp_path / "model-best", gold), 'has no "entity_linker_pt" component'),
        ((trained_path, saved(tmp_path / "cut.spacy", "x")), "not a whole DocBin"),
        ((trained_path, saved(tmp_path / "a.csv", "text,entity\nOslo,Oslo\n")), "a.csv is a table"),
        ((trained_path, gold, "--aliases", tmp_path / "absent"), "absent does not exist"),
        ((trained_path, gold, "--report", tmp_path), "is a folder"),
    ):
        result = spacy_el("evaluate", *arguments)
        assert result.failed and message in result.err


def test_the_starter_is_scored_with_another_knowledge_base(
    tmp_path: Path, trained_path: Path, gold: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(shim, "load_starter", lambda language, name: load_weights(str(trained_path), name))
    build_kb([Entity("Outside_the_KB", 9)], [Alias("Oslo", "Outside_the_KB", 9)]).save(tmp_path / "kb")
    scores = figures(tmp_path, "starter", gold, "--kb", tmp_path / "kb")
    assert scores["by_frequency"]["0-9"] == {"accuracy": 1.0, "n": 1}
    assert "There is no GPU 99" in spacy_el("evaluate", "starter", gold, "--gpu-id", 99).err
