"""Kinds, from the classifier that ships to every output."""

import json

import numpy as np
import pytest
import spacy

from spacy_el.catalog.kind_codes import likely_kinds
from spacy_el.commands.display import as_html, as_jsonl, as_table, per_mention
from spacy_el.commands.kb_building import BuildOptions, build_kb_folder
from spacy_el.commands.linked_mentions import find_mentions, link_given_spans
from spacy_el.model.kinds import KINDS
from spacy_el.readers.plain_texts import PlainText

NAME = "entity_linker_pt"
DESCRIPTIONS = {
    "person": "Norwegian politician and lawyer",
    "company": "American multinational software company",
    "team": "Association football club in Brazil",
    "band": "British rock band",
    "settlement": "Village in Bavaria, Germany",
    "landform": "River in northern Spain",
    "work": "1994 comedy film",
    "organism": "Species of moth",
}


@pytest.fixture(scope="module")
def nlp():
    nlp = spacy.blank("en")
    nlp.add_pipe(NAME)
    return nlp


def test_built_and_added_entities_get_the_kind_that_their_description_gives(tmp_path):
    rows = [f'my:{number},Quenlor,"{text}"\n' for number, text in enumerate(DESCRIPTIONS.values())]
    (tmp_path / "list.csv").write_text("".join(["id,name,description\n", *rows]))
    build_kb_folder([tmp_path / "list.csv"], tmp_path / "kb", BuildOptions(meaning=False), print)
    linker = spacy.blank("en").add_pipe(NAME, config={"kb": str(tmp_path / "kb")})
    for number, (kind, text) in enumerate(DESCRIPTIONS.items()):
        linker.add_entity(f"added:{number}", name="Quenlor", description=text)
        assert linker.get_entity(f"my:{number}").kind == linker.get_entity(f"added:{number}").kind == kind
    linker.add_entity("added:0", name="Quenlor", description="Species of moth", label="Product")
    assert linker.get_entity("added:0").kind == "product"


def test_the_kind_is_in_every_output_and_the_label_agrees(nlp):
    text = "Angela Merkel visited Microsoft in Oslo with Zorblat Quenlorsen."
    kinds = ["person", "company", "settlement", None]
    doc = nlp(text)
    assert [ent._.el_kind for ent in doc.ents] == kinds
    assert [ent.label_ for ent in doc.ents if ent._.el_kind] == ["PER", "ORG", "LOC"]
    (found,) = find_mentions(nlp, [text])
    (given,) = link_given_spans(nlp, nlp.get_pipe(NAME), [text], [[(one.start, one.end) for one in found]])
    assert [one.kind for one in given] == kinds
    linked = [(PlainText("1", text), found)]
    assert [one["kind"] for one in json.loads(next(as_jsonl(linked)))["mentions"]] == kinds
    assert [row["kind"] for _, rows in per_mention(linked) for row in rows] == kinds
    assert all("company" in "".join(write(linked)) for write in (as_table, as_html))
    assert nlp.get_pipe(NAME).get_entity("Q312").kind == "company"


@pytest.mark.parametrize("description", ["Account manager", ""])
@pytest.mark.parametrize("name", ["Victoria Park", "Madison Lake", "Sarah Hill"])
def test_a_guessed_kind_never_overrides_the_context(name, description):
    nlp = spacy.blank("en")
    nlp.add_pipe(NAME, config={"threshold": 0}).add_entity("my:1", name=name, description=description)
    doc, span = nlp.make_doc(f"Our colleague {name} said that she would call."), (14, 14 + len(name))
    ((link,),) = nlp.get_pipe(NAME).link_spans([doc], [[span]], [{span: [("my:1", 1)]}])
    assert (link.entity, link.label) == ("my:1", "PER") and link.kind in ("person", None)


def test_an_adjective_keeps_its_label_and_its_country(nlp):
    (ent,) = nlp("The talks were opened by the Norwegian prime minister.").ents
    assert (ent.label_, ent.kb_id_, ent._.el_kind) == ("MISC", "Norway", "country")


def test_only_a_likely_kind_is_shown_and_a_list_s_must_be_surer():
    codes = np.array([steps << 4 | KINDS.index("band") for steps in (8, 13, 15)], np.uint8)
    assert likely_kinds(codes, np.zeros(3, bool)) == [None, "band", "band"]
    assert likely_kinds(codes, np.ones(3, bool)) == [None, None, "band"]


@pytest.mark.parametrize(("n_strange", "kind"), [(10, "company"), (90, None)])
def test_a_list_that_is_mostly_strange_to_the_classifier_gets_only_stated_kinds(tmp_path, n_strange, kind):
    rows = [
        f"my:{n},QX{n}L,," if n < n_strange else f"my:{n},Quenlor {n} Inc.,{DESCRIPTIONS['company']},"
        for n in range(100)
    ]
    (tmp_path / "list.csv").write_text("\n".join(["id,name,description,label", *rows, "my:z,Zed,,band"]))
    build_kb_folder([tmp_path / "list.csv"], tmp_path / "kb", BuildOptions(meaning=False), print)
    linker = spacy.blank("en").add_pipe(NAME, config={"kb": str(tmp_path / "kb")})
    linker.add_entity("added", name="Quenlor Inc.", description=DESCRIPTIONS["company"])
    assert [linker.get_entity(key).kind for key in ("my:99", "my:z", "added")] == [kind, "band", "company"]
