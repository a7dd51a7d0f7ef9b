"""The figures of an evaluation. A figure with nothing in its denominator is None."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from spacy.scorer import PRFScore

from spacy_el.evaluation.outcomes import Evaluated, Outcome
from spacy_el.kb.records import NIL
from spacy_el.pipeline.extensions import name_offsets
from spacy_el.pipeline.scorer import judged_predictions, score_links

N_CALIBRATION_BINS = 10
THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)
_NOT_IN_KB = "not in the KB"
# Each bin's least number of links.
_FREQUENCY_BINS = {"0-9": 0, "10-99": 10, "100-999": 100, "1000+": 1000}


def compute_metrics(documents: Sequence[Evaluated], reconcile: Callable[[str], str]) -> dict[str, Any]:
    known = [outcome for document in documents for outcome in document.outcomes if outcome.gold]
    linked = [outcome for outcome in known if outcome.has_entity]
    by_document = (
        _accuracy([outcome for outcome in document.outcomes if outcome.has_entity]) for document in documents
    )
    answers = [
        {(outcome.start, outcome.end): outcome.best[0] for outcome in document.outcomes}
        for document in documents
    ]
    return {
        **score_links((document.example for document in documents), answers, reconcile),
        "el_macro_accuracy": _mean(accuracy for accuracy in by_document if accuracy is not None),
        "commonest_sense_accuracy": _mean(outcome.commonest == outcome.gold for outcome in linked),
        "gold_recall": _mean(outcome.gold_is_a_candidate for outcome in linked),
        "mean_candidates": _mean(len(outcome.candidates) for outcome in linked),
        "calibration_error": calibration_error(
            [
                (outcome.score, outcome.answer == (outcome.gold if outcome.answerable else NIL))
                for outcome in known
            ]
        ),
        "calibration_error_linked": calibration_error(
            [(outcome.best[1], outcome.is_right) for outcome in linked]
        ),
        "by_frequency": {
            name: _group([outcome for outcome in linked if _frequency_bin(outcome.frequency) == name])
            for name in (_NOT_IN_KB, *_FREQUENCY_BINS)
        },
        "by_fine_tuning": {
            "seen": _group([outcome for outcome in linked if outcome.seen_in_fine_tuning]),
            "unseen": _group([outcome for outcome in linked if not outcome.seen_in_fine_tuning]),
        },
        "n_documents": len(documents),
        "n_mentions": sum(len(document.outcomes) for document in documents),
        "n_linked_mentions": len(linked),
        "by_threshold": scores_by_threshold(documents, reconcile),
    }


def calibration_error(answers: Sequence[tuple[float, bool]]) -> float | None:
    """Over equal-width bins of probability, the weighted mean gap between probability and accuracy."""
    gaps = [0.0] * N_CALIBRATION_BINS
    for probability, is_right in answers:
        gaps[min(int(probability * N_CALIBRATION_BINS), N_CALIBRATION_BINS - 1)] += probability - is_right
    return sum(map(abs, gaps)) / len(answers) if answers else None


class _Claim(NamedTuple):
    """A mention's best candidate, which is its link at any threshold up to `probability`."""

    probability: float
    is_right: bool


def scores_by_threshold(
    documents: Sequence[Evaluated], reconcile: Callable[[str], str]
) -> list[dict[str, Any]]:
    """Precision and recall at several values of the `threshold` setting, from one run."""
    outcomes = [outcome for document in documents for outcome in document.outcomes if outcome.gold]
    n_gold = sum(outcome.has_entity for outcome in outcomes)
    tasks = {
        "el": [claim for document in documents for claim in _detected_claims(document, reconcile)],
        "given": [_Claim(outcome.best[1], outcome.is_right) for outcome in outcomes if outcome.candidates],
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
    gold = {(outcome.start, outcome.end): outcome.gold for outcome in document.outcomes}
    for ent in example.predicted.ents:
        span = name_offsets(ent)
        # With `top_k = 0`, or from another component, a link comes without candidates.
        key, probability = (ent._.el_candidates or [(ent.kb_id_ or NIL, ent._.el_score or 1.0)])[0]
        if span in judged and key != NIL and gold.get(span) != "":
            yield _Claim(probability, reconcile(key) == gold.get(span))


def format_metrics(metrics: dict[str, Any]) -> str:
    """For a person to read: shares are percentages."""

    def percent(value: float | None) -> str:
        return "      -" if value is None else f"{100 * value:7.2f}"

    def scores(prefix: str, figures: dict[str, Any] = metrics) -> str:
        return "".join(percent(figures[f"{prefix}_{name}"]) for name in "prf")

    rows = [
        (f"Given spans ({metrics['n_linked_mentions']:,} with an entity)", ""),
        ("  accuracy", percent(metrics["el_accuracy"])),
        ("  macro accuracy", percent(metrics["el_macro_accuracy"])),
        ("  commonest sense", percent(metrics["commonest_sense_accuracy"])),
        ("  gold recall", percent(metrics["gold_recall"])),
        ("  mean candidates", f"{metrics['mean_candidates'] or 0:7.1f}"),
        ("  calibration error, with NIL", percent(metrics["calibration_error"])),
        ("  calibration error, linked only", percent(metrics["calibration_error_linked"])),
        ("End to end", "      P      R      F"),
        ("  links", scores("el")),
        ("  mentions", scores("el_mention")),
    ]
    rows += [("By threshold", f"{'end to end':>21}{'given spans':>24}"), ("", "      P      R      F   " * 2)]
    for row in metrics["by_threshold"]:
        rows.append((f"  {row['threshold']:.2f}", f"{scores('el', row)}   {scores('given', row)}"))
    for key, title in (("by_frequency", "By links to the entity"), ("by_fine_tuning", "In fine-tuning")):
        rows.append((title, "   acc.  mentions"))
        rows += [(f"  {name}", f"{percent(g['accuracy'])}{g['n']:10,}") for name, g in metrics[key].items()]
    return "\n".join(f"{label:<34}{value}".rstrip() for label, value in rows)


def _frequency_bin(frequency: int | None) -> str:
    if frequency is None:
        return _NOT_IN_KB
    return [name for name, least in _FREQUENCY_BINS.items() if least <= frequency][-1]


def _group(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    return {"accuracy": _accuracy(outcomes), "n": len(outcomes)}


def _accuracy(outcomes: Sequence[Outcome]) -> float | None:
    return _mean(outcome.is_right for outcome in outcomes)


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return sum(listed) / len(listed) if listed else None
