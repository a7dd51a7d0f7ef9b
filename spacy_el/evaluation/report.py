"""One HTML page of errors in their context, grouped by cause. Everything from the data is escaped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from html import escape

from spacy_el.evaluation.outcomes import Evaluated, Outcome
from spacy_el.kb.records import NIL
from spacy_el.pipeline.scorer import judged_predictions
from spacy_el.readers.annotated import ARTICLE_KEY

_CONTEXT_CHARACTERS = 100
_CANDIDATES_SHOWN = 3
_COLUMNS = ("Document", "Context", "Gold", "Predicted")
_HEAD = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Linking errors</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; margin: min(2rem, 4vw) }
pre { overflow-x: auto }
table { border-collapse: collapse; table-layout: fixed; width: 100% }
th, td { border-top: 1px solid #ccc; padding: .4rem .6rem; text-align: left; vertical-align: top }
td { overflow-wrap: anywhere }
th:nth-child(1) { width: 12% } th:nth-child(2) { width: 45% } th:nth-child(3) { width: 17% }
mark { background: #ffe08a; font-weight: 600 }
@media (max-width: 44rem) {
  pre { line-height: 1.6; white-space: pre-line }
  table, tbody, tr, td { display: block }
  tr { border-top: 1px solid #ccc; padding: .5rem 0 }
  tr:first-child, td:empty { display: none }
  td { border: 0; padding: .1rem 0 }
  td::before { color: #555; content: attr(data-column) ": "; font-weight: 600 }
}
</style></head><body>
<h1>Linking errors</h1>
"""


class Cause(Enum):
    """Each value is a heading and what falls under it."""

    SPAN_MISSED = ("Span missed", "End to end, no detected mention has the gold span.")
    SPAN_SPURIOUS = ("Span not in the gold", "End to end, a detected mention has no gold span.")
    WRONG_LINK = (
        "Wrong only end to end",
        "The span was found and linked wrongly, though it is linked rightly among the given spans.",
    )
    UNKNOWN_ENTITY = (
        "Gold not in the knowledge base",
        "The linker has no entity with this id. Correct the id, or add the entity.",
    )
    NOT_A_CANDIDATE = (
        "Gold not a candidate",
        "On the given span, the gold entity was not among the candidates.",
    )
    WRONG_CANDIDATE = ("Wrong candidate", "On the given span, another candidate beat the gold entity.")
    NIL = (
        "NIL",
        "On the given span, NIL beat the right candidate, or a mention without an entity was linked.",
    )


@dataclass(frozen=True)
class Mistake:
    cause: Cause
    start: int
    end: int
    gold: str
    predicted: Sequence[str]


def find_mistakes(document: Evaluated) -> Iterator[Mistake]:
    """Detection and linking are judged apart, so a mention can have one mistake of each."""
    example = document.example
    text = example.reference.text
    detected = judged_predictions(example.predicted, example.reference)
    for outcome in document.outcomes:
        if (outcome.start, outcome.end) not in detected:
            near = [
                f"“{text[start:end]}”"
                for start, end in detected
                if start < outcome.end and outcome.start < end
            ]
            yield Mistake(Cause.SPAN_MISSED, outcome.start, outcome.end, outcome.gold, near)
        if cause := _linking_cause(outcome):
            ranked = [(NIL, outcome.score)] * (outcome.answer == NIL) + list(
                outcome.candidates[:_CANDIDATES_SHOWN]
            )
            yield Mistake(
                cause, outcome.start, outcome.end, outcome.gold, [f"{key} {p:.2f}" for key, p in ranked]
            )
        elif (
            outcome.gold
            and (key := detected.get((outcome.start, outcome.end)))
            and document.reconcile(key) != outcome.gold
        ):
            yield Mistake(Cause.WRONG_LINK, outcome.start, outcome.end, outcome.gold, [key])
    gold_spans = {(outcome.start, outcome.end) for outcome in document.outcomes}
    for (start, end), key in detected.items():
        if (start, end) not in gold_spans:
            yield Mistake(Cause.SPAN_SPURIOUS, start, end, "", [key])


def render_report(documents: Sequence[Evaluated], summary: str) -> str:
    rows: dict[Cause, list[str]] = {cause: [] for cause in Cause}
    for number, document in enumerate(documents, 1):
        reference = document.example.reference
        name, text = str(reference.user_data.get(ARTICLE_KEY, number)), reference.text
        for mistake in find_mistakes(document):
            rows[mistake.cause].append(_row(name, text, mistake))
    parts = [_HEAD, "<ul>"]
    parts += [f'<li><a href="#{c.name.lower()}">{c.value[0]}</a>: {len(rows[c]):,}</li>' for c in Cause]
    parts.append(f"</ul><pre>{escape(summary)}</pre>")
    for cause in Cause:
        heading, meaning = cause.value
        parts.append(f'<h2 id="{cause.name.lower()}">{heading} ({len(rows[cause]):,})</h2><p>{meaning}</p>')
        if rows[cause]:
            header = "<tr>" + "".join(f"<th>{column}</th>" for column in _COLUMNS) + "</tr>"
            parts += ["<table>", header, *rows[cause], "</table>"]
    return "\n".join([*parts, "</body></html>\n"])


def _linking_cause(outcome: Outcome) -> Cause | None:
    if outcome.has_entity and not outcome.is_right:
        if outcome.gold_is_a_candidate:
            return Cause.WRONG_CANDIDATE
        return Cause.UNKNOWN_ENTITY if outcome.frequency is None else Cause.NOT_A_CANDIDATE
    return Cause.NIL if outcome.gold and outcome.answer != outcome.gold else None


def _row(name: str, text: str, mistake: Mistake) -> str:
    start, end = mistake.start, mistake.end
    before, after = text[max(start - _CONTEXT_CHARACTERS, 0) : start], text[end : end + _CONTEXT_CHARACTERS]
    context = f"{escape(before)}<mark>{escape(text[start:end])}</mark>{escape(after)}"
    cells = (escape(name), context, escape(mistake.gold), "<br>".join(map(escape, mistake.predicted)))
    named = zip(_COLUMNS, cells, strict=True)
    return (
        "<tr>" + "".join(f'<td dir="auto" data-column="{name}">{cell}</td>' for name, cell in named) + "</tr>"
    )
