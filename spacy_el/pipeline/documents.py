"""spaCy's docs and examples as the plain documents that linking and training read."""

from collections.abc import Sequence
from math import isfinite

import numpy as np
from spacy.attrs import ENT_IOB, IDX, LENGTH
from spacy.tokens import Doc
from spacy.training import Example

from spacy_el.convert.gold_docs import given_candidates, gold_mentions
from spacy_el.errors import UserError
from spacy_el.readers.annotated import LINKS_KEY, AnnotatedSpan
from spacy_el.text.passages import Document, Given
from spacy_el.training.finetune.gold import GoldDocument


def plain_document(
    doc: Doc, spans: Sequence[tuple[int, int]] = (), *, detect: bool = False, given: Given | None = None
) -> Document:
    starts, lengths = doc.to_array([IDX, LENGTH]).astype(np.int64).reshape(-1, 2).T
    return Document(doc.text, starts, starts + lengths, spans, detect, given)


def check_given(document: Document) -> None:
    """Refuse spans outside the text, candidates without an id, and weights that would spoil every score."""
    for span in document.spans:
        if not 0 <= span[0] <= span[1] <= len(document.text):
            raise UserError(f"The span {span} is not within a text of {len(document.text)} characters.")
    for span, candidates in (document.given or {}).items():
        for key, weight in candidates:
            if not isinstance(key, str) or not key:
                raise UserError(f"The span {span} has the candidate {key!r}. Give an entity's id, as text.")
            if not isfinite(float(weight)):
                raise UserError(
                    f"The candidate {key!r} of the span {span} has the weight {weight}. Give a finite number."
                )


def gold_document(example: Example) -> GoldDocument:
    """The reference's annotations on the predicted doc's words."""
    reference = example.reference
    names = gold_mentions(reference)
    links = [
        AnnotatedSpan(span.start_char, span.end_char, span.kb_id_)
        for span in reference.spans.get(LINKS_KEY, ())
    ]
    flagged = sorted([*((mention, True) for mention in names), *((link, False) for link in links)])
    mentions = [mention for mention, _ in flagged]
    given = given_candidates(reference)
    if example.predicted.text != reference.text:
        moved = {(m.start, m.end): _aligned(example, m) for m in mentions}
        mentions = [AnnotatedSpan(*moved[m.start, m.end], m.entity, m.label) for m in mentions]
        given = given and {moved[span]: candidates for span, candidates in given.items() if span in moved}
    document = plain_document(example.predicted, [(m.start, m.end) for m in mentions], given=given)
    check_given(document)
    is_name = np.array([is_name for _, is_name in flagged], bool)
    return GoldDocument(document, mentions, is_name, _is_annotated(example, document))


def _is_annotated(example: Example, document: Document) -> np.ndarray:
    starts, tags = example.reference.to_array([IDX, ENT_IOB]).astype(np.int64).reshape(-1, 2).T
    if tags.all() or not tags.any():
        return np.full(len(document.word_starts), tags.any())
    if document.text != example.reference.text:
        return np.array([tags[aligned].all() for aligned in example.alignment.x2y], bool)
    return tags[starts.searchsorted(document.word_starts, side="right") - 1] != 0


def _aligned(example: Example, mention: AnnotatedSpan) -> tuple[int, int]:
    """spaCy lets the two texts differ in white space and case."""
    span = example.reference.char_span(mention.start, mention.end)
    assert span is not None
    tokens = example.alignment.y2x[span.start : span.end].ravel()
    found = example.predicted[int(tokens.min()) : int(tokens.max()) + 1] if len(tokens) else None
    return (0, 0) if found is None else (found.start_char, found.end_char)
