"""Annotated text to spaCy's Doc, and the gold annotations back out of one."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_el.convert.tokenizing import make_docs
from spacy_el.readers.annotated import ARTICLE_KEY, CANDIDATES_KEY, LINKS_KEY, AnnotatedSpan, AnnotatedText

Offsets = tuple[int, int]
Candidates = dict[Offsets, list[tuple[str, float]]]


def make_doc(annotated: AnnotatedText, nlp: Language) -> Doc:
    """Tokens are split where a mention starts or ends inside one.

    Of mentions that overlap, the longest is an entity and the others go in `doc.spans[LINKS_KEY]`.
    """
    tokens = annotated.tokens
    if tokens is None:
        (words,) = make_docs(nlp, [annotated.text])
        tokens = tuple((word.idx, word.idx + len(word)) for word in words if not word.is_space)
    edges = sorted({edge for mention in annotated.mentions for edge in mention[:2]})
    doc = _doc_of_tokens(nlp, annotated, _split_at(tokens, edges))
    starts = {token.idx: token.i for token in doc}
    ends = {token.idx + len(token): token.i + 1 for token in doc}
    entities, nested = (
        [Span(doc, starts[span.start], ends[span.end], span.label, kb_id=span.entity) for span in group]
        for group in _without_overlaps(annotated.mentions)
    )
    doc.set_ents(entities, default="outside" if annotated.exhaustive else "missing")
    if nested:
        doc.spans[LINKS_KEY] = nested
    doc.user_data[ARTICLE_KEY] = annotated.id
    return doc


def gold_mentions(reference: Doc) -> list[AnnotatedSpan]:
    """The reference's entities in order, by character offsets."""
    return [AnnotatedSpan(ent.start_char, ent.end_char, ent.kb_id_, ent.label_) for ent in reference.ents]


def given_candidates(reference: Doc) -> Candidates | None:
    """Keys and weights by character offsets, sorted by key. None where the document has no table."""
    stored = reference.user_data.get(CANDIDATES_KEY)
    if stored is None:
        return None
    return {
        (start, end): sorted((key, float(weight)) for key, weight in pairs) for start, end, pairs in stored
    }


def set_candidates(reference: Doc, candidates: Mapping[Offsets, Iterable[tuple[str, float]]]) -> None:
    # Sorted by key, because PPRforNED lists the gold entity first.
    reference.user_data[CANDIDATES_KEY] = [
        [start, end, [[key, float(weight)] for key, weight in sorted(pairs)]]
        for (start, end), pairs in sorted(candidates.items())
    ]


def _split_at(tokens: Iterable[Offsets], edges: Sequence[int]) -> list[Offsets]:
    split: list[Offsets] = []
    for start, end in tokens:
        split += pairwise([start, *edges[bisect_right(edges, start) : bisect_right(edges, end - 1)], end])
    return split


def _doc_of_tokens(nlp: Language, annotated: AnnotatedText, tokens: Sequence[Offsets]) -> Doc:
    """As in spaCy, a token owns one space after it, and other white space is a token."""
    text = annotated.text
    words, spaces, starts, position = [], [], [], 0
    for start, end in [*tokens, (len(text), len(text))]:
        for first, last in ((position, start), (start, end)):
            if first < last:
                words.append(text[first:last])
                starts.append(first)
                spaces.append(last == end and text[last : last + 1] == " ")
        position = end + (text[end : end + 1] == " ")
    sentence_starts: list[bool | int | None] | None = None
    if annotated.sentence_starts is not None:
        known = {0, *annotated.sentence_starts}
        sentence_starts = [start in known for start in starts]
    return Doc(nlp.vocab, words=words, spaces=spaces, sent_starts=sentence_starts)


def _without_overlaps(mentions: Sequence[AnnotatedSpan]) -> tuple[list[AnnotatedSpan], list[AnnotatedSpan]]:
    taken = bytearray(max((mention.end for mention in mentions), default=0))
    kept, others = [], []
    # Sorting is stable, so of two on one span the first is kept.
    for mention in sorted(dict.fromkeys(mentions), key=lambda span: (span.start - span.end, span.start)):
        if any(taken[mention.start : mention.end]):
            others.append(mention)
        else:
            taken[mention.start : mention.end] = b"\1" * (mention.end - mention.start)
            kept.append(mention)
    return sorted(kept), sorted(others)
