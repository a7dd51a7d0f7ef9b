"""What an RDF file says of each resource, in the few properties that an entity is made from."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from spacy_el.kb.language_tags import language_code
from spacy_el.kb.records import ANY_LANGUAGE
from spacy_el.readers.rdf import RDF, statements
from spacy_el.readers.text_files import Lines

SKOS = "http://www.w3.org/2004/02/skos/core#"
SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
OBO = "http://purl.obolibrary.org/obo/"
BLANK = "_:"

_OBO_IN_OWL = "http://www.geneontology.org/formats/oboInOwl#"
_DC, _DC_TERMS = "http://purl.org/dc/elements/1.1/", "http://purl.org/dc/terms/"
_LABELS = ("prefLabel", "altLabel", "hiddenLabel")
_CREDITS = ("creator", "contributor", "publisher", "rights", "rightsHolder", "license", "source")
_FIELDS = {
    **{SKOS + name: name for name in (*_LABELS, "definition", "scopeNote", "example", "exactMatch")},
    **{SKOS_XL + name: name for name in _LABELS},
    **{RDFS + name: name for name in ("label", "comment", "subClassOf", "subPropertyOf")},
    **{f"{_OBO_IN_OWL}has{scope}Synonym": "altLabel" for scope in ("Exact", "Narrow", "Broad", "Related")},
    **{namespace + name: "credit" for namespace in (_DC, _DC_TERMS) for name in _CREDITS},
    SKOS_XL + "literalForm": "text",
    RDF + "value": "text",
    RDF + "type": "type",
    OWL + "equivalentProperty": "subPropertyOf",
    OWL + "sameAs": "exactMatch",
    OWL + "deprecated": "deprecated",
    _DC_TERMS + "isReplacedBy": "isReplacedBy",
    _OBO_IN_OWL + "hasAlternativeId": "exactMatch",
    OBO + "IAO_0000118": "altLabel",
    OBO + "IAO_0000115": "definition",
    OBO + "IAO_0100001": "isReplacedBy",
}
# The fields that a subproperty fills too. Of two that it lies under, the earlier counts.
_INHERITED = ("text", *_LABELS, "label", "definition", "scopeNote", "example", "comment", "exactMatch")


class Value(NamedTuple):
    text: str
    # Empty for text without a language tag, and None for a resource.
    language: str | None


class Graph:
    """The resources are URIs, or start with `BLANK`."""

    def __init__(self, path: Path, lines: Lines) -> None:
        from pyoxigraph import BlankNode, Literal, NamedNode

        def value_of(term: BlankNode | Literal | NamedNode) -> Value:
            if isinstance(term, Literal):
                language = (term.language or "").lower()
                return Value(term.value, "" if language_code(language) == ANY_LANGUAGE else language)
            return Value(BLANK + term.value if isinstance(term, BlankNode) else term.value, None)

        self.resources: dict[str, dict[str, list[Value]]] = defaultdict(dict)
        # A file may use a property long before it says what that is.
        unknown = defaultdict(list)
        for quad in statements(path, lines):
            subject, predicate = quad.subject, quad.predicate.value
            if field := _FIELDS.get(predicate):
                self._add(value_of(subject).text, field, value_of(quad.object))
            # OWL's restrictions and notes on axioms are most of a large ontology.
            elif isinstance(subject, NamedNode) and not predicate.startswith(OWL):
                unknown[predicate].append((sys.intern(subject.value), value_of(quad.object)))
        for field in _INHERITED:
            known = [uri for uri, name in _FIELDS.items() if name == field]
            for predicate in sorted(self.below(known, "subPropertyOf")):
                for resource, value in unknown.pop(predicate, ()):
                    # `rdfs:label` is above every kind of name, abbreviations too.
                    self._add(resource, "altLabel" if field == "label" else field, value)

    def plain(self, resource: str, field: str) -> set[str]:
        return {value.text for value in self._values(resource, field)}

    def texts(self, resource: str, *fields: str) -> list[Value]:
        """Labels and notes, field by field, those with a language tag first. A resource may hold the text."""
        texts = []
        for field in fields:
            held = (
                Value(" ".join(text.text.split()), text.language)
                for value in self._values(resource, field)
                for text in (self._values(value.text, "text") if value.language is None else [value])
                if text.text.strip()
            )
            texts += sorted(held, key=lambda text: (not text.language, text.language, text.text))
        return texts

    def below(self, roots: Iterable[str], field: str) -> set[str]:
        """The roots, with their subclasses or subproperties at any depth."""
        children = defaultdict(list)
        for resource, values in self.resources.items():
            for parent in values.get(field, ()):
                children[parent.text].append(resource)
        found = set(pending := list(roots))
        while pending:
            pending += (new := [child for child in children[pending.pop()] if child not in found])
            found.update(new)
        return found

    def _values(self, resource: str, field: str) -> list[Value]:
        return self.resources.get(resource, {}).get(field, [])

    def _add(self, resource: str, field: str, value: Value) -> None:
        self.resources[resource].setdefault(field, []).append(value)
