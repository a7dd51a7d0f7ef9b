"""Each edit has an inverse, and none reaches another entity than the one that it names."""

import json

import pytest
import spacy

from spacy_el.catalog import added_names
from spacy_el.errors import UserError
from tests import world
from tests.cli.in_process import spacy_el
from tests.readers.saved_files import saved

NAME = "entity_linker_pt"
PLANET, METAL = "Mercury_(planet)", "Mercury_(element)"
LIST = "id,name,aliases,description,same_as\nc1,Quenlor,Anvil Works,a band,\nc2,Vexmor,,a hotel,old2\n"
LIST += "c3,Roma,,,Rome\n"
TEXTS = ["Mercury has a city.", "The forum of Urbs.", "Anvil Works beat Vexmor.", "Christiania has a fjord."]


@pytest.fixture(scope="module")
def listed_path(trained_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("listed")
    built = spacy_el(
        "kb", "build", saved(folder / "l.csv", LIST), "--base", trained_path, "-o", folder / "kb"
    )
    assert not built.failed
    spacy.load(trained_path, config={f"components.{NAME}.kb": str(folder / "kb")}).to_disk(folder / "nlp")
    return folder / "nlp"


@pytest.fixture
def nlp(listed_path):
    return spacy.load(listed_path)


@pytest.fixture
def linker(nlp):
    return nlp.get_pipe(NAME)


def results(nlp):
    return [[(ent.text, ent._.el_candidates) for ent in doc.ents] for doc in nlp.pipe(TEXTS)]


def candidates(nlp, name):
    ((link,),) = nlp.get_pipe(NAME).link_spans([nlp.make_doc(f"{name} won.")], [[(0, len(name))]])
    return {key for key, _ in link.candidates}


def built_on(nlp, folder):
    """The pipeline, with its edits made part of a knowledge base."""
    nlp.to_disk(folder / "edited")
    more = saved(folder / "more.csv", "id,name\nc9,Zenith\n")
    assert not spacy_el("kb", "build", more, "--base", folder / "edited", "-o", folder / "kb").failed
    return {f"components.{NAME}.kb": str(folder / "kb")}


@pytest.mark.parametrize(
    ("edit", "inverse"),
    [
        (("add_alias", "Oslo", "Christiania"), ("remove_alias", "Oslo", "christiania")),
        (("add_alias", METAL, "Mercury"), ("remove_alias", METAL, "Mercury")),
        (("remove_alias", "Rome", "Urbs"), ("add_alias", "Rome", "Urbs")),
        (("remove_alias", "c1", "Anvil Works"), ("add_alias", "c1", "Anvil Works")),
        (("merge_entities", METAL, PLANET), ("unmerge_entity", METAL)),
        (("merge_entities", "c2", "c1"), ("unmerge_entity", "c2")),
        (("remove_entity", PLANET), ("add_entity", PLANET)),
        (("restrict_to", ["c1"]), ("restrict_to", None)),
    ],
)
def test_an_inverse_restores_every_score_even_after_saving(nlp, tmp_path, edit, inverse):
    before = results(nlp)
    getattr(nlp.get_pipe(NAME), edit[0])(*edit[1:])
    edited = results(nlp)
    nlp.to_disk(tmp_path)
    for one in (nlp, spacy.load(tmp_path)):
        assert results(one) == edited != before
        getattr(one.get_pipe(NAME), inverse[0])(*inverse[1:])
        assert results(one) == before


def test_a_removed_alias_stays_away_in_every_form_and_in_a_knowledge_base(nlp, linker, listed_path, tmp_path):
    assert "c1" in candidates(nlp, "Anvil Work") and "Rome" in candidates(nlp, "URBS")
    linker.remove_alias("c1", "Anvil Works")
    linker.remove_alias("Rome", "Urbs")
    for one in (nlp, spacy.load(listed_path, config=built_on(nlp, tmp_path))):
        assert ("Anvil Works", "c1") not in world.links(one(TEXTS[2]))
        assert "Rome" not in candidates(one, "URBS") and "c1" in candidates(one, "Quenlor")
        assert one.get_pipe(NAME).get_entity("c1").aliases == ()
    assert "c1" not in dict(linker.search("Anvil Works"))


def test_an_alias_that_fine_tuning_has_counted_can_be_removed(nlp, linker, tmp_path):
    linker.add_alias("c2", "Forge")
    nlp.to_disk(tmp_path)
    tuned = world.train({}, ["[Forge|c2|ORG] has fame."], n_epochs=1, weights=str(tmp_path))
    tuned.get_pipe(NAME).remove_alias("c2", "Forge")
    assert "c2" not in candidates(tuned, "Forge")


def test_a_later_add_keeps_what_it_does_not_give_and_an_empty_value_takes_back(linker):
    linker.add_entity(
        "h1", name="Handmade", aliases=["Homespun"], description="a hotel", label="ORG", qid="Q7"
    )
    linker.add_entity("h1", aliases=["Forge"], popularity=3)
    found = linker.get_entity("h1")
    assert (found.name, found.aliases) == ("Handmade", ("Homespun", "Forge"))
    assert (found.description, found.label, found.qid, found.popularity) == ("a hotel", "ORG", "Q7", 3)
    listed = linker.get_entity("c1")
    linker.add_entity("c1", name="Mistake", description="wrong")
    linker.add_entity("c1", name="", description="")
    assert linker.get_entity("c1") == listed


def test_edits_that_were_all_taken_back_leave_nothing_behind(linker):
    linker.add_entity("Oslo", aliases=["Christiania"])
    linker.remove_alias("Oslo", "Christiania")
    linker.add_entity("c1", description="wrong", same_as=["old1"])
    linker.add_entity("c1", description="", same_as=[])
    assert not linker._linker.catalog.edits.statements


@pytest.mark.parametrize(("key", "other"), [("h1", "Oslo"), ("c1", "Oslo"), ("c1", "c2"), ("h2", "h1")])
def test_same_as_joins_whichever_of_the_two_came_first(linker, key, other):
    linker.add_entity("h1", name="Handmade")
    survivor = linker.get_entity(other)
    linker.add_entity(key, same_as=[other])
    assert (linker.get_entity(key).key, linker.get_entity(key).name) == (other, survivor.name)
    linker.unmerge_entity(key)
    assert linker.get_entity(key).key == key and linker.get_entity(other) == survivor


@pytest.mark.parametrize("key", ["c1", "h1"])
def test_same_as_brings_no_entity_under_a_removal(linker, key):
    linker.remove_entity("c2")
    linker.add_entity(key, name="Handmade", same_as=["c2"])
    assert linker.get_entity(key).key == key and not linker.has_entity("c2")


@pytest.mark.parametrize(
    ("name", "aliases"), [(None, ("Homespun",)), ("Handmade", ("Homespun",)), ("Bellows", ())]
)
def test_a_removed_id_that_gets_another_name_starts_afresh(linker, name, aliases):
    linker.add_entity("h1", name="Handmade", aliases=["Homespun"])
    linker.remove_entity("h1")
    linker.add_entity("h1", name=name)
    assert linker.get_entity("h1").aliases == aliases


@pytest.mark.parametrize(("same_as", "key"), [(["Paris"], "Paris"), ([], "my:1")])
def test_an_id_that_joined_the_wrong_entity_leaves_it_alone_once_removed(linker, same_as, key):
    oslo = linker.get_entity("Oslo")
    linker.add_entity("my:1", name="Christiania", same_as=["Oslo"])
    with pytest.raises(UserError, match="has joined 'Oslo'"):
        linker.add_entity("my:1", name="Lutetia", same_as=["Paris"])
    linker.remove_entity("my:1")
    linker.add_entity("my:1", name="Lutetia", same_as=same_as)
    assert linker.get_entity("Oslo") == oslo and linker.get_entity("my:1").key == key


def test_a_merge_that_is_built_in_keeps_the_survivors_fields(nlp, linker, tmp_path):
    linker.merge_entities("c2", into="c1")
    linker = spacy.load(tmp_path / "edited", config=built_on(nlp, tmp_path)).get_pipe(NAME)
    assert linker.get_entity("c2").description == "a band"
    with pytest.raises(UserError, match="knowledge base itself"):
        linker.unmerge_entity("c2")


def test_edits_of_a_merged_id_leave_its_survivor_alone(nlp, linker):
    linker.merge_entities("c2", into="c1")
    linker.add_entity("c2", name="Other", description="wrong")
    with pytest.raises(UserError, match="merged into 'c1' already"):
        linker.merge_entities("c2", into="Oslo")
    linker.remove_entity("c2")
    found = linker.get_entity("c1")
    assert (found.key, found.name, found.aliases, found.description) == (
        "c1",
        "Quenlor",
        ("Anvil Works",),
        "a band",
    )
    assert not linker.has_entity("c2") and ("Vexmor", "c1") not in world.links(nlp(TEXTS[2]))
    linker.add_entity("c2")
    assert linker.get_entity("c2").key == "c1"


@pytest.mark.parametrize(("merged", "survivor"), [("c2", "c1"), (METAL, PLANET), ("c1", "Oslo")])
def test_so_do_those_of_an_id_that_a_knowledge_base_has_merged(
    nlp, linker, listed_path, tmp_path, merged, survivor
):
    name = linker.get_entity(survivor).name
    linker.merge_entities(merged, into=survivor)
    linker = spacy.load(listed_path, config=built_on(nlp, tmp_path)).get_pipe(NAME)
    for edit in (linker.remove_entity, lambda key: linker.merge_entities(key, "Paris")):
        with pytest.raises(UserError, match="is another id of"):
            edit(merged)
    with pytest.raises(UserError, match="knowledge base itself"):
        linker.unmerge_entity(merged)
    linker.add_entity(merged, name=linker.get_entity(survivor).aliases[0])
    assert linker.get_entity(survivor).name == name


def test_an_entry_that_joined_an_entity_can_leave_it(linker):
    oslo = linker.get_entity("Oslo")
    for key, name in (("my:1", "Christiania"), ("my:2", "Tigerstaden")):
        linker.add_entity(key, name=name, description="wrong", same_as=["Oslo"])
    linker.unmerge_entity("my:1")
    linker.remove_entity("my:2")
    assert linker.get_entity("Oslo") == oslo and not linker.has_entity("my:2")
    assert (linker.get_entity("my:1").key, linker.get_entity("my:1").name) == ("my:1", "Christiania")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("remove_alias", "c1", "Quenlor"), "is the name of 'c1'"),
        (("remove_alias", "c1", "Nothing"), "has no alias 'Nothing'"),
        (("unmerge_entity", "c1"), "was not merged"),
        (("unmerge_entity", "c11"), "no entity 'c11'"),
        (("remove_entity", "old2"), "another id of 'c2'"),
        (("remove_entity", "c3"), "another id of 'Rome'"),
    ],
)
def test_a_wrong_inverse_is_explained_and_changes_nothing(linker, edit, message):
    with pytest.raises(UserError, match=message):
        getattr(linker, edit[0])(*edit[1:])
    assert not linker._linker.catalog.edits.statements


