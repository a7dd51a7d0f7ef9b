from collections.abc import Sequence
from pathlib import Path

import pytest
import spacy
from spacy.training import Example

from spacy_el.convert.gold_docs import make_doc
from spacy_el.kb.build import build_kb
from spacy_el.kb.records import Entity
from spacy_el.pipeline.scorer import make_scorer
from spacy_el.readers.annotated import AnnotatedSpan, AnnotatedText
from tests.readers.saved_files import saved

_NLP = spacy.blank("xx")
_TEXT = "aa bb cc dd ee ff"
A, B, C, D, E, F = ((start, start + 2) for start in range(0, 18, 3))
Links = Sequence[tuple[tuple[int, int], str]]


def example(gold: Links, predicted: Links, *, exhaustive: bool = True) -> Example:
    guess, reference = (
        make_doc(
            AnnotatedText("d", _TEXT, tuple(AnnotatedSpan(*span, key) for span, key in links), exhaustive),
            _NLP,
        )
        for links in (predicted, gold)
    )
    return Example(guess, reference)


def test_every_kind_of_mistake_counts() -> None:
    # Right, wrong entity, missed, rightly NIL, then a spurious link and a spurious NIL.
    gold = [(A, "A"), (B, "B"), (C, "C"), (D, "NIL")]
    predicted = [(A, "A"), (B, "X"), (D, "NIL"), (E, "E"), (F, "NIL")]
    scores = make_scorer()([example(gold, predicted)], gold_links=[{A: "A", B: "B", C: "NIL", D: "NIL"}])
    assert scores == pytest.approx(
        {
            "el_accuracy": 2 / 3,
            "el_p": 1 / 3,
            "el_r": 1 / 3,
            "el_f": 1 / 3,
            "el_mention_p": 3 / 5,
            "el_mention_r": 3 / 4,
            "el_mention_f": 2 / 3,
        }
    )


def test_counts_are_pooled_and_an_unanswered_mention_is_wrong() -> None:
    examples = [example([(A, "A")], [(A, "A")]), example([(A, "A"), (B, "B"), (C, "NIL")], [(C, "C")])]
    scores = make_scorer()(iter(examples), gold_links=[{A: "A"}, {}])
    assert (scores["el_accuracy"], scores["el_p"], scores["el_r"]) == pytest.approx((1 / 3, 1 / 2, 1 / 3))


def test_a_span_must_match_exactly_whatever_the_tokens() -> None:
    scores = make_scorer()([example([((0, 1), "A"), (B, "B")], [(A, "A"), (B, "B")])], gold_links=[{}])
    assert (scores["el_f"], scores["el_mention_f"]) == pytest.approx((0.5, 0.5))


def test_predictions_in_text_that_nobody_annotated_are_not_judged() -> None:
    predicted = [(A, "A"), ((3, 8), "B"), (E, "E")]
    scores = make_scorer()([example([(A, "A"), (B, "B")], predicted, exhaustive=False)], gold_links=[{}])
    assert (scores["el_p"], scores["el_mention_p"]) == pytest.approx((0.5, 0.5))


def test_an_unknown_entity_counts_for_detection_only() -> None:
    scores = make_scorer()(
        [example([(A, "A"), (B, "")], [(A, "A"), (B, "X")])], gold_links=[{A: "A", B: "X"}]
    )
    assert (scores["el_accuracy"], scores["el_f"], scores["el_mention_f"]) == pytest.approx((1, 1, 1))


def test_scores_without_gold_are_none() -> None:
    scores = make_scorer()([example([], [(A, "A")], exhaustive=False)], gold_links=[{}])
    assert set(scores.values()) == {None}


def test_both_sides_are_reconciled(tmp_path: Path) -> None:
    kb = build_kb([Entity("B")], redirects=[("Old_B", "B")])
    scorer = make_scorer(str(saved(tmp_path / "r.tsv", "Old A\tA\nOlder A\tA\n")))
    examples = [example([(A, "Old_A"), (B, "Old_B")], [(A, "Older_A"), (B, "B")])]
    scores = scorer(examples, gold_links=[{A: "Older_A", B: "B"}], kb=kb)
    assert (scores["el_accuracy"], scores["el_f"]) == pytest.approx((1, 1))


def test_the_table_is_not_needed_until_scoring() -> None:
    scorer = spacy.registry.get("scorers", "spacy-el.Scorer.v1")("absent.tsv")
    with pytest.raises(ValueError, match="absent.tsv does not exist"):
        scorer([], gold_links=[])
