"""scripts/pack_starter.py on the toy world, with the decisions of scripts/twins.py."""

from argparse import Namespace

import pytest

from spacy_el.catalog.catalog import Catalog
from spacy_el.errors import UserError
from spacy_el.kb.build import build_kb
from spacy_el.kb.draft import Draft
from spacy_el.kb.records import NO_ENTITY, Entity
from spacy_el.linking.archive import read_archive, write_archive
from spacy_el.linking.linker import Linker
from spacy_el.pipeline.weights import load_weights
from spacy_el.storage.texts import Texts

NAME = "entity_linker_pt"
DECISIONS = """# A comment.
Paris,_Texas\tParis\tdifferent
Paris,_Idaho\tParis\tdifferent
Vatican_City\tRome\tdifferent
Brussels\tIstanbul\tsame
Christiania\tOslo\tsame
Bergen\tAtlantis\tsame
"""
MERGED_IN_RELEASE = {"Paris,_Texas": "Paris", "Paris,_Idaho": "Paris", "Vatican_City": "Rome", "Roma": "Rome"}


def test_decisions_merge_and_split_and_every_released_id_resolves(
    script, trained_path, tmp_path, monkeypatch
):
    packing, linker = script("pack_starter"), load_weights(str(trained_path), NAME)
    kb, catalog = linker.catalog.kb, linker.catalog
    # Building the knowledge base has made one of the wrong merges again.
    (draft := Draft(kb)).add_redirects(Texts.of(["Vatican_City"]), kb.senses("Urbs").rows)
    kb = draft.finish()
    profiles = packing.build_profiles(kb, linker.topic_space, catalog.tokenizer, [], catalog.profiles)
    linker = Linker(linker.network, Catalog(kb, profiles, catalog.tokenizer))
    kb.save(tmp_path / "kb")
    (path := tmp_path / "twins.tsv").write_text(DECISIONS)
    released = {key: key for key in ("Paris", "Rome", "Oslo", "Brussels", "Christiania", "Bergen")}
    monkeypatch.setattr(packing, "load_weights", lambda *_: linker)
    monkeypatch.setattr(packing, "released_ids", lambda: released | MERGED_IN_RELEASE)
    monkeypatch.setattr(packing, "read_decisions", lambda: script("twins").read_decisions(path))

    write_archive(
        packing.pack(Namespace(pipeline="", corpus=tmp_path, entities=1, dev=[])), tmp_path / "en.zip"
    )
    packed = read_archive(tmp_path / "en.zip", "test").catalog.kb
    moved = {"Brussels": "Istanbul", "Christiania": "Oslo", "Roma": "Rome"}
    for key in released | MERGED_IN_RELEASE:
        assert packed.key(packed.row(key)) == moved.get(key, key)
    assert packed.row("Vatican_City") in packed.senses("Vatican City").rows
    for key, sources in (("Istanbul", ["Istanbul", "Brussels"]), ("Paris,_Texas", ["Paris,_Texas"])):
        assert packed.link_counts[packed.row(key)] == kb.link_counts[[*map(kb.row, sources)]].sum() > 0


def test_redirects_may_join_decisions_into_a_chain_or_a_ring(script):
    twins = script("twins")
    kb = build_kb(
        [Entity("A", 5), Entity("B", 1), Entity("C", 9)], redirects=[("Old_A", "A"), ("Old_B", "B")]
    )
    decisions = [twins.Decision(*pair, True) for pair in (("A", "Old_B"), ("B", "C"), ("C", "Old_A"))]
    found = twins.find_twins(kb, decisions)
    assert [(kb.key(twin), kb.key(row)) for twin, row in found.items()] == [("B", "C"), ("A", "C")]


def test_a_slip_in_the_decisions_is_refused(script, tmp_path):
    (path := tmp_path / "twins.tsv").write_text("A\tB\tsame\nC\tD\tsmae\n")
    with pytest.raises(UserError, match="line 2"):
        script("twins").read_decisions(path)


def test_the_decisions_agree_with_each_other_and_name_the_starters_ids(script):
    decisions, kb = script("twins").read_decisions(), load_weights("starter", NAME).catalog.kb
    merges = [(key, other) for key, other, is_same in decisions if is_same]
    into = dict(merges)
    assert len(into) == len(merges) and into.keys().isdisjoint(into.values())
    for key, other, is_same in decisions:
        assert NO_ENTITY not in (kb.row(key), kb.row(other))
        assert (into.get(key, key) == into.get(other, other)) == is_same


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Exchange-traded fund", True),
        ("List of Ford Cars", True),
        ("Founders Fund", False),
        ("Shell plc", False),
    ],
)
def test_a_titles_case_shows_a_common_noun(script, title, expected):
    assert script("packing.corrections").is_common_noun(title) == expected


def test_pairs_to_read_are_rivals_for_a_name(script):
    linker = load_weights("starter", NAME)
    pairs = list(script("twins").propose_pairs(linker, 50))
    kb = linker.catalog.kb
    assert pairs and all(key != other and not kb.popularity[kb.row(key)] for key, other in pairs)
