"""Which spans of a text are put to the spotter, and with which names."""

import pytest

from spacy_el.gazetteer.search import Reach
from spacy_el.linking.listed.spot_patterns import SpotPatterns
from tests.linking.lists import NAME, links_in, with_list


def test_a_name_is_read_across_the_abbreviation_that_it_defines():
    nlp, name = with_list(["tumor necrosis factor receptor"]), "tumor necrosis factor (TNF) receptor"
    assert links_in(nlp, f"The {name} binds TNF.") == {name: "tumor necrosis factor receptor"}


def test_no_name_is_read_across_a_conjunction():
    nlp = with_list(["epidermal growth factor", "epidermal growth factor receptor"])
    found = links_in(nlp, "Epidermal growth factor (EGF) and receptor levels were measured.")
    assert found == dict.fromkeys(["Epidermal growth factor", "EGF"], "epidermal growth factor")


def test_a_verb_after_an_abbreviation_is_no_part_of_the_name():
    nlp = with_list(["heart rate", "heart rate increase"])
    assert set(links_in(nlp, "The heart rate (HR) increases at night.").values()) == {"heart rate"}


def test_a_rewording_does_not_take_the_words_of_its_own_entitys_name(monkeypatch):
    settle = SpotPatterns.settle
    monkeypatch.setattr(SpotPatterns, "settle", lambda patterns, logits: settle(patterns, logits * 0 + 5))
    nlp = with_list([{"name": "Quenlor syndrome", "aliases": ["Syndrome, Quenlor"]}])
    assert list(links_in(nlp, "He has that syndrome and Quenlor syndrome.")) == ["Quenlor syndrome"]


@pytest.mark.parametrize(
    ("written", "is_compared"), [("Dishmor Pharma", True), ("DPC", True), ("Anna Maria Dishmor", False)]
)
def test_a_proper_name_in_a_text_is_compared_only_with_names_that_have_its_letters(written, is_compared):
    gazetteer = with_list(["Dishmor Pharmaceuticals & Chemicals"]).get_pipe(NAME)._linker.gazetteer
    assert gazetteer.senses([written], Reach.NEAREST) is not None
    assert (gazetteer.senses([written], Reach.LETTERS) is not None) == is_compared
