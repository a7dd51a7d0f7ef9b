import pytest

from spacy_el.kb.build import build_kb
from spacy_el.kb.records import NO_ENTITY, Entity, EntityFlag, Site

WIKIPEDIA = Site("en", "https://en.wikipedia.org/wiki/")
CUSTOM = EntityFlag.OWN | EntityFlag.PRIVATE | EntityFlag.LISTED


@pytest.fixture(scope="module")
def kb():
    entities = [
        Entity("AT&T_Inc.", qid=35476),
        Entity("EBay"),
        Entity("Zürich"),
        Entity("Universe", qid=1),
        Entity("Q1", flags=CUSTOM, name="First quarter"),
        Entity("New York", flags=CUSTOM, url="https://example.org/shops"),
        Entity("New_York"),
        Entity("HP:1", flags=CUSTOM, url="http://purl.example.org/HP_1", same_as=("HP:2", "Q77")),
        Entity(
            "c1", flags=CUSTOM, url="https://example.org/shops", same_as=("https://wikidata.org/wiki/Q88",)
        ),
        Entity("c2", flags=CUSTOM, same_as=("https://de.wikipedia.org/wiki/Gift",)),
        Entity("Gift"),
    ]
    return build_kb(entities, redirects=[("SBC_Communications", "AT&T_Inc.")], site=WIKIPEDIA)


@pytest.mark.parametrize(
    ("key", "ids"),
    {
        "AT&T_Inc.": [
            "AT&T Inc.",
            " AT&T_Inc. ",
            "SBC Communications",
            "https://en.wikipedia.org/wiki/AT%26T_Inc.#History",
            "http://en.m.wikipedia.org/wiki/SBC_Communications",
            "https://en.wikipedia.org/w/index.php?title=AT%26T_Inc.&oldid=5",
            "<http://dbpedia.org/resource/AT&T_Inc.>",
            "https://dbpedia.org/page/AT%26T_Inc.",
            "Q35476",
            "wd:Q35476",
            "http://www.wikidata.org/entity/Q35476",
            "https://www.wikidata.org/wiki/Q35476",
        ],
        "EBay": ["eBay", "https://en.wikipedia.org/wiki/eBay"],
        "Zürich": ["Zu\u0308rich", "https://en.wikipedia.org/wiki/Z%C3%BCrich"],
        "Q1": ["Q1"],
        "Universe": ["https://www.wikidata.org/wiki/Q1"],
        "New York": ["New York"],
        "New_York": ["New_York", "https://en.wikipedia.org/wiki/New_York"],
        "HP:1": ["HP:2", "https://purl.example.org/HP_1", "Q77", "http://www.wikidata.org/entity/Q77"],
        "c1": ["Q88"],
        "c2": ["http://de.dbpedia.org/resource/Gift"],
    }.items(),
)
def test_every_form_of_an_id_gives_the_key(kb, key, ids):
    assert [kb.canonical(one) for one in ids] == [key] * len(ids)


@pytest.mark.parametrize(
    "text",
    ["", "NIL", "gift", "Q2", "https://fr.wikipedia.org/wiki/Gift", "https://example.org/shops", "\ud800"],
)
def test_a_doubtful_id_is_no_entity(kb, text):
    assert kb.resolve(text) == NO_ENTITY


def test_a_new_article_gets_its_title_as_its_key(kb):
    assert kb.canonical("https://en.wikipedia.org/wiki/Caf%C3%A9_Quenlor") == "Café_Quenlor"
    assert kb.canonical("http://www.wikidata.org/entity/Q2") == "Q2"
    assert kb.canonical("my id") == "my id"


def test_another_wiki_resolves_its_own_urls_only():
    kb = build_kb([Entity("Sprite_Sheet")], site=Site("en", "https://games.example.org/wiki/"))
    assert kb.resolve("http://games.example.org/wiki/Sprite%20Sheet#Use") == 0
    assert kb.resolve("https://en.wikipedia.org/wiki/Sprite_Sheet") == NO_ENTITY
