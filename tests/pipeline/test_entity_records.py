"""`el_entities`, and our records in data frames."""

import io
import json
import pickle

import datasets
import pandas
import polars
import pytest
import spacy
from spacy.tokens import DocBin, Span

from spacy_el.pipeline.candidates import Candidates
from spacy_el.pipeline.entity_records import ENTITY_COLUMNS, LinkedMention, entity_records

NAME = "entity_linker_pt"
TEXT = "The forum of Rome in italy. The fjord of Oslo in norway. The harbour of Oslo in norway."


def groups(mentions, language="en"):
    """Each mention is "text/label", or "text/label/entity"."""
    fields = [[*mention.split("/"), "NIL"][:3] for mention in mentions.split(", ")]
    linked = [LinkedMention(0, 0, *values, 0.5, None, None, []) for values in fields]
    return {record["name"]: record["count"] for record in entity_records(linked, language)}


@pytest.mark.parametrize(
    ("mentions", "expected"),
    [
        ("Quellin/ORG, Dana Quellin/PER, Dana/PER, QUELLIN's/PER", {"Dana Quellin": 4}),
        ("Dana Quellin/PERSON, Dana R. Quellin/PERSON, D. Quellin/PERSON", {"Dana R. Quellin": 3}),
        ("Quenlor/ORG, Quenlor Systems Inc./company, the Quenlor Systems/ORG", {"Quenlor Systems Inc.": 3}),
        ("Office of Tidal Energy/MISC, OTE/MISC", {"Office of Tidal Energy": 2}),
        ("Ana Lund/PER, Al/PER", {"Ana Lund": 1, "Al": 1}),
        ("Dana Roe/PER, Sam Roe/PER, Roe/PER, Roe/PER", {"Roe": 2, "Dana Roe": 1, "Sam Roe": 1}),
        ("Dana Roe/PER/c1, Sam Roe/PER, Roe/PER", {"Dana Roe": 1, "Sam Roe": 1, "Roe": 1}),
        ("Varn Mills/ORG, Varn/GPE, New Varn/GPE", {"Varn Mills": 1, "Varn": 1, "New Varn": 1}),
        ("Varnish Party/ORG, Varnish/NORP", {"Varnish Party": 1, "Varnish": 1}),
        ("Dana Roe/PER/c1, Dana Roe/PER/", {"Dana Roe": 1}),
    ],
)
def test_an_unknown_name_joins_the_only_fuller_one(mentions, expected):
    assert groups(mentions) == expected


def test_inflected_names_are_one():
    assert groups("Иван Квеллин/PER, Квеллина/PER", "ru") == {"Иван Квеллин": 2}


def test_a_doc_has_a_record_for_each_entity(trained_path):
    nlp = spacy.load(trained_path)
    nlp.get_pipe(NAME).add_entity("c1", name="Acme Corporation")
    doc = nlp(TEXT)
    oslo, rome = doc._.el_entities
    assert list(oslo) == list(ENTITY_COLUMNS) and (rome["entity"], rome["count"]) == ("Rome", 1)
    assert [TEXT[start:end] for start, end in oslo["spans"]] == ["Oslo", "Oslo"]
    assert oslo["score"] == max(ent._.el_score for ent in doc.ents if ent.text == "Oslo")
    (copy,) = DocBin(docs=[doc], store_user_data=True).get_docs(nlp.vocab)
    assert copy._.el_entities == [oslo, rome] and nlp.make_doc(TEXT)._.el_entities == []

    in_groups = nlp.add_pipe(NAME, "groups", config={"weights": str(trained_path), "mentions": "spans"})
    in_groups.add_entity("c1", name="Acme Corporation")
    doc = nlp.make_doc("Acme won")
    doc.spans["sc"] = [Span(doc, 0, 1, span_id="c1")]
    (acme,) = in_groups(doc)._.el_entities
    assert (acme["name"], acme["names"], acme["custom_ids"]) == ("Acme Corporation", ["Acme"], ["c1"])


def test_records_go_into_data_frames_and_parquet(trained_nlp):
    doc = trained_nlp(TEXT)
    rows = [{"entities": doc._.el_entities, "candidates": doc.ents[0]._.el_candidates}]
    expected = [rows[0] | {"candidates": [{"entity": key, "score": p} for key, p in rows[0]["candidates"]]}]
    assert polars.DataFrame(rows).to_dicts() == expected
    assert polars.read_parquet(io.BytesIO(pandas.DataFrame(rows).to_parquet())).to_dicts() == expected
    assert datasets.Dataset.from_list(rows).to_list() == expected


def test_a_stored_doc_with_pairs_and_without_names_has_its_entities(trained_nlp):
    doc = trained_nlp(TEXT)
    expected = [ent._.el_candidates for ent in doc.ents], doc._.el_entities
    for ent in doc.ents:
        doc.user_data["._.", "el_candidates", ent.start_char, ent.end_char] = [
            *map(list, ent._.el_candidates)
        ]
        del doc.user_data["._.", "el_name", ent.start_char, ent.end_char]
    (doc,) = DocBin(docs=[doc], store_user_data=True).get_docs(trained_nlp.vocab)
    assert ([ent._.el_candidates for ent in doc.ents], doc._.el_entities) == expected


def test_candidates_behave_as_a_list_of_pairs():
    pairs = [["A", 0.5], ["B", 0.25]]
    candidates = Candidates(pairs)
    assert candidates == pairs == pickle.loads(pickle.dumps(candidates)) == json.loads(json.dumps(candidates))
    assert candidates[0] == pairs[0] and pairs[1] in candidates and dict(candidates) == dict(pairs)
    assert pairs + candidates == candidates + pairs == pairs * 2 and str(candidates) == str(pairs)
    candidates.sort(key=lambda pair: pair[1])
    assert candidates.pop() == pairs[0] and candidates.copy() == pairs[1:]


def test_the_fingerprint_changes_with_edits_and_settings_but_not_with_use(trained_path):
    texts = datasets.Dataset.from_dict({"text": [TEXT]})

    def pipeline(**settings):
        nlp = spacy.blank("xx")
        nlp.add_pipe(NAME, config={"weights": str(trained_path), **settings})
        return nlp

    def fingerprint(nlp):
        def entities(row):
            with nlp.memory_zone():
                return {"entities": nlp(row["text"])._.el_entities}

        return texts.map(entities)._fingerprint

    first = fingerprint(nlp := pipeline())
    assert first == fingerprint(nlp) == fingerprint(pipeline()) != fingerprint(pipeline(top_k=1))
    nlp.get_pipe(NAME).add_alias("Oslo", "Christiania")
    assert fingerprint(nlp) != first
