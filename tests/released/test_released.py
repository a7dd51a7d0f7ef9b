"""What the releases stored must open whole, link as it did, and resume."""

import json
import shutil
import tarfile
from itertools import product
from pathlib import Path

import pytest
import spacy
from spacy.tokens import DocBin

from spacy_el.kb.knowledge_base import KnowledgeBase
from tests import world
from tests.cli.in_process import spacy_el

NAME = "entity_linker_pt"


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """By format version, the folder of what that release wrote."""
    folders = {version: tmp_path_factory.mktemp(f"version_{version}") for version in (1, 2, 3)}
    for version, folder in folders.items():
        with tarfile.open(Path(__file__).with_name(f"version_{version}.tar.xz")) as archive:
            archive.extractall(folder, filter="data")
    return folders


def expected_in(folder):
    return json.loads((folder / "expected.json").read_text())


def results(docs):
    return [
        [[e.start_char, e.end_char, e.label_, e.kb_id_, e._.el_score, e._.el_url] for e in doc.ents]
        for doc in docs
    ]


def assert_same(found, wanted):
    assert sum(map(len, wanted)) >= 4
    assert found == [
        [[*link[:4], pytest.approx(link[4], abs=1e-4), link[5]] for link in doc] for doc in wanted
    ]


def linked(docs, keep=lambda key: key != "NIL"):
    return {(number, *link[:2], link[3]) for number, doc in enumerate(docs) for link in doc if keep(link[3])}


def with_kb(folder, kb):
    nlp = spacy.blank("en")
    nlp.add_pipe(NAME, config={"weights": str(folder / "small"), "kb": str(folder / kb)})
    return nlp


@pytest.mark.parametrize(("version", "name"), [(1, "small"), (1, "paper"), (2, "small"), (3, "small")])
def test_a_pipeline_links_the_same_and_again_once_saved(releases, tmp_path, version, name):
    folder, expected = releases[version], expected_in(releases[version])
    nlp = spacy.load(folder / name)
    assert_same(results(nlp.pipe(expected["texts"])), expected["links"][name])
    nlp.to_disk(tmp_path / "again")
    assert_same(results(spacy.load(tmp_path / "again").pipe(expected["texts"])), expected["links"][name])


@pytest.fixture(scope="module")
def mixtures(tmp_path_factory):
    with tarfile.open(Path(__file__).with_name("mixtures.tar.xz")) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("mixtures"), filter="data")
    return folder


@pytest.mark.parametrize(
    "name", ["bare-scorer", "masked-scorer", "typed-paper", "no-features", "titles-alone", "contexts-alone"]
)
def test_a_mixture_of_the_two_designs_links_the_same_and_trains_on(mixtures, tmp_path, name):
    expected, nlp = expected_in(mixtures), spacy.load(mixtures / name)
    assert_same(results(nlp.pipe(expected["texts"])), expected["links"][name])
    nlp.to_disk(tmp_path / "again")
    assert_same(results(spacy.load(tmp_path / "again").pipe(expected["texts"])), expected["links"][name])
    marked = ["[Bergen|my:bergen|LOC] has a fjord harbour.", "[Oslo|Oslo|LOC] is in norway."] * 4
    model = nlp.get_pipe_config(NAME)["model"]
    tuned = world.train(model, marked, n_epochs=6, weights=str(mixtures / name))
    tuned.get_pipe(NAME).add_entity("my:acme", name="Acme", description="a hotel of fame")
    ((bergen, acme),) = tuned.get_pipe(NAME).link_spans(
        [tuned.make_doc("Bergen has Acme.")], [[(0, 6), (11, 15)]]
    )
    assert (bergen.candidates[0][0], acme.candidates[0][0]) == ("my:bergen", "my:acme")


def test_a_knowledge_base_from_tables_keeps_its_links_and_their_scores(releases):
    """That release also had a rule that dropped some detections, so there may be more names now."""
    expected = expected_in(releases[2])
    wanted = expected["links"]["tables-kb"]
    found = results(with_kb(releases[2], "tables-kb").pipe(expected["texts"]))
    spans = [[link[:2] for link in doc] for doc in wanted]
    assert_same(
        [[one for one in doc if one[:2] in kept] for doc, kept in zip(found, spans, strict=True)], wanted
    )


@pytest.mark.parametrize(
    ("version", "name"),
    [(1, "edited"), *product((2, 3), ("edited", "tuned", "list-kb")), (3, "german-kb")],
)
def test_a_users_entities_are_still_linked_and_again_once_saved(releases, tmp_path, version, name):
    """The matcher judges these, so their scores are not those of the release."""
    folder, expected = releases[version], expected_in(releases[version])
    nlp = with_kb(folder, name) if name.endswith("-kb") else spacy.load(folder / name)
    found, wanted = results(nlp.pipe(expected["texts"])), linked(expected["links"][name])
    # A release may have found a name in two pieces.
    lost = [
        key
        for number, start, end, key in wanted
        if not any(link[0] <= start and end <= link[1] and link[3] == key for link in found[number])
    ]
    # The toy's "cowboy band" called Paris is a close rival of the cowboys' town.
    assert len(wanted) >= 2 and lost in ([], ["Paris,_Texas"])
    for number, start, end, key in wanted:
        ((link,),) = nlp.get_pipe(NAME).link_spans(
            [nlp.make_doc(expected["texts"][number])], [[(start, end)]]
        )
        assert key in dict(link.candidates[: 2 if key == "Paris,_Texas" else 1])
    nlp.to_disk(tmp_path / "again")
    assert linked(results(spacy.load(tmp_path / "again").pipe(expected["texts"]))) == linked(found)


