import json

import pandas as pd
import pytest
import spacy
from reconciler import reconcile

from tests.server.serving import serving
from tests.server.texts import PRIVATE_KEY


def results(server, *queries):
    form = {"queries": json.dumps({f"q{number}": query for number, query in enumerate(queries)})}
    reply = server.post("/reconcile", data=form).json()
    assert reply.keys() == server.get("/reconcile", **form).json().keys()
    return [reply[f"q{number}"]["result"] for number in range(len(queries))]


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_reconciler(server):
    names = pd.Series(["Paris", "Byzantium", "🚀 Paris Hilton"])
    regions = pd.Series(["texas county ranch cattle", "harbour", "hotel"])
    table = reconcile(
        names, property_mapping={"region": regions}, reconciliation_endpoint=f"{server.url}/reconcile"
    )
    assert list(table["id"]) == ["Paris,_Texas", "Istanbul", "Paris_Hilton"]


def test_other_columns_decide_between_namesakes(server):
    planet, metal = results(
        server,
        {"query": "Mercury", "properties": [{"pid": "a", "v": ["planet orbit", {"id": "1", "name": "sun"}]}]},
        {"query": "Mercury", "properties": [{"pid": "a", "v": "toxic liquid metal"}, {"pid": "b", "v": 80}]},
    )
    assert planet[0]["id"] == "Mercury_(planet)" and "Mercury_(element)" in [one["id"] for one in planet]
    assert metal[0]["id"] == "Mercury_(element)" and metal[0]["score"] > metal[1]["score"]
    assert not planet[1]["match"]


def test_ids_limits_and_empty_cells(server):
    by_id, private, limited, empty, unknown = results(
        server,
        {"query": "Mercury_(planet)", "type": "entity"},
        {"query": PRIVATE_KEY, "type": []},
        {"query": "Paris", "limit": 1},
        {"query": " "},
        {"query": 987654},
    )
    assert (by_id[0]["id"], by_id[0]["score"], by_id[0]["match"]) == ("Mercury_(planet)", 100, True)
    assert (private[0]["name"], private[0]["match"]) == ("Acme", True)
    assert len(limited) == 1 and empty == [] and not any(one["match"] for one in unknown)


def test_a_type_leaves_out_the_entities_of_other_types(server):
    places, people = results(server, {"query": "Paris", "type": ["LOC"]}, {"query": "Paris", "type": "PER"})
    assert {one["id"]: one["type"] for one in places}["Paris,_Texas"] == [{"id": "LOC", "name": "LOC"}]
    assert "Paris,_Texas" not in [one["id"] for one in people] != []


def test_a_score_is_the_probability_given_the_type(trained_path):
    nlp = spacy.load(trained_path)
    linker = nlp.get_pipe("entity_linker_pt")
    linker.add_entity("Mercury_(planet)", label="PLANET")
    linker.add_entity("Mercury_(element)", label="METAL")
    linker.add_entity("Rome", label="CITY")
    linker.add_entity("film:1", name="Rome", label="FILM")
    cell = {"query": "Mercury", "limit": 100}
    with serving(nlp) as server:
        untyped, metals, both, films = results(
            server,
            cell,
            cell | {"type": "METAL"},
            cell | {"type": ["METAL", "PLANET"]},
            {"query": "Rome", "type": "FILM"},
        )
    before = {found["id"]: found["score"] for found in untyped}
    expected = 100 * before["Mercury_(element)"] / (100 - before["Mercury_(planet)"])
    # Well beyond the tolerance below.
    assert expected > 1.03 * before["Mercury_(element)"]
    assert (metals[0]["id"], metals[0]["score"]) == ("Mercury_(element)", pytest.approx(expected, rel=0.01))
    assert {found["id"]: found["score"] for found in both} == pytest.approx(before, rel=0.01)
    assert films[0]["id"] == "film:1" and films[0]["score"] > 0


def test_the_manifest_leads_to_suggestions_and_a_view(server):
    manifest = server.get("/reconcile").json()
    assert manifest["versions"] == ["0.2"] and manifest["view"]["url"] == server.url + "/?entity={{id}}"
    service = manifest["suggest"]["entity"]
    path = (service["service_url"] + service["service_path"]).removeprefix(server.url)
    suggested = server.get(path, prefix="mercury").json()["result"]
    assert {"Mercury_(planet)", "Mercury_(element)"} <= {one["id"] for one in suggested}
    assert server.get(path, prefix="mercury", cursor=1).json()["result"] == suggested[1:]
    too_many = json.dumps({number: {"query": "a"} for number in range(manifest["batchSize"] + 1)})
    assert server.post("/reconcile", data={"queries": too_many}).status_code == 413


@pytest.mark.parametrize(
    ("queries", "field"),
    [("{", "queries"), ("[]", "queries"), ('{"q0": {"query": "a", "limit": "all"}}', "queries.q0.limit")],
)
def test_a_refusal_names_the_field(server, queries, field):
    reply = server.post("/reconcile", data={"queries": queries})
    assert reply.status_code == 422 and reply.json()["detail"].startswith(f"{field}: ")


def test_what_openrefine_sends_in_its_order(server):
    manifest = server.get("/reconcile").json()

    def suggested(kind, prefix):
        service = manifest["suggest"][kind]
        path = (service["service_url"] + service["service_path"]).removeprefix(server.url)
        return server.get(path, prefix=prefix, spell="always", exact="false", prefixed="true").json()[
            "result"
        ]

    state, place = suggested("property", "state")[0], suggested("type", "lo")[0]
    assert (state["name"], place["id"]) == ("state", "LOC")
    context = [{"pid": state["id"], "v": "Texas"}]
    (found,) = results(
        server, {"query": "Paris", "type": place["id"], "type_strict": "should", "properties": context}
    )
    assert found[0]["id"] == "Paris,_Texas"
    assert server.get(manifest["view"]["url"].replace("{{id}}", found[0]["id"]).removeprefix(server.url)).ok


@pytest.mark.parametrize(
    ("prefix", "key"),
    [("Paris Hil", "Paris_Hilton"), ("BYZAN", "Istanbul"), ("acm", PRIVATE_KEY), ("Oslo", "Oslo")],
)
def test_suggestions_complete_a_prefix(server, prefix, key):
    assert server.get("/reconcile/suggest", prefix=prefix).json()["result"][0]["id"] == key


@pytest.mark.parametrize(
    ("name", "qualifier", "key"),
    [("Paris", "Texas", "Paris,_Texas"), ("Mercury", "element", "Mercury_(element)")],
)
def test_two_cells_that_spell_a_title_decide(server, name, qualifier, key):
    context = [{"pid": "a", "v": "seine louvre french planet orbit sun"}, {"pid": "b", "v": qualifier}]
    ((best, second, *_),) = results(server, {"query": name, "properties": context})
    assert (best["id"], best["match"], second["match"]) == (key, True, False)
