import pytest
import spacy
import spotlight

from spacy_el.commands.linked_mentions import LinkedMention
from spacy_el.server.uris import entity_uri
from tests.server.texts import FRANCE, NO_NAME, TEXAS, span_of


def test_pyspotlight(server):
    def annotate(text, **options):
        return spotlight.annotate(f"{server.url}/rest/annotate", text, **options)

    (resource,) = annotate(TEXAS, confidence=0.4)
    assert (resource["offset"], resource["surfaceForm"]) == (span_of(TEXAS)[0], "Paris")
    assert resource["URI"] == f"{server.url}/entities/Paris%2C_Texas"
    assert resource["percentageOfSecondRank"] < 1 and resource["types"] == "DBpedia:Place,LOC"
    assert annotate(NO_NAME) == annotate("") == []
    assert annotate(TEXAS, confidence=1) == annotate(TEXAS, support=26) == []
    assert resource["support"] == 25 and annotate(TEXAS, support=25) == [resource]
    assert [one["support"] for one in annotate(FRANCE, support=20)] == [0]
    assert annotate(TEXAS, filters={"types": "DBpedia:Person,Schema:Place"}) == [resource]
    assert annotate(TEXAS, filters={"types": "DBpedia:Person"}) == []
    assert annotate(TEXAS, filters={"types": "DBpedia:Place", "policy": "blacklist"}) == []


def test_spacy_dbpedia_spotlight(server):
    nlp = spacy.blank("en")
    nlp.add_pipe("dbpedia_spotlight", config={"dbpedia_rest_endpoint": f"{server.url}/rest"})
    docs = nlp.pipe([TEXAS, FRANCE, NO_NAME, ""] * 32, batch_size=128)
    found = [[(ent.text, ent.kb_id_.rpartition("/")[2]) for ent in doc.ents] for doc in docs]
    assert found == [[("Paris", "Paris%2C_Texas")], [("Paris", "Paris")], [], []] * 32


def test_a_form_may_hold_raw_utf_8_as_curl_sends_it(server):
    assert server.post("/rest/annotate", data="text=Köln+%C3%B6".encode()).json()["@text"] == "Köln ö"
    assert server.post("/rest/annotate", data="text=K%F6ln").status_code == 422
    assert server.post("/rest/annotate", json={"text": "a"}).status_code == 415


def test_a_get_gives_strings_only(server):
    reply = server.get("/rest/annotate", text=TEXAS).json()
    assert reply["@text"] == TEXAS
    assert {type(value) for value in reply["Resources"][0].values()} == {str}


@pytest.mark.parametrize(
    ("form", "field"),
    [
        ({"txt": "a"}, "text"),
        ({"text": "a", "confidence": "high"}, "confidence"),
        ({"text": "a", "sparql": "SELECT"}, "sparql"),
        ({"text": "<annotation/>", "spotter": "SpotXmlParser"}, "text"),
    ],
)
def test_a_refusal_names_the_field(server, form, field):
    reply = server.post("/rest/annotate", data=form)
    assert reply.status_code == 422 and reply.json()["detail"].startswith(f"{field}: ")


@pytest.mark.parametrize(
    ("key", "url", "uri"),
    [
        ("AT&T", "https://en.wikipedia.org/wiki/AT%26T", "http://dbpedia.org/resource/AT&T"),
        ("Köln", "https://de.wikipedia.org/wiki/K%C3%B6ln", "http://de.dbpedia.org/resource/Köln"),
        ('"1%"?', "https://en.wikipedia.org/wiki/%221%25%22%3F", "http://dbpedia.org/resource/%221%25%22%3F"),
        ("http://example.org/1", "https://example.org/page", "http://example.org/1"),
        ("p1", "https://example.org/p?a=1", "https://example.org/p?a=1"),
        ("p1", "https://example.org/a b>", "http://127.0.0.1/entities/p1"),
        ("HP:1/2", "javascript:x", "http://127.0.0.1/entities/HP:1%2F2"),
    ],
)
def test_uris(key, url, uri):
    assert entity_uri(LinkedMention(0, 1, "a", "ENT", key, 1.0, url, None, []), "http://127.0.0.1/") == uri


def marked(name="Paris", offset=None):
    offset = offset or span_of(TEXAS)[0]
    return f'<annotation text="{TEXAS}"><surfaceForm name="{name}" offset="{offset}"/></annotation>'


@pytest.mark.parametrize(
    ("path", "spotter"), [("/rest/disambiguate", "Default"), ("/rest/annotate", "SpotXmlParser")]
)
def test_marked_names_are_linked(server, path, spotter):
    form = {"text": marked(), "spotter": spotter, "confidence": -1, "support": -1, "policy": "Blacklist"}
    reply = server.post(path, data=form).json()
    assert reply == server.get(path, **form).json() and reply["@text"] == TEXAS
    assert [one["@URI"] for one in reply["Resources"]] == [f"{server.url}/entities/Paris%2C_Texas"]


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        (TEXAS, "not well-formed"),
        (marked(offset=3), "is not at the offset"),
        (marked(offset=-6), "is not at the offset"),
        (marked(name=""), "is not at the offset"),
        ('<!DOCTYPE a [<!ENTITY b "c">]>' + marked(), "DOCTYPE"),
    ],
)
def test_bad_marks_are_refused(server, xml, cause):
    reply = server.post("/rest/disambiguate", data={"text": xml})
    assert reply.status_code == 422 and cause in reply.json()["detail"]
