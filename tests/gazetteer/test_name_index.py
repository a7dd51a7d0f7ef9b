import numpy as np
import pytest

from spacy_el.gazetteer import name_index
from spacy_el.gazetteer.name_index import NameIndex, build_name_index, embed, index_names
from spacy_el.gazetteer.name_keys import name_key, trigrams, word_code
from spacy_el.kb.build import build_kb, extend_kb
from spacy_el.kb.names import fold
from spacy_el.kb.records import Alias, Entity, EntityFlag

ENTITIES = [
    Entity("1", flags=EntityFlag.OWN, name="Paris", popularity=9),
    Entity("2", flags=EntityFlag.OWN, name="Paris", popularity=2000, aliases=("City of Light",)),
    Entity("Rome"),
]


@pytest.fixture
def network(trained_nlp):
    return trained_nlp.get_pipe("entity_linker_pt")._linker.network


def names(index, numbers):
    return [index.name(number) for number in np.ravel(numbers).tolist()]


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("renal anomalies", "Anomaly, Renal", True),
        ("tumours of the skin", "skin tumor", True),
        ("hypoplastic nails", "Nail hypoplasia", True),
        ("type II diabetes", "Diabetes, Type 2", True),
        ("vitamin A", "vitamin", False),
        ("iPhone 14", "iPhone 15", False),
        ("colitis", "colon", False),
    ],
)
def test_a_key_ignores_form_and_order_only(one, other, is_same):
    assert (name_key(fold(one)) == name_key(fold(other))) == is_same


def test_trigrams_stay_within_their_words_and_names():
    found = trigrams(["ab cd", "cd ab", "x", "東京"])
    assert found.lengths.tolist() == [4, 4, 1, 2] and found[0].tolist() == found[1].tolist()


def test_only_own_names_are_indexed_and_survive_saving(network, tmp_path):
    kb = build_kb(ENTITIES)
    build_name_index(kb, network).save(tmp_path)
    index = NameIndex.open(tmp_path)
    assert sorted(index.parts["names"]) == ["city of light", "paris"]
    assert [kb.key(row) for row in index.rows[index.parts["names"]["paris"]]] == ["2", "1"]
    assert names(index, index.by_spelling(trigrams(["pariss"])[0], 1)) == ["paris"]
    assert names(index, index.by_meaning(embed(["city of light"], network), 1)) == ["city of light"]
    assert build_name_index(build_kb(ENTITIES[2:]), network) is None


def test_a_grown_index_encodes_only_its_new_names(network, monkeypatch):
    kb = build_kb(ENTITIES)
    base, encoded = build_name_index(kb, network), []
    monkeypatch.setattr(name_index, "embed", lambda texts, net: encoded.extend(texts) or embed(texts, net))
    grown_kb = extend_kb(kb, [], [Alias("Lutetia", "2", 3)])
    grown = build_name_index(grown_kb, network, base=base)
    # One known name shows that the encoder is the same.
    assert encoded == [base.name(0), "lutetia"]
    assert np.abs(grown.vectors(slice(3)) - embed(names(grown, range(3)), network)).max() < 0.02


def test_meaning_is_off_above_its_limit_unless_asked_for(network, monkeypatch):
    monkeypatch.setattr(name_index, "MOST_NAMES_FOR_MEANING", 1)
    kb = build_kb(ENTITIES)
    assert not build_name_index(kb, network).has_meaning_for(network)
    assert build_name_index(kb, network, meaning=True).has_meaning_for(network)


def test_a_search_by_spelling_reads_the_rarest_trigrams_first(monkeypatch):
    monkeypatch.setattr(name_index, "_MAX_POSTINGS", 20)
    index = index_names({f"smith {n}": [n] for n in range(500)} | {"smith quenlor": [500]}, None, None)
    assert names(index, index.by_spelling(trigrams(["smith quenlar"])[0], 5)) == ["smith quenlor"]


def test_synonyms_are_words_that_several_entities_exchange():
    listed = {
        f"{word} {thing}": [row]
        for row, thing in enumerate(["cyst", "stone", "failure"])
        for word in ("renal", "kidney")
    }
    index = index_names(listed | {"liver cyst": [3], "hepatic cyst": [3]}, None, None)
    renal, kidney = word_code("renal"), word_code("kidney")
    assert index.synonyms == {renal: [kidney], kidney: [renal]}
