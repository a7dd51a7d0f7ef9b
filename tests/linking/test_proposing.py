"""Candidates and features, on statistics counted from a few documents."""

import numpy as np
import pytest
import spacy

from spacy_el.catalog.cooccurrence import mutual_information
from spacy_el.kb.build import build_kb
from spacy_el.kb.records import Entity, EntityFlag
from spacy_el.linking.candidate_batch import NIL_SLOT
from spacy_el.linking.features.definitions import FEATURES
from spacy_el.model.architecture import Architecture
from spacy_el.pipeline.documents import gold_document
from spacy_el.training.finetune.gold import label_document
from spacy_el.training.finetune.growth import grow_linker
from spacy_el.training.finetune.history import History
from tests import world

TEXTS = [
    "[Paris|Paris|LOC] is the capital of [France|France|LOC].",
    "The louvre in [Paris|Paris|LOC], [France|France|LOC], is near the [Seine|Seine|LOC].",
    "[Paris|Paris,_Texas|LOC] is a town in [Texas|Texas|LOC].",
    "A ranch near [Paris|Paris,_Texas|LOC] in [Texas|Texas|LOC].",
    "[Turkey|Turkey|LOC] is near [Paris|Paris|LOC] and has [turkey|Turkey_(bird)|MISC] in [Izmir|Izmir|LOC].",
    "A [turkey|Turkey_(bird)|MISC] sleeps.",
]
LISTED = ["Bob_Dole", "Federal_Bureau_of_Investigation", "Mercury_(planet)", "São_Paulo", "Red_Star_Belgrade"]


def gold(text):
    return gold_document(world.example(spacy.blank("en"), text))


def counted(encoder, texts, start=None):
    architecture = Architecture.from_dict(world.small_model(encoder)["architecture"])
    kb = None if start else build_kb(Entity(key, flags=EntityFlag.LISTED) for key in LISTED)
    return grow_linker(start or architecture, [gold(text) for text in texts], language="en", added_kb=kb)


@pytest.fixture(scope="module")
def linker(encoder):
    return counted(encoder, TEXTS)[0]


def lists_of(linker, text, article=None):
    ((_, labelled),) = label_document(linker, gold(text), "lead", article)
    return labelled.rankings[0]


def features_of(linker, text, mention=0, article=None):
    """{key: {feature: value}} of a mention's candidates."""
    lists = lists_of(linker, text, article)
    start = lists.candidates.offsets[lists.name_of_mention[mention]]
    return {
        linker.catalog.key(row): dict(zip(linker.network.architecture.features, values.tolist(), strict=True))
        for row, values in zip(lists.identities_of(mention), lists.features[start:], strict=False)
    }


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("PARIS", "Paris"),
        ("Sao Paulo", "São_Paulo"),
        ("Mercury", "Mercury_(planet)"),
        ("Dole", "Bob_Dole"),
        ("FBI", "Federal_Bureau_of_Investigation"),
        ("Red Star", "Red_Star_Belgrade"),
        ("Turkey", "Turkey"),
        ("turkey", "Turkey_(bird)"),
    ],
)
def test_the_first_candidate(linker, name, key):
    assert next(iter(features_of(linker, f"[{name}||ENT] won"))) == key


def test_the_prior_is_the_smoothed_share_of_uses(linker):
    found = features_of(linker, "[Paris||ENT] won")
    assert np.exp(3 * found["Paris"]["prior"]) == pytest.approx((3 + 4 / 7) / 6, rel=1e-3)
    assert np.exp(3 * found["Paris,_Texas"]["prior"]) == pytest.approx((2 + 3 / 7) / 6, rel=1e-3)


def test_a_short_name_inherits_from_a_longer_one_even_a_later_one(linker):
    assert features_of(linker, "[DOLE||ENT] won. [Bob Dole||ENT] is a star.")["Bob_Dole"]["inherited"] > 0
    assert features_of(linker, "[DOLE||ENT] won.")["Bob_Dole"]["inherited"] == 0


def test_the_rest_of_a_title_is_found_in_the_text(linker):
    assert features_of(linker, "[Paris||ENT] is in texas")["Paris,_Texas"]["gloss_beside_name"] > 0
    assert features_of(linker, "[Paris||ENT] is in france")["Paris,_Texas"]["gloss_in_text"] == 0


def test_relatedness_is_the_smoothed_mutual_information_of_articles(linker):
    rows = np.array([linker.catalog.row(key) for key in ("Paris,_Texas", "Paris", "Texas")])
    towards_texas = mutual_information(linker.catalog.profiles, rows[:2], rows[2:], rows[:0])[:, 0]
    # Paris, Texas is in 2 articles, both among the 2 of 6 that link Texas.
    assert towards_texas.tolist() == pytest.approx([np.log(2.1 / (2 * 2 / 6 + 0.1)), 0])


def test_a_left_out_document_sees_what_it_would_if_never_counted(encoder):
    without = counted(encoder, TEXTS[:1] + TEXTS[2:])[0]
    expected = [features_of(without, TEXTS[1], mention) for mention in range(3)]
    grown, new = counted(encoder, TEXTS[1:2], start=without)
    article = History.of(grown.catalog.kb).articles[new.identities[0]]
    found = [features_of(grown, TEXTS[1], mention, article) for mention in range(3)]
    assert [list(candidates) for candidates in found] == [["Paris", "Paris,_Texas"], ["France"], []]
    # Co-occurrence divides by how common the other entity is overall, which one article barely changes.
    exact = [
        name
        for name in FEATURES
        if name in grown.network.architecture.features and "cooccurrence" not in name
    ]
    for candidates, reference in zip(found, expected, strict=True):
        for key, values in candidates.items():
            assert [values[name] for name in exact] == pytest.approx(
                [reference[key][name] for name in exact], abs=0.01
            )
    assert lists_of(grown, TEXTS[1], article).gold_slots.tolist() == [0, 0, NIL_SLOT]
    assert lists_of(grown, TEXTS[1]).gold_slots.tolist() == [0, 0, 0]


def test_a_left_out_document_s_own_cooccurrence_does_not_count(linker):
    assert features_of(linker, TEXTS[4])["Turkey"]["cooccurrence"] > 0
    assert features_of(linker, TEXTS[4], 1, article=4)["Paris"]["cooccurrence"] == 0


def test_hiding_all_new_documents_gives_the_candidates_from_before_them(encoder):
    before = counted(encoder, TEXTS[:1] + TEXTS[3:])[0]
    expected = lists_of(before, TEXTS[1])
    grown, new = counted(encoder, TEXTS[1:3], start=before)
    article = History.of(grown.catalog.kb).articles[new.identities[0]]
    ((_, labelled),) = label_document(grown, gold(TEXTS[1]), "lead", article, new.together)
    found = labelled.rankings[0]
    assert found.identities == expected.identities
    assert found.gold_slots.tolist() == expected.gold_slots.tolist()
    assert found.entities.contexts == pytest.approx(expected.entities.contexts, abs=0.02)
    assert found.features[:, :3] == pytest.approx(expected.features[:, :3])
