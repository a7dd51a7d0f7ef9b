"""Finds the entities of names that stand in no text, as those in a table's column do."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from spacy.language import Language

from spacy_el.catalog.catalog import Catalog
from spacy_el.convert.tokenizing import make_docs
from spacy_el.gazetteer.matching import Matches
from spacy_el.gazetteer.name_index import MAX_NAME_LENGTH
from spacy_el.gazetteer.search import Reach
from spacy_el.kb.records import NO_ENTITY
from spacy_el.linking.firm_names import without_legal_form
from spacy_el.linking.linker import Linker
from spacy_el.linking.listed.choosing import shared_out
from spacy_el.linking.listed.claims import as_taught
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.pipeline.thinc_model import shim_of

MAX_CELL_LENGTH, _MAX_QUALIFIERS = 1000, 10

# Keys with their probabilities, best first.
Ranking = Sequence[tuple[str, float]]


class Query(NamedTuple):
    """`context` holds the other cells of the name's row."""

    name: str
    context: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, context: Sequence[str]) -> "Query":
        tidy, *cells = (" ".join(cell[:MAX_CELL_LENGTH].split()) for cell in (name, *context))
        return cls(tidy[:MAX_NAME_LENGTH], tuple(filter(None, cells)))

    def qualified_names(self) -> list[str]:
        """The titles that it spells out with one other cell, as "Paris" does with "Texas"."""
        cells = self.context[:_MAX_QUALIFIERS]
        return [title for cell in cells for title in (f"{self.name}, {cell}", f"{self.name} ({cell})")]


def rank_entities(
    nlp: Language, component: EntityLinkerPT, queries: Sequence[Query], n_best: int
) -> list[Ranking]:
    """The encoder, which costs most, reads only the queries that titles and a list's names do not settle."""
    linker = shim_of(component.model).settled()
    queries = _as_looked_up(linker, queries)
    rankings = dict(chain(_by_names(linker, queries, n_best), _by_titles(linker.catalog, queries)))
    if waiting := [query for query in queries if query not in rankings]:
        docs = list(make_docs(nlp, [", ".join([name, *context]) for name, context in waiting]))
        links = component.link_spans(docs, [[(0, len(query.name))] for query in waiting])
        rankings |= {query: link.candidates[:n_best] for query, (link,) in zip(waiting, links, strict=True)}
    return [rankings[query] for query in queries]


def _as_looked_up(linker: Linker, queries: Sequence[Query]) -> list[Query]:
    """A cell that completes a listed name becomes part of the name."""
    if not linker.catalog.has_only_entries:
        queries = [query._replace(name=without_legal_form(linker.catalog, query.name)) for query in queries]
    if linker.gazetteer is None:
        return list(queries)
    # With a comma, the cell is no qualifier that may be left out, and both spellings of the name are found.
    longer = [query.qualified_names()[::2] for query in queries]
    names = list(chain.from_iterable(longer))
    found = zip(names, linker.gazetteer.match(names, Reach.KEYS), strict=True)
    listed = {name for name, matches in found if matches.is_exact.any()}
    return [
        query._replace(name=next(filter(listed.__contains__, of_query), query.name))
        for query, of_query in zip(queries, longer, strict=True)
    ]


def _by_titles(catalog: Catalog, queries: Sequence[Query]) -> Iterator[tuple[Query, Ranking]]:
    """Two cells that spell out an article's title are as good as its id."""
    for query in () if catalog.has_only_entries else queries:
        rows = np.array([row for row in map(catalog.row, query.qualified_names()) if row != NO_ENTITY], int)
        if len(rows := rows[catalog.usable(rows)]):
            yield query, [(catalog.key(int(rows[0])), 1.0)]


def _by_names(linker: Linker, queries: Sequence[Query], n_best: int) -> Iterator[tuple[Query, Ranking]]:
    catalog, gazetteer = linker.catalog, linker.gazetteer
    if gazetteer is None or not catalog.has_only_entries:
        return
    for query, found in zip(queries, gazetteer.match([query.name for query in queries]), strict=True):
        if not found:
            yield query, ()
        elif not _needs_choice(linker, query, matches := as_taught(linker, query.name, found)):
            logit = matches.logit
            listed = shared_out(linker, logit, matches.rows, np.exp(matches.logits - logit))
            best = sorted(listed, key=listed.__getitem__, reverse=True)[:n_best]
            yield query, [(catalog.key(row), listed[row]) for row in best]


def _needs_choice(linker: Linker, query: Query, matches: Matches) -> bool:
    """Whether the name is probably one of several entities, which context or popularity may tell apart."""
    if len(matches.rows) < 2 or matches.logit < 0 or len(rows := matches.rows[matches.is_open]) < 2:
        return False
    return bool(query.context) or bool(linker.catalog.popularity(rows)[1].any())
