import json

import numpy as np
import pytest

from spacy_el.entities.editing import add_entity, remove_entity
from spacy_el.entities.lookup import get_entity, search
from spacy_el.errors import UserError
from spacy_el.kb.records import Entity
from spacy_el.linking.linker import Linker
from spacy_el.pipeline.weights import load_weights

QUENLOR = Entity(
    "my:1",
    qid=7,
    name="Quenlor Systems Inc.",
    description="A maker of anvils",
    popularity=12.0,
    label="FIRM",
    url="https://example.org/1",
    aliases=("QSI",),
    examples=("Quenlor makes anvils.",),
    same_as=("old:1",),
)


@pytest.fixture
def linker(trained_path):
    return load_weights(str(trained_path), "entity_linker_pt")


def keys(linker, query, limit=10):
    return [key for key, _ in search(linker, query, limit)]


def test_an_added_entity_keeps_all_that_it_was_given(linker, tmp_path):
    add_entity(linker, QUENLOR)
    linker.save(tmp_path)
    loaded = Linker.load(tmp_path)
    assert list(loaded.catalog.edits.added.values()) == [QUENLOR]
    assert dict(get_entity(loaded, "old:1")) == {
        "key": "my:1",
        "name": "Quenlor Systems Inc.",
        "aliases": ("QSI",),
        "description": "A maker of anvils",
        "label": "FIRM",
        "popularity": 12.0,
        "url": "https://example.org/1",
        "qid": "Q7",
        "kind": None,
    }


def test_edits_of_the_first_format_open(linker, tmp_path):
    add_entity(linker, QUENLOR)
    linker.save(tmp_path)
    meta = json.loads((path := tmp_path / "edits" / "meta.json").read_text())
    added = [["my:1", len(linker.catalog.kb), "Q", ["R"]]]
    path.write_text(json.dumps(meta | {"version": 1, "added": added, "removed": []}))
    np.save(path.with_name("vectors.npy"), np.zeros((1, 24), np.float32))
    assert get_entity(Linker.load(tmp_path), "my:1").aliases == ("R",)


def test_same_as_joins_a_stored_entity_and_yields_to_a_real_key(linker):
    add_entity(linker, Entity("my:oslo", name="Christiania", label="CITY", same_as=("Oslo",)))
    info = get_entity(linker, "my:oslo")
    assert (info.key, info.name, info.label) == ("Oslo", "Christiania", "CITY") and "Oslo" in info.aliases
    add_entity(linker, QUENLOR)
    add_entity(linker, Entity("old:1", name="Anvil Works"))
    assert [get_entity(linker, key).name for key in ("my:1", "old:1")] == [QUENLOR.name, "Anvil Works"]


def test_search_finds_ids_names_and_words_among_what_may_be_linked(linker):
    add_entity(linker, QUENLOR)
    assert search(linker, "old:1") == [("my:1", 1.0)]
    assert keys(linker, "qsi", 1) == ["my:1"] and keys(linker, "urbs", 1) == ["Rome"]
    assert set(keys(linker, "paris", 2)) == {"Paris", "Paris,_Texas"}
    assert keys(linker, "paris")[2] == "Paris_Hilton"
    remove_entity(linker, "Paris_Hilton")
    linker.catalog.restrict_to(["Paris", "Paris_Hilton"])
    assert keys(linker, "paris") == ["Paris"] and keys(linker, "my:1") == keys(linker, " ") == []
    assert get_entity(linker, "Paris_Hilton") is get_entity(linker, "Nobody\ud800") is None


def test_namesakes_come_in_the_order_of_popularity(linker):
    for number, popularity in enumerate([5, 900, 0, 40]):
        add_entity(linker, Entity(f"smith:{number}", name="Smith", popularity=popularity))
    assert keys(linker, "Smith", 3) == ["smith:1", "smith:3", "smith:0"]


@pytest.mark.parametrize(
    "wrong",
    [{"popularity": -1}, {"popularity": float("nan")}, {"popularity": "9"}, {"label": 3}, {"same_as": "a"}],
)
def test_a_wrong_field_is_named(linker, wrong):
    with pytest.raises(UserError, match=f"The {next(iter(wrong))} of 'my:1' must be"):
        add_entity(linker, QUENLOR._replace(**wrong))
    assert get_entity(linker, "my:1") is None


def test_a_stored_entity_shows_its_counted_names_unless_told_not_to(linker):
    assert get_entity(linker, "Rome").aliases == ("urbs",)
    assert get_entity(linker, "Rome", all_aliases=False).aliases == ()