@pytest.mark.parametrize("description", ["", "A firm"])
def test_the_paper_s_model_finds_added_names_in_plain_text(releases, description):
    nlp = spacy.load(releases[1] / "paper")
    nlp.get_pipe(NAME).add_entity("zw", name="Zorblat Works", description=description)
    nlp.get_pipe(NAME).add_alias("Oslo", "Quenlor")
    doc = nlp("Zorblat Works visited Rome and Quenlor.")
    assert [ent.kb_id_ for ent in doc.ents] == ["zw", "Rome", "Oslo"]


@pytest.mark.parametrize(("version", "key"), [(1, "my:acme"), (2, "c:2")])
def test_edits_are_kept(releases, version, key):
    nlp = spacy.load(releases[version] / "edited")
    linker = nlp.get_pipe(NAME)
    assert linker.has_entity(key) and not linker.has_entity("Rome")
    ((link,),) = linker.link_spans([nlp.make_doc("Acme Hotel has fame.")], [[(0, 10)]])
    assert link.candidates[0][0] == key


@pytest.mark.parametrize("name", ["edited", "tuned"])
def test_edits_of_every_sort_are_kept_and_can_be_taken_back(releases, tmp_path, name):
    spacy.load(releases[3] / name).to_disk(tmp_path)
    for path in (releases[3] / name, tmp_path):
        linker = spacy.load(path).get_pipe(NAME)
        for key, wanted in expected_in(releases[3])["entities"][name].items():
            found = linker.get_entity(key)
            # A kind is a guess of the code, and is not stored.
            assert (found and {**found, "aliases": list(found.aliases), "kind": wanted["kind"]}) == wanted
        assert "c:7" not in dict(linker.search("Apex")) and linker.search("Vertex")[0][0] == "c:8"
    linker.unmerge_entity("c:6")
    linker.remove_alias("c:1", "Anvil Works")
    linker.add_entity("h:3")
    assert [linker.get_entity(key).name for key in ("c:6", "h:3")] == ["Nadir Group", "Mistake"]
    assert linker.get_entity("c:1").aliases == ("Quenlor",)
    linker.unmerge_entity("my:oslo")
    assert [linker.get_entity(key).name for key in ("my:oslo", "Oslo")] == ["Christiania", "Oslo"]


@pytest.mark.parametrize("name", ["edited", "tuned"])
def test_an_update_keeps_old_edits_and_tells_added_entities_from_entries(releases, tmp_path, name):
    folder, out = releases[3], tmp_path / "out"
    assert "departed" not in spacy_el("entities", "update", folder / name, folder / "list.csv", "-o", out).out
    before, after = (spacy.load(path).get_pipe(NAME) for path in (folder / name, out))
    for key in expected_in(folder)["entities"][name]:
        assert after.get_entity(key) == before.get_entity(key)
    assert "c:7" not in dict(after.search("Apex"))


def test_a_knowledge_base_in_another_language_is_built_again_in_it(releases, tmp_path):
    kb = shutil.copytree(releases[3] / "german-kb", tmp_path / "kb")
    assert not spacy_el(
        "kb", "build", releases[3] / "orte.csv", "-o", kb, "--model", releases[3] / "small"
    ).failed
    assert KnowledgeBase.open(kb).site.language == "de"


def test_a_name_index_is_made_again_with_todays_tables(releases):
    linker = with_kb(releases[2], "list-kb").get_pipe(NAME)._linker
    assert sorted(linker.catalog.names.names) == ["Acme Hotel", "Paris", "Quenlor", "Quenlor Systems"]
    assert linker.gazetteer.rows_named("acme hotels")


def test_bytes_link_the_same(releases):
    nlp, expected = spacy.blank("en"), expected_in(releases[1])
    nlp.add_pipe(NAME).from_bytes((releases[1] / "small.bytes").read_bytes())
    assert_same(results(nlp.pipe(expected["texts"])), expected["links"]["small"])


def test_a_docbin_gives_its_results(releases):
    nlp = spacy.blank("en")
    nlp.add_pipe(NAME)
    docs = DocBin().from_disk(releases[1] / "linked.spacy").get_docs(nlp.vocab)
    assert_same(results(docs), expected_in(releases[1])["links"]["small"])


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_knowledge_base_opens(releases, version):
    kb = KnowledgeBase.open(releases[version] / "corpus" / "kb")
    assert {kb.key(row) for row in kb.senses("Paris").rows} == {"Paris", "Paris,_Texas"}


@pytest.mark.parametrize(("version", "recipe"), [*product((1, 2), ("small", "paper")), (3, "small")])
def test_a_run_resumes_on_its_corpus(releases, monkeypatch, version, recipe):
    folder, run = releases[version], expected_in(releases[version])["runs"][recipe]
    monkeypatch.chdir(folder)
    finished = spacy_el(*run["command"], "-o", f"run-{recipe}", "--resume")
    assert "from step 2 to 6" in finished.out, finished.err
    last = json.loads((folder / f"run-{recipe}" / "metrics.jsonl").read_text().splitlines()[-1])
    # That release varied the small recipe's texts in other ways.
    tolerance = 0.2 if (version, recipe) == (2, "small") else 1e-3
    assert last["losses"] == pytest.approx(run["losses"], rel=tolerance)
