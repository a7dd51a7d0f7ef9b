import json
from pathlib import Path

import pytest
import spacy
from spacy.kb import InMemoryLookupKB

from spacy_el.convert.entity_sources import read_source
from spacy_el.errors import UserError
from spacy_el.kb.records import Alias, Entity
from spacy_el.readers.entity_lists import OWN_ENTITY
from tests.readers.saved_files import every_form, saved

_OBO = r"""format-version: 1.2
idspace: Y https://example.org/y/

[Term]
id: X:1 ! fever
name: Café fever {source="a"} ! a comment
def: "Feeling \"hot\"\nall day! {a=b}" [PMID:1]
synonym: "Pyrexia" EXACT layperson []
synonym: "Café fever" EXACT []
alt_id: X:9
xref: UMLS:C1

[Term]
id: X:2
name: obsolete Heat
is_obsolete: true
replaced_by: X:3

[Term]
id: X:3
is_obsolete: true
replaced_by: X:1

[Term]
id: X:4
name: obsolete Split
is_obsolete: true
replaced_by: X:1
replaced_by: Y:5

[Term]
id: Y:5
name: 2-{[amino]methyl} acid

[Typedef]
id: part_of
name: part of
"""
_TERMS = [
    Entity(
        "X:1",
        flags=OWN_ENTITY,
        name="Café fever",
        description='Feeling "hot" all day! {a=b}',
        url="http://purl.obolibrary.org/obo/X_1",
        aliases=("Pyrexia",),
        same_as=("X:2", "X:3", "X:9"),
    ),
    Entity("Y:5", flags=OWN_ENTITY, name="2-{[amino]methyl} acid", url="https://example.org/y/5"),
]

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_CAFE, _WIKIDATA = "https://example.org/1", "http://www.wikidata.org/entity/Q30022"
_TURTLE = f"""@prefix skos: <{_SKOS}> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
<https://example.org/> a skos:ConceptScheme ; skos:prefLabel "Places"@en .
<{_CAFE}> a skos:Concept ; skos:prefLabel "Kaffeehaus"@de, "Café"@en ;
  xl:altLabel [ xl:literalForm "Coffee shop"@en-GB ] ; skos:definition "Sells coffee" ;
  skos:exactMatch <{_WIKIDATA}> ; skos:closeMatch <https://example.org/bar> .
"""
_RDF_XML = f"""<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE rdf:RDF [ <!ENTITY ex "https://example.org/"> ]>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{_SKOS}">
<Concept rdf:about="&ex;1"><prefLabel xml:lang="en">Café</prefLabel><altLabel>Coffee shop</altLabel>
<scopeNote>Sells coffee</scopeNote><exactMatch rdf:resource="{_WIKIDATA}"/></Concept></rdf:RDF>
"""
_JSON_LD = {
    "@context": {"@vocab": _SKOS, "@language": "en"},
    "@id": _CAFE,
    "prefLabel": "Café",
    "hiddenLabel": "Coffee shop",
    "definition": "Sells coffee",
    "exactMatch": {"@id": _WIKIDATA},
}
_N_TRIPLES = "".join(
    f"<{_CAFE}> <{_SKOS}{name}> {value} .\n"
    for name, value in [
        ("altLabel", '"Coffee shop"'),
        ("prefLabel", '"Caf\\u00e9"@en'),
        ("definition", '"Sells coffee"'),
        ("exactMatch", f"<{_WIKIDATA}>"),
    ]
)
_OWL = """@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix obo: <http://purl.obolibrary.org/obo/> . @prefix in: <http://www.geneontology.org/formats/oboInOwl#> .
obo:x.owl a owl:Ontology ; rdfs:label "Fevers" .
obo:RO_1 a owl:ObjectProperty ; rdfs:label "treats" .
obo:RO_2 a owl:TransitiveProperty ; rdfs:label "part of" .
obo:X_1 a owl:Class ; rdfs:label "Café fever" ; in:hasExactSynonym "Pyrexia" ; in:hasAlternativeId "X:9" ;
  obo:IAO_0000115 "Feeling hot" ; rdfs:comment "Added in May" ; rdfs:subClassOf obo:Y_7 .
obo:X_2 a owl:Class ; rdfs:label "obsolete Heat" ; owl:deprecated true ; obo:IAO_0100001 obo:X_1 .
obo:Y_7 a owl:Class .
<urn:clinic> a owl:NamedIndividual ; rdfs:label "North Clinic"@en ; rdfs:comment "Treats fevers" .
"""
_CONCEPT = Entity(
    _CAFE,
    0,
    OWN_ENTITY,
    30022,
    "Café",
    "Sells coffee",
    url=_CAFE,
    aliases=("Coffee shop",),
    same_as=(_WIKIDATA,),
)


