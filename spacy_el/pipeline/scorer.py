"""The scores of `spacy train`, `spacy evaluate` and `spacy-el evaluate`.

spaCy's own `Scorer.score_links` ignores missed and spurious spans.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from spacy.scorer import PRFScore, get_ner_prf
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import registry

from spacy_el.convert.gold_docs import Offsets, gold_mentions
from spacy_el.kb.records import NIL
from spacy_el.pipeline.extensions import name_offsets

if TYPE_CHECKING:
    from spacy_el.readers.redirects import Entities

_MISSING_TAG = 0


@registry.scorers("spacy-el.Scorer.v1")
def make_scorer(redirects: str | None = None) -> Callable[..., dict[str, Any]]:
    """`redirects` is the path of a table that reconciles titles of different dates."""
    return LinkScorer(redirects)


class LinkScorer:
    """Reads its table on first use: a saved pipeline must load where the table is not."""

    def __init__(self, redirects: Path | str | None = None) -> None:
        self.redirects = redirects or None
        self._table: dict[str, str] | None = None

    def __call__(
        self,
        examples: Iterable[Example],
        *,
        gold_links: Iterable[Mapping[Offsets, str]],
        kb: "Entities | None" = None,
        catalog: "Entities | None" = None,
        **kwargs: Any,
    ) -> dict[str, Any]:
        """`gold_links` has, per example, the key predicted for each gold span.

        Ids are resolved by `catalog`, which knows of edits, or else by `kb`.
        """
        from spacy_el.readers.redirects import Reconciler, read_redirects

        if self._table is None:
            self._table = read_redirects(self.redirects)
        return score_links(examples, gold_links, Reconciler(self._table, kb if catalog is None else catalog))


@dataclass(frozen=True)
class JudgedLinks:
    """One example's gold and answers, with their keys reconciled.

    linked: the gold links; given: the answers on the gold spans; claimed: the links made end to end
    """

    gold: dict[Offsets, str]
    predicted: dict[Offsets, str]
    linked: set[tuple[Offsets, str]]
    given: set[tuple[Offsets, str]]
    claimed: set[tuple[Offsets, str]]

    @classmethod
    def of(cls, example: Example, answers: Mapping[Offsets, str], reconcile: Callable[[str], str]) -> Self:
        gold = {(m.start, m.end): reconcile(m.entity) for m in gold_mentions(example.reference)}
        judged = judged_predictions(example.predicted, example.reference)
        predicted = {span: reconcile(key) for span, key in judged.items()}
        linked = {(span, key) for span, key in gold.items() if key not in (NIL, "")}
        given = {(span, reconcile(key)) for span, key in answers.items()}
        # A link cannot be judged on a mention whose entity is unknown.
        claimed = {(span, key) for span, key in predicted.items() if key != NIL and gold.get(span) != ""}
        return cls(gold, predicted, linked, given, claimed)


def score_links(
    examples: Iterable[Example], gold_links: Iterable[Mapping[Offsets, str]], reconcile: Callable[[str], str]
) -> dict[str, Any]:
    """A score is None where the references say nothing about it."""
    given, links, mentions = PRFScore(), PRFScore(), PRFScore()
    has_mentions = has_links = False
    for example, answers in zip(examples, gold_links, strict=True):
        judged = JudgedLinks.of(example, answers, reconcile)
        mentions.score_set(set(judged.predicted), set(judged.gold))
        given.score_set(judged.given, judged.linked)
        links.score_set(judged.claimed, judged.linked)
        has_mentions |= example.reference.has_annotation("ENT_IOB")
        has_links |= any(judged.gold.values())
    return {
        "el_accuracy": given.tp / (given.tp + given.fn) if given.tp + given.fn else None,
        **_precision_recall("el", links, has_links),
        **_precision_recall("el_mention", mentions, has_mentions),
    }


def judged_predictions(predicted: Doc, reference: Doc) -> dict[Offsets, str]:
    """The predicted entities, without those that lie wholly in text that nobody annotated."""
    judged = {}
    for ent in predicted.ents:
        start, end = name_offsets(ent)
        tokens = reference.char_span(start, end, alignment_mode="expand")
        if tokens is not None and any(token.ent_iob != _MISSING_TAG for token in tokens):
            judged[start, end] = ent.kb_id_ or NIL
    return judged


def printed_scores(
    scores: Mapping[str, Any], examples: Sequence[Example], *, detects: bool
) -> dict[str, Any]:
    """Scores under the few keys that `spacy evaluate` prints. A linker that `detects` is a recogniser too."""
    printed = get_ner_prf(examples) if detects else {}
    rows = {
        "el_accuracy": dict.fromkeys("prf", scores.get("el_accuracy")),
        **{row: {name: scores.get(f"{row}_{name}") for name in "prf"} for row in ("el", "el_mention")},
    }
    # This table is free unless a span categoriser fills it.
    if not any("sc" in example.predicted.spans for example in examples):
        printed["spans_sc_per_type"] = {row: prf for row, prf in rows.items() if None not in prf.values()}
    return printed


def _precision_recall(prefix: str, counts: PRFScore, known: bool) -> dict[str, float | None]:
    values = {"p": counts.precision, "r": counts.recall, "f": counts.fscore}
    return {f"{prefix}_{name}": value if known else None for name, value in values.items()}
