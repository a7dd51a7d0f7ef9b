"""Thesauri in SKOS and SKOS-XL, and the classes and individuals of OWL ontologies."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from spacy_el.errors import UserError
from spacy_el.kb.names import qid_of
from spacy_el.kb.records import Entity
from spacy_el.readers.entity_lists import OWN_ENTITY
from spacy_el.readers.rdf import statements
from spacy_el.readers.text_files import Lines, place
from spacy_el.readers.vocabularies import with_other_ids

_logger = logging.getLogger(__name__)
_SKOS = "http://www.w3.org/2004/02/skos/core#"
_XL = "http://www.w3.org/2008/05/skos-xl#"
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_OWL = "http://www.w3.org/2002/07/owl#"
_RDFS = "http://www.w3.org/2000/01/rdf-schema#"
_OBO, _OBO_IN_OWL = "http://purl.obolibrary.org/obo/", "http://www.geneontology.org/formats/oboInOwl#"
_LABELS = ("prefLabel", "altLabel", "hiddenLabel")
_PROPERTIES = {
    **{_SKOS + name: name for name in (*_LABELS, "definition", "scopeNote", "example", "exactMatch")},
    **{_XL + name: name for name in _LABELS},
    _XL + "literalForm": "text",
    _RDF + "value": "text",
    _RDF + "type": "type",
    _OWL + "sameAs": "exactMatch",
    _OWL + "deprecated": "deprecated",
    "http://purl.org/dc/terms/isReplacedBy": "isReplacedBy",
    _RDFS + "label": "label",
    _RDFS + "comment": "comment",
    **{f"{_OBO_IN_OWL}has{scope}Synonym": "altLabel" for scope in ("Exact", "Narrow", "Broad", "Related")},
    _OBO_IN_OWL + "hasAlternativeId": "exactMatch",
    _OBO + "IAO_0000118": "altLabel",
    _OBO + "IAO_0000115": "definition",
    _OBO + "IAO_0100001": "isReplacedBy",
}
_KINDS_OF_PROPERTY = (
    *("Object", "Datatype", "Annotation", "Ontology", "Functional", "InverseFunctional"),
    *("Transitive", "Symmetric", "Asymmetric", "Reflexive", "Irreflexive"),
)
_NOT_CONCEPTS = {
    *(_SKOS + name for name in ("ConceptScheme", "Collection", "OrderedCollection")),
    _OWL + "Ontology",
    *(f"{_OWL}{kind}Property" for kind in _KINDS_OF_PROPERTY),
    _RDF + "Property",
    _RDFS + "Datatype",
    _XL + "Label",
}
# Several languages, none, and an undetermined one: such a label serves every language.
_ANY_LANGUAGE = ("mul", "zxx", "und")
_OBO_PURL = re.compile(re.escape(_OBO) + r"([A-Za-z]+)_(\w+)")


class _Value(NamedTuple):
    text: str
    # Empty for text without a language tag, and None for a resource.
    language: str | None


_Graph = dict[str, dict[str, list[_Value]]]


def read_skos(path: Path, lines: Lines, language: str = "en") -> list[Entity]:
    """A concept's key is its URI. It takes the labels of other languages only if it has none in this one."""
    graph, language = _graph(path, lines), language.lower().partition("-")[0]
    is_thesaurus = any(_SKOS + "Concept" in _plain(values, "type") for values in graph.values())
    entities, replaced, foreign = [], {}, []
    for uri, values in sorted(graph.items()):
        types = _plain(values, "type")
        # A thesaurus gives an rdfs:label to its publisher and to the classes of its schema too.
        is_term = "prefLabel" not in values and (not is_thesaurus or _SKOS + "Concept" in types)
        key = _term_id(uri) if is_term else uri
        if {"true", "1"} & _plain(values, "deprecated"):
            if len(successors := _plain(values, "isReplacedBy")) == 1:
                replaced[key] = _term_id(min(successors)) if is_term else min(successors)
            continue
        kinds = (
            ("prefLabel", "label", "altLabel") if is_term or not is_thesaurus else ("prefLabel", "altLabel")
        )
        shown = [label for kind in kinds for label in _texts(graph, values.get(kind, ()))]
        hidden = _texts(graph, values.get("hiddenLabel", ()))
        if not (shown or hidden) or _NOT_CONCEPTS & types:
            continue
        if not (names := _in_language(shown, language)) and shown:
            names = [label.text for label in shown]
            foreign.append(uri)
        # Hidden labels are misspellings and the like: good to find an entity by, but not to show.
        name, *aliases = dict.fromkeys([*(names or [""]), *_in_language(hidden, language)])
        entities.append(_entity(graph, uri, language)._replace(key=key, name=name, aliases=tuple(aliases)))
    if not entities:
        raise UserError(
            f"{place(path)} has no concept, class or individual with a URI and a skos:prefLabel or an "
            "rdfs:label. Give a SKOS thesaurus, or an ontology with labels."
        )
    if foreign:
        message = "%s: %d concepts, such as <%s>, have no label in %r, and keep those of other languages."
        _logger.warning(message, place(path), len(foreign), foreign[0], language)
    return with_other_ids(entities, replaced)


def _term_id(uri: str) -> str:
    """An OBO ontology has the same ids in OWL as in its own format."""
    return f"{found[1]}:{found[2]}" if (found := _OBO_PURL.fullmatch(uri)) else uri


def _entity(graph: _Graph, uri: str, language: str) -> Entity:
    """All but its names."""
    values = graph[uri]
    notes = (_texts(graph, values.get(name, ())) for name in ("definition", "scopeNote", "comment"))
    matches = _plain(values, "exactMatch")
    return Entity(
        uri,
        flags=OWN_ENTITY,
        qid=min(filter(None, map(qid_of, {uri, *matches})), default=0),
        description=next((text for group in notes for text in _in_language(group, language)), ""),
        url=uri if uri.startswith(("http://", "https://")) else "",
        examples=tuple(_in_language(_texts(graph, values.get("example", ())), language)),
        same_as=tuple(matches),
    )


def _graph(path: Path, lines: Lines) -> _Graph:
    from pyoxigraph import Literal, NamedNode

    graph: _Graph = defaultdict(dict)
    for quad in statements(path, lines):
        name = _PROPERTIES.get(quad.predicate.value)
        # A blank node can hold a label, but has no id by which to be an entity.
        if name and (name == "text" or isinstance(quad.subject, NamedNode)):
            term = quad.object
            language = (term.language or "").lower() if isinstance(term, Literal) else None
            if language and language.partition("-")[0] in _ANY_LANGUAGE:
                language = ""
            graph[quad.subject.value].setdefault(name, []).append(_Value(term.value, language))
    return graph


def _plain(values: dict[str, list[_Value]], name: str) -> set[str]:
    return {value.text for value in values.get(name, ())}


def _texts(graph: _Graph, values: Iterable[_Value]) -> list[_Value]:
    """Labels and notes may be resources that hold their text. Those with a language tag come first."""
    held = (
        text
        for value in values
        for text in (graph.get(value.text, {}).get("text", ()) if value.language is None else [value])
    )
    tidy = (_Value(" ".join(one.text.split()), one.language) for one in held if one.text.strip())
    return sorted(tidy, key=lambda one: (not one.language, one.language, one.text))


def _in_language(values: Iterable[_Value], language: str) -> list[str]:
    return [one.text for one in values if (one.language or language).partition("-")[0] == language]