@every_form
def test_obo(tmp_path: Path, form: str) -> None:
    assert read_source(saved(tmp_path / "terms", _OBO, form)) == (_TERMS, [])


@pytest.mark.parametrize("form", ["clean", "utf-16", "windows-1252", "gz"])
@pytest.mark.parametrize(
    "text",
    [_TURTLE, _RDF_XML, json.dumps(_JSON_LD, indent=1), _N_TRIPLES, "# A licence\n" * 40 + _TURTLE],
    ids=["turtle", "xml", "json-ld", "n-triples", "long comment"],
)
def test_skos_in_every_syntax(tmp_path: Path, text: str, form: str) -> None:
    assert read_source(saved(tmp_path / "thesaurus", text, form)) == ([_CONCEPT], [])


def test_skos_labels_are_those_of_one_language(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    path = saved(tmp_path / "a.ttl", _TURTLE)
    assert read_source(path, "de")[0] == [_CONCEPT._replace(name="Kaffeehaus", aliases=())]
    assert read_source(path, "fr")[0][0].aliases == ("Café", "Coffee shop")
    assert "no label in 'fr'" in caplog.text


def test_a_hidden_label_is_never_the_name_and_mul_serves_every_language(tmp_path: Path) -> None:
    text = f"""@prefix skos: <{_SKOS}> .
<urn:a> skos:prefLabel "Wien"@de ; skos:hiddenLabel "Viena"@en .
<urn:b> skos:prefLabel "H2O"@zxx ; skos:altLabel "Aqua"@mul, "Water"@en, "Wasser"@de .
"""
    entities, _ = read_source(saved(tmp_path / "a.ttl", text))
    assert [(one.name, one.aliases) for one in entities] == [("Wien", ("Viena",)), ("H2O", ("Water", "Aqua"))]


@pytest.mark.parametrize(("asked", "tag"), [("no", "nb"), ("nb", "no"), ("pt", "pt-BR")])
def test_labels_are_chosen_by_their_language_however_it_is_tagged(tmp_path, asked, tag):
    text = f'<urn:a> <{_SKOS}prefLabel> "Norway"@en, "Norge"@{tag} .'
    (entity,), _ = read_source(saved(tmp_path / "a.ttl", text), asked)
    assert (entity.name, entity.aliases) == ("Norge", ())


def test_owl_classes_and_individuals(tmp_path: Path) -> None:
    fever, clinic = read_source(saved(tmp_path / "a.owl", _OWL))[0]
    assert fever == _TERMS[0]._replace(description="Feeling hot", same_as=("X:2", "X:9"))
    assert (clinic.key, clinic.name, clinic.description) == ("urn:clinic", "North Clinic", "Treats fevers")


def test_a_thesaurus_s_schema_is_no_entity(tmp_path: Path) -> None:
    schema = '<urn:Topic> <http://www.w3.org/2000/01/rdf-schema#label> "Topic" .\n'
    assert read_source(saved(tmp_path / "a.ttl", _TURTLE + schema))[0] == [_CONCEPT]


_PREFIXES = (
    _OWL[: _OWL.index("obo:x.owl")]
    + f"@prefix skos: <{_SKOS}> . @prefix : <urn:x:> . @prefix dc: <http://purl.org/dc/terms/> .\n"
)


def _names(tmp_path: Path, turtle: str) -> dict[str, tuple[str, ...]]:
    entities, _ = read_source(saved(tmp_path / "a.ttl", _PREFIXES + turtle))
    return {entity.key.removeprefix("urn:x:"): (entity.name, *entity.aliases) for entity in entities}


@pytest.mark.parametrize("n_concepts", [0, 1, 20])
@pytest.mark.parametrize("kind", ["a owl:Class", "a rdfs:Class", "a :Firm", "rdfs:subClassOf :t2"])
def test_concepts_hide_no_other_term(tmp_path: Path, n_concepts: int, kind: str) -> None:
    concepts = "".join(f':c{n} a skos:Concept ; skos:prefLabel "C" .\n' for n in range(n_concepts))
    names = _names(tmp_path, f'{concepts}:t1 {kind} ; rdfs:label "Anvil" ; skos:altLabel "Block" .')
    assert names["t1"] == ("Anvil", "Block") and len(names) == n_concepts + 1


def test_one_concept_hides_no_bare_labels(tmp_path: Path) -> None:
    turtle = ':c1 a skos:Concept ; skos:prefLabel "C" . :t1 rdfs:label "A" . :t2 rdfs:label "B" .'
    assert [*_names(tmp_path, turtle)] == ["c1", "t1", "t2"]


def test_a_schema_and_credits_are_counted(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    turtle = """:s a skos:ConceptScheme ; rdfs:label "Tools" ; dc:publisher :p1 .
:p1 a :Firm ; rdfs:label "Quenlor" . :Topic a owl:Class ; rdfs:subClassOf skos:Concept ; rdfs:label "Topic" .
:Group rdfs:subClassOf skos:Collection . :g1 a :Group ; skos:prefLabel "Heavy" . skos:Concept a owl:Class .
:c1 a :Topic ; skos:prefLabel "Anvil" ; rdfs:label "Anvils" . [] a skos:Concept ; skos:prefLabel "Tongs" ."""
    assert _names(tmp_path, turtle) == {"c1": ("Anvil", "Anvils")}
    assert "schema or credits: 2" in caplog.text and "their id: 1, such as 'Tongs'" in caplog.text


def test_unlabelled_terms_are_named_or_counted(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    turtle = """:DeepPanPizza a owl:Class . :New_York a owl:NamedIndividual ; skos:altLabel "NYC" .
:RNAVirus rdfs:subClassOf :t7 . :t7 a owl:Class . :c8 a skos:Concept . owl:Thing a owl:Class .
:t9 a owl:Class ; rdfs:label "Old" ; owl:deprecated true . :hasBase a owl:ObjectProperty ."""
    assert [*_names(tmp_path, turtle).values()] == [("Deep Pan Pizza",), ("New York", "NYC"), ("RNA Virus",)]
    for count in ("end of their URI: 3", "with no name: 2", "no single replacement: 1"):
        assert count in caplog.text


def test_obo_s_terms_are_named_or_counted(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    text = _OBO + '[Term]\nid: X:6\n[Term]\nid: X:7\nsynonym: "Chill" EXACT []\n'
    assert read_source(saved(tmp_path / "a.obo", text))[0][-1].name == "Chill"
    assert "no name: 1, such as X:6" in caplog.text and "replacement: 1, such as X:4" in caplog.text


def test_subproperties_count_wherever_they_are_declared(tmp_path: Path) -> None:
    turtle = """:t1 a owl:Class ; :term "Anvil" ; :acronym "AV" ; :typo "Anvill" ; :brand "Q" ; :c "red" .
:acronym rdfs:subPropertyOf :short ; rdfs:label "acronym" .
:short rdfs:subPropertyOf skos:altLabel, :acronym .
:term owl:equivalentProperty skos:prefLabel . skos:prefLabel rdfs:subPropertyOf rdfs:label .
:typo rdfs:subPropertyOf skos:hiddenLabel . :brand rdfs:subPropertyOf rdfs:label ."""
    assert _names(tmp_path, turtle) == {"t1": ("Anvil", "AV", "Q", "Anvill")}


@pytest.mark.parametrize("statement", ["a owl:Class ; rdfs:label", "a skos:Concept ; skos:prefLabel"])
@pytest.mark.parametrize("key", ["X:1", "EHDAA2:07", "APOLLO_SV:01", "NCIT:C12", "PR:P1-2"])
def test_an_obo_id_is_the_same_with_any_label(tmp_path: Path, statement: str, key: str) -> None:
    assert _names(tmp_path, f'obo:{key.replace(":", "_")} {statement} "A" .') == {key: ("A",)}


def test_a_backslash_continues_a_line_of_obo(tmp_path: Path) -> None:
    text = _OBO.replace("all day!", "all \\\nday!").replace("name: 2-", "name: 2\\\r\n-")
    assert read_source(saved(tmp_path / "a.obo", text))[0] == _TERMS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (_OBO.replace('"Pyrexia"', "Pyrexia"), "line 8.*double quotes"),
        (_OBO.replace("id: X:2\n", ""), 'line 13.*one "id:"'),
        (_TURTLE.replace("a skos:Concept ;", "a a a"), "line 4 is not valid Turtle"),
        (f"@prefix skos: <{_SKOS}> .\n", "no concept"),
        (json.dumps(_JSON_LD | {"@context": "context.jsonld"}), "nothing is fetched"),
        (_RDF_XML.replace("]>", '<!ENTITY b "&ex;&ex;"> ]>'), "line 2 declares an XML entity"),
        (_RDF_XML.replace('ex "https://example.org/"', 'ex SYSTEM "a.txt"'), "declares an XML entity"),
        ('{"@id": "urn:a", ' + '"urn:p": {' * 5000 + "}" * 5001, "deeper than the limit of 100"),
        ("<urn:a> <urn:b> " + "<<( <urn:a> <urn:b> " * 101, "deeper than the limit of 100"),
        ('<?xml version="1.0"?>\n<Ontology>\n<Prefix name="" IRI="urn:a"/>', "Save it as RDF/XML"),
        ('<?xml version="1.0"?><Ontology xmlns="urn:o"><Declaration/></Ontology>', "is OWL/XML"),
        ('<owl:Ontology\n xmlns:owl="urn:o">' + "<owl:Import/>\n" * 30, "is OWL/XML"),
        ("Prefix(:=<urn:a>)\nOntology(<urn:a>)", "functional or the Manchester"),
        ("Prefix: : <urn:a>\nClass: A", "functional or the Manchester"),
        ('<?xml version="1.0"?>\n<Records><Record>A</Record></Records>', "starts with <Records>, not RDF"),
        (_RDF_XML[: _RDF_XML.index("<scopeNote>")], "not valid RDF/XML"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_malformed_source_names_the_cause(tmp_path: Path, text: str, message: str) -> None:
    with pytest.raises(UserError, match=message):
        read_source(saved(tmp_path / "source", text))


def _spacy_kb(vocab) -> InMemoryLookupKB:
    kb = InMemoryLookupKB(vocab, 2)
    for key, frequency in [("Q1", 30), ("Q2", 5), ("Lone_Star", 7)]:
        kb.add_entity(key, frequency, [0, 1])
    kb.add_alias("Emerson", ["Q1", "Q2"], [0.75, 0.0001])
    kb.add_alias("Roy Emerson", ["Q1"], [1.0])
    return kb


def test_spacys_knowledge_base_alone_and_in_a_pipeline(tmp_path: Path) -> None:
    nlp = spacy.blank("xx")
    _spacy_kb(nlp.vocab).to_disk(tmp_path / "alone")
    nlp.add_pipe("entity_linker", config={"entity_vector_length": 2}).set_kb(_spacy_kb)
    nlp.to_disk(tmp_path / "pipeline")
    entities = [
        Entity("Lone_Star", 0, OWN_ENTITY, popularity=7),
        Entity("Q1", 0, OWN_ENTITY, 1, "Roy Emerson", popularity=30, aliases=("Emerson",)),
        Entity("Q2", 0, OWN_ENTITY, 2, "Emerson", popularity=5),
    ]
    aliases = [Alias("Emerson", "Q1", 750), Alias("Roy Emerson", "Q1", 1000), Alias("Emerson", "Q2", 1)]
    for name in ("alone", "alone/contents", "pipeline", "pipeline/entity_linker"):
        assert read_source(tmp_path / name) == (entities, aliases)


@pytest.mark.parametrize(("name", "size"), [("contents", 8), ("contents", 40), ("strings.json", 0)])
def test_a_damaged_spacy_knowledge_base_is_refused(tmp_path: Path, name: str, size: int) -> None:
    _spacy_kb(spacy.Vocab()).to_disk(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:size] or b"[]")
    with pytest.raises(UserError, match="not a whole spaCy knowledge base"):
        read_source(tmp_path)
