"""Tells whether one pipeline scores worse than another on the same texts, by more than chance explains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from spacy_el.commands.label_checks import is_name_alone, predictions
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.pipeline.scorer import JudgedLinks, score_links
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.readers.redirects import Reconciler

SCORES = {"el_accuracy": "accuracy on given spans", "el_f": "end-to-end F1", "el_mention_f": "mention F1"}
# In standard deviations: chance gives a larger fall one time in twenty.
_MAX_CHANCE_FALL = 1.645
_N_SHUFFLES = 1000
# A span's counts: a gold link; a right answer as a given span; a link end to end; a right one.
_GOLD, _RIGHT_IF_GIVEN, _CLAIMED, _RIGHT = range(4)
_NOTHING = (False,) * 4


@dataclass(frozen=True)
class Answers:
    """A pipeline's scores on some texts, and by text, the counts of each span."""

    scores: dict[str, Any]
    counts: dict[str, dict[tuple[int, int], tuple[bool, ...]]]
    n_links: int

    @classmethod
    def of(cls, nlp: Language, component: EntityLinkerPT, references: Sequence[Doc]) -> Self:
        examples = list(map(Example, predictions(nlp, references), references))
        best, same = (
            component.best_candidates(examples),
            Reconciler(kb=shim_of(component.model).loaded().catalog),
        )
        judged = [JudgedLinks.of(*pair, same) for pair in zip(examples, best, strict=True)]
        counts = {doc.text: _counts(links) for doc, links in zip(references, judged, strict=True)}
        scores = score_links(examples, best, same)
        if all(map(is_name_alone, references)):
            scores["el_mention_f"] = None
        return cls(scores, counts, sum(len(links.linked) for links in judged))


def describe_fall(before: Answers, after: Answers) -> str | None:
    """None unless a score fell by more than it does when each span's two answers are swapped at random.

    The texts of `before` are compared. A fall on given spans is forgiven if F1 gains more.
    """
    pairs = [
        (old.get(span, _NOTHING), after.counts[text].get(span, _NOTHING))
        for text, old in before.counts.items()
        for span in sorted({*old, *after.counts[text]})
    ]
    old, new = np.array(pairs, np.int64).reshape(-1, 2, len(_NOTHING)).swapaxes(0, 1)
    changes, frequencies = np.unique(new - old, axis=0, return_counts=True)
    swapped = np.random.default_rng(0).binomial(frequencies, 0.5, (_N_SHUFFLES, len(changes))) @ changes
    old_totals, new_totals = old.sum(axis=0), new.sum(axis=0)
    chance = (_scores(old_totals + swapped) - _scores(new_totals - swapped)).std(axis=0)
    old_scores, new_scores = _scores(old_totals), _scores(new_totals)
    has_fallen = old_scores - new_scores > _MAX_CHANCE_FALL * chance
    has_fallen[0] &= new_scores.sum() < old_scores.sum()
    falls = [
        f"{title} fell from {old_score:.1%} to {new_score:.1%}"
        for title, old_score, new_score, fell in zip(
            SCORES.values(), old_scores, new_scores, has_fallen, strict=False
        )
        if fell
    ]
    return " and ".join(falls) or None


def _counts(links: JudgedLinks) -> dict[tuple[int, int], tuple[bool, ...]]:
    groups = (links.linked, links.linked & links.given, links.claimed, links.linked & links.claimed)
    spans = [{span for span, _ in group} for group in groups]
    return {span: tuple(span in group for group in spans) for span in spans[_GOLD] | spans[_CLAIMED]}


def _scores(totals: np.ndarray) -> np.ndarray:
    """(..., 4) counts to (..., 2): accuracy on given spans, and F1."""
    accuracy = totals[..., _RIGHT_IF_GIVEN] / np.maximum(totals[..., _GOLD], 1)
    f1 = 2 * totals[..., _RIGHT] / np.maximum(totals[..., _GOLD] + totals[..., _CLAIMED], 1)
    return np.stack([accuracy, f1], axis=-1)
