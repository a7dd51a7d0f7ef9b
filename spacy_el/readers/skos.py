"""Thesauri in SKOS and SKOS-XL, and the classes and individuals of OWL ontologies."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from spacy_el.errors import UserError
from spacy_el.kb.language_tags import language_code
from spacy_el.kb.names import qid_of
from spacy_el.kb.records import Entity
from spacy_el.readers.entity_lists import OWN_ENTITY
from spacy_el.readers.rdf import RDF
from spacy_el.readers.rdf_graph import BLANK, OBO, OWL, RDFS, SKOS, SKOS_XL, Graph, Value
from spacy_el.readers.text_files import Lines, place
from spacy_el.readers.vocabularies import OBSOLETE, UNNAMED, Tally, warn_of_terms, with_other_ids

_SHOWN = ("prefLabel", "label", "altLabel")
_KINDS_OF_PROPERTY = (
    *("Object", "Datatype", "Annotation", "Ontology", "Functional", "InverseFunctional"),
    *("Transitive", "Symmetric", "Asymmetric", "Reflexive", "Irreflexive"),
)
_NOT_TERMS = (
    *(SKOS + name for name in ("ConceptScheme", "Collection", "OrderedCollection")),
    *(f"{OWL}{kind}Property" for kind in _KINDS_OF_PROPERTY),
    *(OWL + "Ontology", OWL + "Axiom", RDF + "Property", RDFS + "Datatype", SKOS_XL + "Label"),
)
_CLASSES_AND_INDIVIDUALS = (OWL + "Class", RDFS + "Class", OWL + "NamedIndividual", OWL + "Thing")
# Files declare the classes that they borrow from these.
_STANDARDS = re.compile(r"https?://(www\.w3\.org|purl\.org/dc|xmlns\.com|schema\.org|creativecommons\.org)/")
_OBO_PURL = re.compile(re.escape(OBO) + r"([A-Za-z][A-Za-z\d]*(?:_[A-Z]+(?=_\d))?)_([\w.-]+)")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def read_skos(path: Path, lines: Lines, language: str = "en") -> list[Entity]:
    """A term's key is its URI. It takes the labels of other languages only if it has none in this one."""
    graph, language = Graph(path, lines), language_code(language)
    entities, replaced, tally = [], {}, Tally(list)
    for uri in _terms(graph, tally):
        if {"true", "1"} & graph.plain(uri, "deprecated"):
            if len(successors := graph.plain(uri, "isReplacedBy")) == 1:
                replaced[_key(uri)] = _key(min(successors))
            else:
                tally[OBSOLETE].append(uri)
        elif names := _names(graph, uri, language, tally):
            entities.append(_entity(graph, uri, names, language))
        else:
            tally[UNNAMED].append(uri)
    if not entities:
        raise UserError(
            f"{place(path)} has no concept, class or individual with a URI and a skos:prefLabel or an "
            "rdfs:label. Give a SKOS thesaurus, or an ontology with labels."
        )
    warn_of_terms(path, tally)
    return with_other_ids(entities, replaced)


def _terms(graph: Graph, tally: Tally) -> Iterator[str]:
    """The resources that the file is about, without its own schema and its credits."""
    types = {uri: graph.plain(uri, "type") for uri in graph.resources}
    concept_types = graph.below([SKOS + "Concept"], "subClassOf")
    other_types = graph.below(_NOT_TERMS, "subClassOf")
    concepts = {uri for uri in types if types[uri] & concept_types}
    not_terms = {uri for uri in types if types[uri] & other_types or graph.plain(uri, "subPropertyOf")}
    credited = {credit for uri in not_terms for credit in graph.plain(uri, "credit")}
    schema = other_types | (concept_types & {name for uri in concepts for name in types[uri]})
    labelled = {uri for uri, values in graph.resources.items() if values.keys() & {*_SHOWN, "hiddenLabel"}}
    is_thesaurus = 2 * len(concepts) >= len(labelled - not_terms)
    for uri in sorted(types.keys() - not_terms):
        values = graph.resources[uri]
        is_declared = bool(types[uri].intersection(_CLASSES_AND_INDIVIDUALS)) or "subClassOf" in values
        # A thesaurus gives an rdfs:label to whatever it refers to.
        is_aside = is_thesaurus and (_STANDARDS.match(uri) or not (types[uri] or is_declared))
        if uri.startswith(BLANK):
            if labels := graph.texts(uri, *_SHOWN):
                tally["left out, with no URI to be their id"].append(repr(labels[0].text))
        elif uri in concepts:
            yield uri
        elif uri in schema or uri in credited or (is_aside and "prefLabel" not in values):
            if uri in labelled:
                tally["left out, as parts of the file's own schema or credits"].append(uri)
        elif uri in labelled or "deprecated" in values or (is_declared and not _STANDARDS.match(uri)):
            yield uri


def _names(graph: Graph, uri: str, language: str, tally: Tally) -> list[str]:
    """The name to show, which may be empty, and then the aliases."""
    shown = graph.texts(uri, *_SHOWN)
    # Hidden labels are misspellings and the like: good to find an entity by, but not to show.
    hidden = _in_language(graph.texts(uri, "hiddenLabel"), language)
    names = _in_language(shown, language)
    if shown and not names:
        names = [label.text for label in shown]
        tally[f"with no label in {language!r}, which keep those of other languages"].append(uri)
    # Editors of ontologies show the end of the URI where there is no label.
    if not graph.texts(uri, "prefLabel", "label") and (words := _words_of(uri)):
        names.insert(0, words)
        tally["with no label, named by the end of their URI"].append(uri)
    return list(dict.fromkeys([*(names or [""]), *hidden])) if names or hidden else []


def _words_of(uri: str) -> str:
    """ "…#DeepPan_Pizza" gives "Deep Pan Pizza". One with a digit is a code, and gives nothing."""
    end = unquote(re.split("[#/:]", uri)[-1])
    if len(end) < 2 or any(map(str.isdigit, end)):
        return ""
    return " ".join(_CAMEL_HUMP.sub(" ", end).replace("_", " ").split())


def _key(uri: str) -> str:
    """An OBO ontology has the same ids in RDF as in its own format."""
    return f"{found[1]}:{found[2]}" if (found := _OBO_PURL.fullmatch(uri)) else uri


def _entity(graph: Graph, uri: str, names: list[str], language: str) -> Entity:
    notes = _in_language(graph.texts(uri, "definition", "scopeNote", "comment"), language)
    matches = [match for match in graph.plain(uri, "exactMatch") if not match.startswith(BLANK)]
    return Entity(
        _key(uri),
        flags=OWN_ENTITY,
        qid=min(filter(None, map(qid_of, {uri, *matches})), default=0),
        name=names[0],
        description=next(iter(notes), ""),
        url=uri if uri.startswith(("http://", "https://")) else "",
        aliases=tuple(names[1:]),
        examples=tuple(_in_language(graph.texts(uri, "example"), language)),
        same_as=tuple(matches),
    )


def _in_language(texts: Iterable[Value], language: str) -> list[str]:
    return [text.text for text in texts if language_code(text.language or language) == language]