def test_the_files_that_made_edits_take_them_back(nlp, listed_path, tmp_path):
    out = tmp_path / "out"
    aliases = saved(tmp_path / "a.csv", "id,alias\nOslo,Christiania|CHRISTIANIA\nc2\u200b,Forge\n")
    merges = saved(tmp_path / "m.jsonl", json.dumps({"id": METAL, "into": PLANET}))
    keys = saved(tmp_path / "k.csv", f"id\n{PLANET}\n{METAL}\n")
    assert not spacy_el("entities", "alias", listed_path, aliases, "-o", out).failed
    for command, *file in (
        *(("merge", merges), ("restrict", keys), ("remove", keys)),
        *(("add", keys), ("unrestrict",), ("unmerge", merges), ("remove-alias", aliases)),
    ):
        finished = spacy_el("entities", command, out, *file, "-o", out)
        assert not finished.failed, finished.err
    assert results(spacy.load(out)) == results(nlp)


def test_one_more_entity_indexes_only_the_newest_names(nlp, linker, monkeypatch):
    for number in range(600):
        linker.add_entity(f"my:{number}", name=f"Forge {number}")
    nlp(TEXTS[0])
    sizes, index_names = [], added_names.index_names

    def counted(entities, language):
        sizes.append(len(entities := list(entities)))
        return index_names(entities, language)

    monkeypatch.setattr(added_names, "index_names", counted)
    linker.add_entity("my:new", name="Bellows")
    assert "my:new" in candidates(nlp, "Bellows") and "my:7" in candidates(nlp, "Forge 7")
    assert sizes == [601 - 512]


def test_same_as_follows_an_id_that_has_joined_and_never_joins_twice(linker):
    linker.add_entity("h1", same_as=["Oslo"])
    linker.add_entity("h2", same_as=["h1"])
    assert linker.get_entity("h2").key == "Oslo"
    linker.add_entity("h3", name="Hovedstad")
    linker.add_entity("h3", same_as=["Oslo"])
    with pytest.raises(UserError, match="has joined 'Oslo'"):
        linker.add_entity("h3", same_as=["Paris"])
