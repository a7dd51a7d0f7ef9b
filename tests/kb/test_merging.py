import numpy as np
import pytest

from spacy_el.errors import UserError
from spacy_el.kb.build import build_kb, extend_kb, merge_kb, subset_kb
from spacy_el.kb.draft import Draft
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.merging import merge_into
from spacy_el.kb.records import Alias, AliasSource, Entity, EntityFlag, Site

ENGLISH, GERMAN = (Site(code, f"https://{code}.wikipedia.org/wiki/") for code in ("en", "de"))
LISTED, OWN = EntityFlag.LISTED, EntityFlag.OWN | EntityFlag.PRIVATE | EntityFlag.LISTED
TODAY = build_kb(
    [
        Entity("Novak_Djokovic", flags=LISTED, popularity=900, qid=5812, description="Tennis player"),
        Entity("Red_Dwarf", flags=LISTED, popularity=500),
        Entity("Red_dwarf", flags=LISTED, popularity=300),
        Entity("Oslo", flags=LISTED, popularity=200, qid=585),
        Entity("GOLD", flags=LISTED, popularity=150),
        Entity("Gift", flags=LISTED, popularity=100, qid=184303),
    ],
    [Alias("Kristiania", "Oslo", 0, AliasSource.REDIRECT)],
    [("Kristiania", "Oslo")],
    site=ENGLISH,
)


def mended(old):
    draft = Draft(TODAY)
    merge_into(draft, old, mend_titles=True)
    draft.sort()
    return draft.finish()


def test_old_titles_join_todays_and_each_other():
    # old title: (links, what it becomes)
    cases = {
        "Novak_Djoković": (7, "Novak_Djokovic"),
        "RED_DWARF": (1, "Red_Dwarf"),
        "Red_dwarf": (9, "Red_dwarf"),
        "Novak_djokovic": (1, "Novak_Djokovic"),
        "Gold": (9, "Gold"),
        "KRISTIANIA": (1, "Oslo"),
        "Nvidia": (5, "Nvidia"),
        "NVIDIA": (3, "Nvidia"),
        "Rolls–Royce": (2, "Rolls–Royce"),
        "Rolls-Royce": (1, "Rolls–Royce"),
        "McDonald's": (50, "McDonald's"),
        "McDonalds": (2, "McDonald's"),
        "Queen's": (9, "Queen's"),
        "Queens": (8, "Queens"),
    }
    entities = [Entity(key, n_links) for key, (n_links, _) in cases.items()]
    entities += [Entity("MAVEN", 2, LISTED), Entity("Maven", 1, LISTED)]
    uses = [Alias("the firm", "Nvidia", 5), Alias("the firm", "NVIDIA", 3)]
    kb = mended(build_kb(entities, uses, site=ENGLISH))
    assert {key: kb.key(kb.row(key)) for key in cases} == {key: new for key, (_, new) in cases.items()}
    assert kb.row("MAVEN") != kb.row("Maven")
    assert (kb.link_counts[kb.row("NVIDIA")], kb.senses("the firm").counts.tolist()) == (8, [8])
    # It has no popularity, but many links.
    assert kb.key(0) == "McDonald's"


@pytest.mark.parametrize(
    "stated",
    [{"qid": 585}, *({"same_as": (other,)} for other in ("Q585", "Kristiania", ENGLISH.url_prefix + "Oslo"))],
)
def test_a_lists_entry_joins_the_article_that_it_names(stated):
    entry = Entity("c:1", 0, OWN, name="Tiger City", label="GPE", aliases=("OSL",), **stated)
    kb = merge_kb(TODAY, build_kb([entry]))
    row = kb.row("c:1")
    assert (len(kb), kb.key(row), kb.title(row), kb.label(row)) == (len(TODAY), "Oslo", "Oslo", "GPE")
    assert (kb.aliases(row)[:2], kb.own_rows.tolist()) == (["Tiger City", "OSL"], [row])
    assert kb.senses("tiger city").sources.tolist() == [AliasSource.LIST]
    assert kb.url(row) == ENGLISH.url_prefix + "Oslo"


def test_an_own_id_that_is_another_entitys_title_is_refused():
    with pytest.raises(UserError, match='"Gift" of "Acme" already belongs'):
        merge_kb(TODAY, build_kb([Entity("Gift", 0, OWN, name="Acme")]))


def test_each_side_keeps_its_site_descriptions_and_qids():
    german = [
        Entity("Gift", qid=40867),
        Entity("Ulm", qid=3012),
        Entity("Osloer", qid=585, description="Stadt"),
    ]
    kb = merge_kb(TODAY, build_kb(german, site=GERMAN))
    assert [kb.url(kb.row(key)) for key in ("Gift", "de:Gift", "Ulm", "Osloer")] == [
        ENGLISH.url_prefix + "Gift",
        GERMAN.url_prefix + "Gift",
        GERMAN.url_prefix + "Ulm",
        ENGLISH.url_prefix + "Oslo",
    ]
    assert (kb.qid(kb.row("Ulm")), kb.description(kb.row("Oslo"))) == ("Q3012", "Stadt")
    assert merge_kb(TODAY, build_kb([Entity("Ulm")])).url(len(TODAY)) is None


def test_every_field_survives_growth_storage_and_cutting(tmp_path):
    entity = Entity(
        "c:1", 2, OWN, 7, "Acmé", "Anvils", 1.5, "ORG", "https://a.example", ("AC",), ("A b.",), ("x",)
    )
    extend_kb(extend_kb(TODAY, [entity], []), [Entity("New")], [Alias("AC", "New", 3)]).save(tmp_path)
    kb = KnowledgeBase.open(tmp_path)
    assert [kb.entity(row) for row in range(7)] == [*map(TODAY.entity, range(6)), entity]
    assert (kb.row("x"), kb.senses("ac").rows.tolist(), kb.aliases(7)) == (6, [7, 6], ["ac"])
    assert subset_kb(kb, np.array([6])).entity(0) == entity
    for row in (-1, 8):
        with pytest.raises(IndexError):
            kb.entity(row)


def test_growth_rebuilds_no_trie():
    kb = extend_kb(TODAY, [Entity("New")], [Alias("Tiger City", "Oslo", 1)])
    assert all(kb.parts[name] is TODAY.parts[name] for name in ("keys", "aliases", "redirects"))
