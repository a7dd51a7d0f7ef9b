"""What a description or a label decides, and what it leaves to the names."""

import pytest

from tests.linking.lists import LIMIT, NAME, links_in, with_list

CELLS = ["stem cell", *(f"type {number} cell" for number in range(50))]
COLD, SNEEZING = (
    "A viral infection of the nose and throat",
    "She caught a cold, with a sore throat and runny nose.",
)


def described(name, description, *aliases):
    return {"name": name, "description": description, "aliases": aliases}


@pytest.mark.parametrize("row", [{"label": "cell"}, {"description": "A cell of a tissue that divides"}])
def test_what_all_rows_say_does_not_make_a_term_a_mention(row):
    def score(**row):
        nlp = with_list([{"name": name, **row} for name in CELLS])
        return nlp("Each stem cell of the tissue divides.").ents[0]._.el_score

    assert score(**row) == pytest.approx(score(), abs=0.005)


@pytest.mark.parametrize(
    ("text", "found"),
    [(SNEEZING, ["cold"]), ("The soup was cold.", [])],
)
def test_an_everyday_word_links_where_its_description_suits_the_sentence(text, found):
    others = [described(name, "A disease") for name in ("asthma", "eczema", "gout", "anemia", "migraine")]
    assert list(links_in(with_list([described("cold", COLD), *others]), text)) == found


def test_the_descriptions_of_removed_entities_count_for_nothing():
    nlp = with_list([described(name, COLD) for name in ["cold", *CELLS]])
    assert links_in(nlp, SNEEZING) == {}
    nlp.get_pipe(NAME).restrict_to(["cold"])
    assert links_in(nlp, SNEEZING) == {"cold": "cold"}


@pytest.mark.parametrize(
    ("text", "entity"),
    [
        ("They fished from the muddy [bank] of the river.", "riverbank"),
        ("The [bank] refused a loan.", "bank"),
    ],
)
def test_descriptions_choose_between_terms_of_different_subjects(text, entity):
    firm = described("bank", "A firm that takes deposits and lends money")
    nlp = with_list([firm, described("riverbank", "The land along a river", "bank")])
    assert links_in(nlp, text) == {"bank": entity}


def test_a_main_name_beats_an_alias_among_terms_of_one_subject():
    limb = described("limb", "An arm or a leg of an animal's body")
    whole = described("limb complex", "An arm or a leg of an animal's body, with its girdle of bones", "limb")
    nlp = with_list([limb, whole])
    assert links_in(nlp, "The bones of the [limb] grow from the girdle.") == {"limb": "limb"}


@pytest.mark.parametrize(
    ("text", "entity"),
    [
        pytest.param("Prices rose again in [Vexmoria] last year.", "bare", marks=LIMIT),
        ("We spoke of [Vexmoria] at lunch.", "bare"),
        ("Police arrested two men in [Vexmoria].", "bare"),
        ("The probe flew past the icy moon [Vexmoria].", "moon"),
    ],
)
def test_a_namesake_without_a_description_loses_only_to_one_that_fits(text, entity):
    moon = {"id": "moon", "name": "Vexmoria", "description": "An icy moon of a planet, found last century"}
    assert links_in(with_list([moon, {"id": "bare", "name": "Vexmoria"}]), text) == {"Vexmoria": entity}
