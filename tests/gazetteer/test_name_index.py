import numpy as np
import pytest

from spacy_el.gazetteer import name_index, trigrams
from spacy_el.gazetteer.name_index import ListedEntity, NameIndex, build_name_index, embed, index_names
from spacy_el.gazetteer.normalize import normalize
from spacy_el.kb.build import build_kb
from spacy_el.kb.records import Entity, EntityFlag

ENTITIES = [
    Entity("1", flags=EntityFlag.OWN, name="Paris", popularity=9),
    Entity("2", flags=EntityFlag.OWN, name="City of Light", popularity=2000, aliases=("Paris",)),
    Entity("Rome"),
]


@pytest.fixture
def network(trained_nlp):
    return trained_nlp.get_pipe("entity_linker_pt")._linker.network


def index_of(names_of_entities):
    return index_names(
        [ListedEntity(row, "", 0, names) for row, names in enumerate(names_of_entities)], None, None
    )


def test_only_a_users_names_are_indexed_and_survive_saving(network, tmp_path):
    kb = build_kb(ENTITIES)
    build_name_index(kb, network).save(tmp_path)
    index = NameIndex.open(tmp_path)
    assert list(index.names) == ["City of Light", "Paris"]
    assert [kb.key(row) for row in index.rows[1]] == ["2", "1"] and index.is_title[1].tolist() == [
        False,
        True,
    ]
    assert trigrams.most_alike(index.parts, "pariss", 1) == [1]
    assert index.nearest(embed(["city of light"], network), 1) == [[0]]
    assert build_name_index(build_kb(ENTITIES[2:]), network) is None


def test_a_grown_index_encodes_only_its_new_names(network, monkeypatch):
    base, encoded = build_name_index(build_kb(ENTITIES), network), []
    monkeypatch.setattr(name_index, "embed", lambda texts, net: encoded.extend(texts) or embed(texts, net))
    more = Entity("3", flags=EntityFlag.OWN, name="Lutetia", aliases=("PARIS",))
    grown = build_name_index(build_kb([*ENTITIES, more]), network, base=base)
    # One known name shows that the encoder is the same.
    assert encoded == [base.names[0], "lutetia"]
    assert np.abs(grown.vectors([0, 1, 2, 3]) - embed(list(grown.names), network)).max() < 0.02


def test_meaning_is_off_above_its_limit_unless_asked_for(network, monkeypatch):
    monkeypatch.setattr(name_index, "MAX_NAMES_FOR_MEANING", 1)
    kb = build_kb(ENTITIES)
    assert not build_name_index(kb, network).has_meaning_for(network)
    assert build_name_index(kb, network, meaning=True).has_meaning_for(network)


def test_a_search_by_spelling_reads_the_rarest_trigrams_first(monkeypatch):
    monkeypatch.setattr(trigrams, "_MAX_POSTINGS", 20)
    index = index_of([*([f"smith {number}"] for number in range(500)), ["smith quenlor"]])
    assert trigrams.most_alike(index.parts, "smith quenlar", 5) == [500]


def test_synonyms_are_words_that_several_entities_exchange():
    listed = [[f"renal {thing}", f"kidney {thing}"] for thing in ("cyst", "stone", "failure")]
    renal, kidney = normalize("renal").key, normalize("kidney").key
    assert index_of([*listed, ["liver cyst", "hepatic cyst"]]).synonyms == {renal: [kidney], kidney: [renal]}
