"""Runs a pipeline over gold documents, and records what happened to each gold mention."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from spacy_el.convert.gold_docs import given_candidates, gold_mentions
from spacy_el.convert.tokenizing import make_docs
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import NIL, NO_ENTITY
from spacy_el.linking.results import Link
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.readers.redirects import Reconciler

_DOCS_AT_A_TIME = 64


@dataclass(frozen=True)
class Outcome:
    """A gold mention and the link for its given span. All keys are reconciled."""

    start: int
    end: int
    # A key, NIL, or empty where it is unknown.
    gold: str
    # After the NIL decision, with its probability.
    answer: str
    score: float
    # Best first, without NIL.
    candidates: tuple[tuple[str, float], ...] = ()
    commonest: str = NIL
    # Whether the linker could name the gold entity: it is a given candidate or, without those, in the KB.
    answerable: bool = True
    # Links to the gold entity, or None where the KB lacks it.
    frequency: int | None = None
    seen_in_fine_tuning: bool = False

    @property
    def has_entity(self) -> bool:
        return self.gold not in (NIL, "")

    @property
    def best(self) -> tuple[str, float]:
        return self.candidates[0] if self.candidates else (NIL, 0.0)

    @property
    def is_right(self) -> bool:
        return self.best[0] == self.gold

    @property
    def gold_is_a_candidate(self) -> bool:
        return any(key == self.gold for key, _ in self.candidates)


@dataclass(frozen=True)
class Evaluated:
    """`example.predicted` has been through the whole pipeline."""

    example: Example
    outcomes: Sequence[Outcome]
    reconcile: Callable[[str], str] = str


def run_pipeline(
    nlp: Language, linker: EntityLinkerPT, references: Sequence[Doc], reconcile: Reconciler
) -> Iterator[Evaluated]:
    judge = _Judge(linker, reconcile)
    for first in range(0, len(references), _DOCS_AT_A_TIME):
        batch = references[first : first + _DOCS_AT_A_TIME]
        # Fresh documents: the pipeline must not see the gold tokens, spans or sentences.
        docs = list(nlp.pipe(make_docs(nlp, [reference.text for reference in batch])))
        mentions = [gold_mentions(reference) for reference in batch]
        given = [given_candidates(reference) for reference in batch]
        links = linker.link_spans(
            docs, [[(span.start, span.end) for span in group] for group in mentions], given
        )
        for index, reference in enumerate(batch):
            pairs = zip(mentions[index], links[index], strict=True)
            outcomes = [judge.outcome(gold.entity, link, given[index] is not None) for gold, link in pairs]
            yield Evaluated(Example(docs[index], reference), outcomes, reconcile)


class _Judge:
    def __init__(self, linker: EntityLinkerPT, reconcile: Reconciler) -> None:
        self.kb, self.has_entity = linker.kb, linker.has_entity
        self.reconcile = reconcile
        self.seen = {reconcile(key) for key in linker.fine_tuned_entities}
        self.old_rows = _rows_under_old_titles(self.kb, reconcile)

    def outcome(self, entity: str, link: Link, has_table: bool) -> Outcome:
        gold = self.reconcile(entity)
        candidates = tuple((self.reconcile(key), probability) for key, probability in link.candidates)
        rows = {self.kb.row(gold), *self.old_rows.get(gold, ())} - {NO_ENTITY}
        # An entity from `add_entity` has no stored row, and no links.
        is_known = bool(rows) or self.has_entity(gold)
        return Outcome(
            link.start,
            link.end,
            gold,
            self.reconcile(link.entity),
            link.score,
            candidates,
            self.reconcile(link.commonest),
            answerable=any(key == gold for key, _ in candidates) or (is_known and not has_table),
            frequency=sum(int(self.kb.link_counts[row]) for row in rows) if is_known else None,
            seen_in_fine_tuning=gold in self.seen,
        )


def _rows_under_old_titles(kb: KnowledgeBase, reconcile: Reconciler) -> Mapping[str, list[int]]:
    """A knowledge base without a redirect holds an entity under its old title, or under both."""
    rows: dict[str, list[int]] = {}
    for title in reconcile.redirects:
        if (row := kb.row(title)) != NO_ENTITY:
            rows.setdefault(reconcile(title), []).append(row)
    return rows
