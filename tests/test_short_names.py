"""The starter on names as news and posts write them. Its close calls are scored in test_hard_cases.py."""

import pytest
import spacy

from spacy_el.pipeline.weights import load_weights
from tests.cli.in_process import spacy_el
from tests.test_starter import links


@pytest.fixture(scope="module")
def nlp():
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_linker_pt")
    return nlp


@pytest.mark.parametrize(
    ("text", "name", "entity"),
    [
        ("Storm hits Florida\nMiami was flooded.", "Florida", "Florida"),
        ("Storm hits Florida\nMiami was flooded.", "Miami", "Miami"),
        ("By Dana Whitlock\nLONDON - Shares fell on Monday.", "LONDON", "London"),
        ("The bill was signed by Barack\nObama in 2010.", "Barack\nObama", "Barack_Obama"),
        ("It was founded in Amster-\ndam in 1602.", "Amster-\ndam", "Amsterdam"),
        ("The winner—“Taylor Swift”—smiled.", "Taylor Swift", "Taylor_Swift"),
        ('He said:"Joe Biden is here."', "Joe Biden", "Joe_Biden"),
        ("❤️London is great.", "London", "London"),
        ("👉🏽Elon Musk said so.", "Elon Musk", "Elon_Musk"),
        ("Shell reported record oil profits.", "Shell", "Shell_plc"),
        ("Theresa May spoke. May resigned.", "May", "Theresa_May"),
        ("Ukrainian president Zelensky spoke.", "Zelensky", "Volodymyr_Zelenskyy"),
        ("Jordan scored 45 points for the Bulls.", "Jordan", "Michael_Jordan"),
        ("Milan beat Juventus.", "Milan", "AC_Milan"),
        ("Michelle Obama gave a speech. Obama was elected president in 2008.", "Obama", "Barack_Obama"),
    ],
)
def test_the_name_is_found_and_linked(nlp, text, name, entity):
    assert (name, nlp.get_pipe("entity_linker_pt").get_entity(entity).key) in links(nlp(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Shares of 3M rose.", ["3M"]),
        ("I went to 7-Eleven.", ["7-Eleven"]),
        ("They signed to 4AD.", ["4AD"]),
        ("It cost $3M and has 3M users.", []),
        ("They sold 3M copies.", []),
        ("3M people lost power.", []),
        ("3M cuts its forecast", ["3M"]),
        ("Procter and Gamble fell.", ["Procter and Gamble"]),
        ("Johnson and Johnson rose.", ["Johnson and Johnson"]),
        ("Smith and Wesson makes guns.", ["Smith and Wesson"]),
        ("Morgan and Stanley met.", ["Morgan", "Stanley"]),
        ("Clinton and Gore won.", ["Clinton", "Gore"]),
    ],
)
def test_firms_with_a_digit_or_a_conjunction_are_found_whole(nlp, text, expected):
    assert [name for name, _ in links(nlp(text))] == expected


@pytest.mark.parametrize(
    ("name", "entity"),
    [
        ("Abercrombie and Fitch", "Abercrombie_&_Fitch"),
        ("Bath and Body Works", "Bath_&_Body_Works"),
        ("Bosnia & Herzegovina", "Bosnia_and_Herzegovina"),
    ],
)
def test_an_ampersand_and_its_word_find_each_other(nlp, name, entity):
    assert links(nlp(f"She wrote about {name} today.")) == [(name, entity)]


@pytest.mark.parametrize("text", ["Einstein, Albert", "Einstein, Albert, 1879-1955"])
def test_a_catalogues_form_of_a_name(nlp, text):
    ((link,),) = nlp.get_pipe("entity_linker_pt").link_spans([nlp.make_doc(text)], [[(0, len(text))]])
    assert link.entity == "Albert_Einstein"


@pytest.mark.parametrize(
    "entity",
    [
        "Stellantis",
        pytest.param("Delta_Air_Lines", marks=pytest.mark.xfail(reason="the type head is sure of LOC")),
    ],
)
def test_a_label_agrees_with_the_kind(nlp, entity):
    found = {
        ent.kb_id_: (ent.label_, ent._.el_kind) for ent in nlp("Shares of Stellantis and Delta fell.").ents
    }
    assert found[entity] == ("ORG", "company")


@pytest.mark.parametrize(
    ("old", "today"),
    [
        ("Zurich", "Zürich"),
        ("Beyoncé_Knowles", "Beyoncé"),
        ("Advanced_Micro_Devices", "AMD"),
        ("Drake_(entertainer)", "Drake_(musician)"),
    ],
)
def test_twins_are_one_entity_with_a_wikidata_id(nlp, old, today):
    entity = nlp.get_pipe("entity_linker_pt").get_entity(old)
    assert (entity.key, bool(entity.qid)) == (today, True)


def test_the_starter_holds_the_decisions_on_twins_kinds_and_names(script):
    catalog, corrections = load_weights("starter", "entity_linker_pt").catalog, script("packing.corrections")
    for key, other, is_same in script("twins").read_decisions():
        assert (catalog.kb.row(key) == catalog.kb.row(other)) == is_same
    kinds = dict(corrections.read_pairs(corrections.KINDS_PATH))
    assert catalog.kinds([*map(catalog.row, kinds)]) == [*kinds.values()]
    for name, key in corrections.read_pairs(corrections.NAMES_PATH):
        assert catalog.row(key) in catalog.kb.senses(name).rows


@pytest.mark.parametrize(
    ("word", "firm"), [("Buy", "Best_Buy"), ("Foods", "Tyson_Foods"), ("Depot", "The_Home_Depot")]
)
def test_a_firms_later_word_does_not_stand_for_it(nlp, word, firm):
    ((link,),) = nlp.get_pipe("entity_linker_pt").link_spans([nlp.make_doc(word)], [[(0, len(word))]])
    assert link.candidates and firm not in dict(link.candidates)


@pytest.mark.parametrize("name", ["Jonas Brettschneider", "Dana Whitlock", "Maria Clinton"])
@pytest.mark.parametrize("is_built", [False, True])
def test_a_users_person_is_linked_by_a_later_surname(name, is_built, tmp_path):
    (path := tmp_path / "people.csv").write_text(f"id,name\nmy:1,{name}\n")
    assert not is_built or not spacy_el("kb", "build", path, "-o", tmp_path / "kb").failed
    nlp = spacy.blank("en")
    linker = nlp.add_pipe("entity_linker_pt", config={"kb": str(tmp_path / "kb") if is_built else None})
    if not is_built:
        linker.add_entity("my:1", name=name)
    surname = name.split()[-1]
    assert links(nlp(f"{name} joined the firm. {surname} spoke.")) == [(name, "my:1"), (surname, "my:1")]
