"""Wherever the component takes an id, it takes every form of it."""

import pytest
import spacy
import torch

from spacy_el.kb.build import build_kb
from spacy_el.kb.records import Alias, Entity, Site
from tests import world

NAME = "entity_linker_pt"
WIKI = "https://en.wikipedia.org/wiki/"
FORMS = [
    "Paris,_Texas",
    "Paris, Texas",
    f"{WIKI}Paris%2C_Texas",
    "Q830149",
    "http://dbpedia.org/resource/Paris_TX",
]
FRENCH = "The Louvre museum of Paris in France."


@pytest.fixture(scope="module")
def wiki_path(trained_path, tmp_path_factory):
    path = tmp_path_factory.mktemp("wiki")
    entities = [Entity("Paris", 9, qid=90), Entity("Paris,_Texas", 3, qid=830149), Entity("Universe", qid=1)]
    aliases = [Alias("Paris", "Paris", 9), Alias("Paris", "Paris,_Texas", 3)]
    build_kb(entities, aliases, [("Paris_TX", "Paris,_Texas")], site=Site("en", WIKI)).save(path / "kb")
    nlp = spacy.blank("en")
    linker = nlp.add_pipe(NAME, config={"weights": str(trained_path)})
    shim = linker.model.shims[0]
    shim.hold(shim.loaded().with_kb(path / "kb"))
    nlp.to_disk(path / "pipeline")
    return path / "pipeline"


@pytest.fixture
def nlp(wiki_path):
    return spacy.load(wiki_path)


@pytest.mark.parametrize("form", FORMS)
def test_lookups_rulers_scores_and_edits(nlp, form):
    linker = nlp.get_pipe(NAME)
    assert linker.has_entity(form) and linker.get_entity(form).key == "Paris,_Texas"
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "LOC", "pattern": "Paris", "id": form}])
    assert ("Paris", "Paris,_Texas") in world.links(nlp(FRENCH))
    assert nlp.evaluate([world.example(nlp, f"[Paris|{form}|LOC] won.")])["el_f"] == 1
    linker.restrict_to([form])
    linker.add_entity(form, aliases=["Pinhook"])
    assert [key for key, _ in linker.search("Paris") + linker.search("Pinhook")] == ["Paris,_Texas"] * 2
    linker.remove_entity(form)
    assert not linker.has_entity("Paris,_Texas")


def test_labels_in_any_form_train_the_same_model(wiki_path):
    def trained(form):
        texts = [f"[Paris|{form}|LOC] has a {word}." for word in ("ranch", "county", "cowboy")]
        linker = world.train({}, texts, n_epochs=2, weights=str(wiki_path)).get_pipe(NAME)
        return linker.kb.identity, linker.model.shims[0].linker.network.state_dict()

    (identity, weights), *others = map(trained, FORMS)
    for other_identity, other_weights in others:
        assert other_identity == identity
        torch.testing.assert_close(other_weights, weights, rtol=0, atol=0)


def test_an_article_that_is_added_or_labelled_by_its_url_keeps_it(nlp, wiki_path):
    linker = nlp.get_pipe(NAME)
    linker.add_entity("http://dbpedia.org/resource/Café_Quenlor")
    linker.add_entity("c1", name="Oslo", same_as=[f"{WIKI}Oslo"], qid="Q585")
    assert linker.get_entity("Café Quenlor").url == f"{WIKI}Caf%C3%A9_Quenlor"
    assert (linker.get_entity("Q585").key, linker.get_entity(f"{WIKI}Oslo").url) == ("c1", f"{WIKI}Oslo")
    tuned = world.train({}, [f"[Bergen|{WIKI}Bergen|LOC] won."], n_epochs=1, weights=str(wiki_path))
    assert tuned.get_pipe(NAME).get_entity("Bergen").url == f"{WIKI}Bergen"


def test_a_users_id_that_only_looks_like_wikidatas_is_a_new_entity(nlp):
    linker = nlp.get_pipe(NAME)
    linker.add_entity("Q1", name="First quarter")
    assert (linker.get_entity("Q1").name, linker.get_entity("wd:Q90").key) == ("First quarter", "Paris")
    assert linker.get_entity("http://www.wikidata.org/entity/Q1").key == "Universe"


def test_a_rulers_unknown_id_gets_one_warning(nlp):
    nlp.add_pipe("entity_ruler", first=True).add_patterns(
        [{"label": "LOC", "pattern": "Paris", "id": "Pariss"}]
    )
    with pytest.warns(UserWarning, match="'Pariss', which is no entity") as caught:
        list(nlp.pipe([FRENCH, FRENCH]))
    assert len(caught) == 1
