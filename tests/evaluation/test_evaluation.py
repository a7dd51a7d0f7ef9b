from html.parser import HTMLParser

import pytest
import spacy
from spacy.training import Example

from spacy_el.convert.gold_docs import make_doc
from spacy_el.evaluation.metrics import calibration_error, compute_metrics, format_metrics
from spacy_el.evaluation.outcomes import Evaluated, Outcome
from spacy_el.evaluation.report import Cause, find_mistakes, render_report
from spacy_el.pipeline.extensions import register_extensions
from spacy_el.readers.annotated import AnnotatedSpan, AnnotatedText

register_extensions()
_NLP = spacy.blank("xx")
_MARKUP = "<script>&amp;"


def evaluated(
    text: str, outcomes: list[Outcome], detected: list[AnnotatedSpan], name: str = "d"
) -> Evaluated:
    gold = [AnnotatedSpan(one.start, one.end, one.gold) for one in outcomes]
    docs = (make_doc(AnnotatedText(name, text, tuple(mentions)), _NLP) for mentions in (detected, gold))
    return Evaluated(Example(*docs), outcomes)


@pytest.fixture
def documents() -> list[Evaluated]:
    right = Outcome(0, 1, "A", "A", 0.95, (("A", 0.95),), "A", frequency=1000, seen_in_fine_tuning=True)
    others = [
        Outcome(0, 1, "A", "NIL", 0.65, (("A", 0.35),), "A", frequency=9),
        Outcome(2, 3, "B", "X", 0.75, (("X", 0.75), ("B", 0.2)), "B", frequency=10),
        Outcome(4, 5, "C", "NIL", 1.0, answerable=False),
        Outcome(6, 7, "NIL", "X", 0.55, (("X", 0.55),), "X", answerable=False),
        Outcome(8, 9, "", "X", 0.5, (("X", 0.5),), "X"),
    ]
    detected = [
        AnnotatedSpan(0, 3, "A"),
        AnnotatedSpan(4, 5, "NIL"),
        AnnotatedSpan(6, 7, "X"),
        AnnotatedSpan(8, 9, "X"),
    ]
    return [evaluated("a", [right], [AnnotatedSpan(0, 1, "A")]), evaluated("a b c d e", others, detected)]


def test_figures_worked_out_on_paper(documents: list[Evaluated]) -> None:
    metrics = compute_metrics(documents, str)
    expected = {
        "el_accuracy": 2 / 4,
        "el_macro_accuracy": (1 + 1 / 3) / 2,
        "commonest_sense_accuracy": 3 / 4,
        "gold_recall": 3 / 4,
        "mean_candidates": 4 / 4,
        # The top bin has 0.95 and 1.0, both right; three wrong answers have a bin each.
        "calibration_error": (0.05 + 0.65 + 0.75 + 0.55) / 5,
        "calibration_error_linked": (0.05 + 0.65 + 0.75 + 0) / 4,
        "el_p": 1 / 3,
        "el_r": 1 / 4,
        "n_mentions": 6,
        "n_linked_mentions": 4,
    }
    assert {key: metrics[key] for key in expected} == pytest.approx(expected)
    assert {name: tuple(group.values()) for name, group in metrics["by_frequency"].items()} == {
        "not in the KB": (0, 1),
        "0-9": (1, 1),
        "10-99": (0, 1),
        "100-999": (None, 0),
        "1000+": (1, 1),
    }
    assert metrics["by_fine_tuning"]["unseen"] == {"accuracy": pytest.approx(1 / 3), "n": 3}
    assert "macro accuracy 66.67" in " ".join(format_metrics(metrics).split())


def test_a_higher_threshold_drops_the_less_probable_links(documents: list[Evaluated]) -> None:
    rows = {row["threshold"]: row for row in compute_metrics(documents, str)["by_threshold"]}
    # Right at 0.95 and 0.35, wrong at 0.75 and 0.55, of four mentions with an entity.
    expected = {0.3: (2 / 4, 2 / 4), 0.5: (1 / 3, 1 / 4), 0.7: (1 / 2, 1 / 4), 0.95: (1, 1 / 4)}
    assert {key: (rows[key]["given_p"], rows[key]["given_r"]) for key in expected} == expected


def test_gaps_cancel_within_a_bin_only() -> None:
    assert calibration_error([(0.5, True), (0.5, False)]) == 0
    assert calibration_error([(0.49, True), (0.51, False)]) == pytest.approx(0.51)
    assert calibration_error([]) is None


def test_mistakes_are_grouped_by_cause(documents: list[Evaluated]) -> None:
    assert not list(find_mistakes(documents[0]))
    assert [(mistake.start, mistake.cause) for mistake in find_mistakes(documents[1])] == [
        (0, Cause.SPAN_MISSED),
        (0, Cause.NIL),
        (2, Cause.SPAN_MISSED),
        (2, Cause.WRONG_CANDIDATE),
        (4, Cause.UNKNOWN_ENTITY),
        (6, Cause.NIL),
        (0, Cause.SPAN_SPURIOUS),
    ]


def test_a_link_that_is_wrong_only_end_to_end_is_reported() -> None:
    outcomes = [Outcome(start, start + 1, "A", "A", 0.9, (("A", 0.9),), frequency=1) for start in (0, 2, 4)]
    outcomes.append(Outcome(6, 7, "B", "A", 0.9, (("A", 0.9),), frequency=1))
    detected = [
        AnnotatedSpan(0, 1, "X"),
        AnnotatedSpan(2, 3, "NIL"),
        AnnotatedSpan(4, 5, "A"),
        AnnotatedSpan(6, 7, "A"),
    ]
    mistakes = find_mistakes(evaluated("a b c d", outcomes, detected))
    assert [(one.start, one.cause) for one in mistakes] == [
        (0, Cause.WRONG_LINK),
        (2, Cause.WRONG_LINK),
        (6, Cause.NOT_A_CANDIDATE),
    ]


def test_the_report_keeps_text_as_text() -> None:
    width = len(_MARKUP)
    outcome = Outcome(width, 2 * width, _MARKUP, f"x{_MARKUP}", 1.0, ((f"x{_MARKUP}", 1.0),))
    document = evaluated(_MARKUP * 3, [outcome], [AnnotatedSpan(0, 2 * width, _MARKUP)], name=_MARKUP)
    texts: list[str] = []
    parser = HTMLParser()
    parser.handle_data = texts.append  # type: ignore[method-assign, assignment]
    parser.feed(page := render_report([document], _MARKUP))
    assert "<script" not in page
    # The summary; in each of three rows, the id and the context; two gold cells; four predicted.
    assert "".join(texts).count(_MARKUP) == 1 + 3 * 4 + 2 + 4
