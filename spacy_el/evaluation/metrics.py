"""The figures of an evaluation. A figure with nothing in its denominator is None."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from spacy_el.evaluation.outcomes import Evaluated, Outcome
from spacy_el.evaluation.thresholds import scores_by_threshold
from spacy_el.kb.records import NIL
from spacy_el.pipeline.scorer import score_links

N_CALIBRATION_BINS = 10
_NOT_IN_KB = "not in the KB"
# Each bin's least number of links.
_FREQUENCY_BINS = {"0-9": 0, "10-99": 10, "100-999": 100, "1000+": 1000}


def compute_metrics(documents: Sequence[Evaluated], reconcile: Callable[[str], str]) -> dict[str, Any]:
    known = [one for document in documents for one in document.outcomes if one.gold]
    linked = [one for one in known if one.has_entity]
    by_document = (_accuracy([one for one in document.outcomes if one.has_entity]) for document in documents)
    answers = [{(one.start, one.end): one.best[0] for one in document.outcomes} for document in documents]
    return {
        **score_links((document.example for document in documents), answers, reconcile),
        "el_macro_accuracy": _mean(accuracy for accuracy in by_document if accuracy is not None),
        "commonest_sense_accuracy": _mean(one.commonest == one.gold for one in linked),
        "gold_recall": _mean(one.gold_is_a_candidate for one in linked),
        "mean_candidates": _mean(len(one.candidates) for one in linked),
        "calibration_error": calibration_error(
            [(one.score, one.answer == (one.gold if one.answerable else NIL)) for one in known]
        ),
        "calibration_error_linked": calibration_error([(one.best[1], one.is_right) for one in linked]),
        "by_frequency": {
            name: _group([one for one in linked if _frequency_bin(one.frequency) == name])
            for name in (_NOT_IN_KB, *_FREQUENCY_BINS)
        },
        "by_fine_tuning": {
            "seen": _group([one for one in linked if one.seen_in_fine_tuning]),
            "unseen": _group([one for one in linked if not one.seen_in_fine_tuning]),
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
    return _mean(one.is_right for one in outcomes)


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return sum(listed) / len(listed) if listed else None
