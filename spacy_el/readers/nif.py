"""The NLP Interchange Format, as GERBIL's data sets use it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.kb.records import NIL
from spacy_el.kb.titles import is_wiki_url, key_of_title
from spacy_el.readers.annotated import AnnotatedSpan, AnnotatedText
from spacy_el.readers.offsets import LEFT_OUT, SEVERAL, checked_mention
from spacy_el.readers.problems import Problems
from spacy_el.readers.rdf import statements
from spacy_el.readers.text_files import numbered_lines, place

NIF = "http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#"
ITS = "http://www.w3.org/2005/11/its/rdf#"
_SAME_AS = ("http://www.w3.org/2002/07/owl#sameAs", "http://www.w3.org/2004/02/skos/core#exactMatch")
_UNITS = (NIF + "annotationUnit", NIF + "annotation")
_CONFIDENCES = (ITS + "taConfidence", NIF + "taIdentConf", NIF + "confidence")
_SUBJECT = re.compile(r"\s*<([^>]*)>")
_OUTSIDE_THE_KB = re.compile(r"/notInWiki\b|/unknown_entity/|[/#:]NIL\d*$")


class _Graph:
    def __init__(self, path: Path) -> None:
        self.nodes: dict[str, dict[str, list[str]]] = defaultdict(dict)
        # Statements come without line numbers.
        self.lines: dict[str, int] = {}
        for quad in statements(path, self._noting_subjects(path)):
            subject, predicate = quad.subject.value, quad.predicate.value
            self.nodes[subject].setdefault(predicate, []).append(quad.object.value)
            if predicate in _SAME_AS:
                self.nodes[quad.object.value].setdefault(predicate, []).append(subject)

    def values(self, node: str, *predicates: str) -> list[str]:
        return [value for name in predicates for value in self.nodes.get(node, {}).get(name, ())]

    def value(self, node: str, *predicates: str) -> str | None:
        return next(iter(self.values(node, *predicates)), None)

    def _noting_subjects(self, path: Path) -> Iterator[tuple[int, str]]:
        for number, line in numbered_lines(path, keep_ends=True):
            if found := _SUBJECT.match(line):
                self.lines[found[1]] = number
            yield number, line


def read_nif(path: Path, problems: Problems) -> Iterator[AnnotatedText]:
    graph = _Graph(path)
    texts = {node: text for node in graph.nodes if (text := graph.value(node, NIF + "isString")) is not None}
    mentions: dict[str, list[AnnotatedSpan]] = {context: [] for context in texts}
    units = {unit for node in graph.nodes for unit in graph.values(node, *_UNITS)}
    for phrase in sorted(graph.nodes):
        # NIF 2.1 may state an annotation on a node of its own.
        holders = [phrase, *graph.values(phrase, *_UNITS)]
        context = graph.value(phrase, NIF + "referenceContext")
        is_annotated = any(graph.values(node, ITS + "taIdentRef", ITS + "taClassRef") for node in holders)
        if not is_annotated or (phrase in units and context is None):
            continue
        where = place(path, graph.lines[phrase]) if phrase in graph.lines else f"{path}, <{phrase}>"
        if context is None or context not in texts:
            problems.add(LEFT_OUT, where, "its nif:referenceContext has no nif:isString")
            continue
        try:
            start, end = (int(graph.value(phrase, NIF + name) or "") for name in ("beginIndex", "endIndex"))
            entity = _entity(graph, holders, where, problems)
        except ValueError:
            raise UserError(
                f"{where}: beginIndex and endIndex must be whole numbers, and a confidence a number. "
                "Correct them."
            ) from None
        written = graph.value(phrase, NIF + "anchorOf")
        if checked := checked_mention(
            texts[context], AnnotatedSpan(start, end, entity), written, where, problems
        ):
            mentions[context].append(checked)
    for context in sorted(texts):
        name = context.partition("#char=")[0]
        yield AnnotatedText(name, texts[context], tuple(sorted(mentions[context])), exhaustive=False)


def _entity(graph: _Graph, holders: list[str], where: str, problems: Problems) -> str:
    """The phrase's own annotation, or else the most confident of its units."""
    if not (linked := [node for node in holders if graph.values(node, ITS + "taIdentRef")]):
        return ""
    if linked[0] == holders[0]:
        return _key(graph, graph.values(holders[0], ITS + "taIdentRef"))
    confidences = [float(graph.value(node, *_CONFIDENCES) or 1) for node in linked]
    best = [node for node, value in zip(linked, confidences, strict=True) if not value < max(confidences)]
    uris = [uri for node in best for uri in graph.values(node, ITS + "taIdentRef")]
    if len({_key(graph, [uri]) for uri in uris}) > 1 and len(best) > 1:
        problems.add(SEVERAL, where, ", ".join(sorted(uris)))
    return _key(graph, uris)


def _key(graph: _Graph, uris: list[str]) -> str:
    """A Wikipedia title where there is one, English first; any other URI is its own key."""
    equal, unseen = set(uris), list(uris)
    while unseen:
        unseen += (found := set(graph.values(unseen.pop(), *_SAME_AS)) - equal)
        equal |= found
    if titled := [uri for uri in equal if is_wiki_url(uri)]:
        return key_of_title(
            min(titled, key=lambda uri: (not re.search(r"//(en\.|dbpedia)", uri), uri not in uris, uri))
        )
    return NIL if _OUTSIDE_THE_KB.search(best := min(uris)) else best
