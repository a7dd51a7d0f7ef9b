"""Precision and recall at several values of the `threshold` setting, from one run."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from spacy.scorer import PRFScore

from spacy_el.evaluation.outcomes import Evaluated
from spacy_el.kb.records import NIL
from spacy_el.pipeline.extensions import name_offsets
from spacy_el.pipeline.scorer import judged_predictions

THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)


class _Claim(NamedTuple):
    """A mention's best candidate, which is its link at any threshold up to `probability`."""

    probability: float
    is_right: bool


def scores_by_threshold(
    documents: Sequence[Evaluated], reconcile: Callable[[str], str]
) -> list[dict[str, Any]]:
    outcomes = [one for document in documents for one in document.outcomes if one.gold]
    n_gold = sum(one.has_entity for one in outcomes)
    tasks = {
        "el": [claim for document in documents for claim in _detected_claims(document, reconcile)],
        "given": [_Claim(one.best[1], one.is_right) for one in outcomes if one.candidates],
    }
    rows = []
    for threshold in THRESHOLDS:
        row: dict[str, Any] = {"threshold": threshold}
        for task, claims in tasks.items():
            made = [claim.is_right for claim in claims if claim.probability >= threshold]
            counts = PRFScore(tp=sum(made), fp=len(made) - sum(made), fn=n_gold - sum(made))
            row[f"{task}_p"] = counts.precision if made else None
            row[f"{task}_r"] = counts.recall if n_gold else None
            row[f"{task}_f"] = counts.fscore if n_gold else None
        rows.append(row)
    return rows


def _detected_claims(document: Evaluated, reconcile: Callable[[str], str]) -> Iterator[_Claim]:
    example = document.example
    judged = judged_predictions(example.predicted, example.reference)
    gold = {(one.start, one.end): one.gold for one in document.outcomes}
    for ent in example.predicted.ents:
        span = name_offsets(ent)
        # With `top_k = 0`, or from another component, a link comes without candidates.
        key, probability = (ent._.el_candidates or [(ent.kb_id_ or NIL, ent._.el_score or 1.0)])[0]
        if span in judged and key != NIL and gold.get(span) != "":
            yield _Claim(probability, reconcile(key) == gold.get(span))
