"""Documents with gold mentions, as fine-tuning reads them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spacy_el.catalog.evidence import Evidence, gather_evidence
from spacy_el.catalog.profiles import TopicSpace
from spacy_el.kb.records import NIL, NO_ENTITY
from spacy_el.linking.candidate_batch import with_answers
from spacy_el.linking.features.pairs import Context
from spacy_el.linking.linker import Linker
from spacy_el.linking.normalizing import normalize_mentions, write_out_surnames
from spacy_el.readers.annotated import AnnotatedSpan
from spacy_el.storage.ragged import Ragged
from spacy_el.storage.store import digest
from spacy_el.text.coreference import LongerNames
from spacy_el.text.passages import Document, Given, Passage, split_passages
from spacy_el.text.tags import BEGIN, IGNORE, INSIDE, OUTSIDE
from spacy_el.text.windows import cut_points
from spacy_el.training.collator import LabelledPassage
from spacy_el.training.masking import LeaveOneOut, MaskedCatalog

# About the size of a Wikipedia chunk.
_CHUNK_PIECES = 256


@dataclass(frozen=True)
class GoldDocument:
    """`document.spans` are those of `mentions`, in the order of the text.

    is_name: (n_mentions,) false for a link that is no mention to detect
    is_annotated: (n_words,) whether a word outside the mentions is known to be no name
    """

    document: Document
    mentions: Sequence[AnnotatedSpan]
    is_name: np.ndarray
    is_annotated: np.ndarray

    @cached_property
    def identity(self) -> str:
        """The same for the same text and links."""
        return digest(ascii((self.document.text, self.mentions)))

    def links(self) -> list[tuple[str, str]]:
        """(text, key) of each mention that has an entity."""
        text = self.document.text
        return [(text[m.start : m.end], m.entity) for m in self.mentions if m.entity not in (NIL, "")]


@dataclass(frozen=True)
class Counted:
    """The training documents of a run, which the linker's statistics include.

    together: all that they added, or None if the linker would know nothing without them
    """

    identities: Sequence[str] = ()
    together: LeaveOneOut | None = None


def chunks_of(passages: Sequence[Passage]) -> Ragged:
    ids = np.concatenate([np.zeros(0, np.int32), *(passage.pieces.ids for passage in passages)])
    shapes = np.concatenate([np.zeros(0, np.uint8), *(passage.pieces.shapes for passage in passages)])
    return Ragged(ids, np.array(cut_points(shapes, _CHUNK_PIECES, _CHUNK_PIECES)))


def evidence_of_document(
    space: TopicSpace, article: int, passages: Sequence[Passage], rows: np.ndarray
) -> Evidence:
    """rows: (n_mentions,) of the document's mentions"""
    starts = np.cumsum([0, *(len(passage.pieces.ids) for passage in passages)])
    places = [
        (number, start + first)
        for p, start in zip(passages, starts, strict=False)
        for number, first, _ in p.spans
    ]
    numbers, pieces = np.array(places, np.int64).reshape(-1, 2).T
    return gather_evidence(space, article, chunks_of(passages), pieces, rows[numbers], rows)


def label_document(
    linker: Linker, gold: GoldDocument, context: str, article: int | None, hidden: LeaveOneOut | None = None
) -> Iterator[tuple[Passage, LabelledPassage]]:
    """`article` is the document's number among those counted, or None if it added nothing to the counts.

    Its candidates are listed without its own statistics, or without those of `hidden`, which include them.
    """
    network, kb = linker.network, linker.catalog.kb
    passages = list(split_passages(gold.document, network.tokenizer, network.architecture, context))
    rows = np.array([kb.row(mention.entity) for mention in gold.mentions], np.int64)
    left_out = None
    # The paper's model has no topic space: it reads no counts, and could not learn a hidden entity.
    if article is not None and (space := linker.topic_space):
        counted = [(text, kb.row(key), 1) for text, key in gold.links()]
        left_out = LeaveOneOut(counted, [evidence_of_document(space, article, passages, rows)])
    catalog = MaskedCatalog(linker.catalog, masked) if (masked := hidden or left_out) else None
    type_of = {label: index for index, label in enumerate(network.labels)}
    # A scorer learns our own table's candidates too, so that the pipeline works without the given table.
    tables: list[Given | None] = [None] if network.architecture.has_scorer else []
    if gold.document.given is not None:
        tables.append(gold.document.given)
    longer_names = [LongerNames() for _ in tables]
    for passage in passages:
        numbers, firsts, lasts = np.array(passage.spans, np.int64).reshape(-1, 3).T
        mentions = [gold.mentions[number] for number in numbers.tolist()]
        answers = [_answer(linker, mention.entity) for mention in mentions]
        rankings = []
        for table, names in zip(tables if mentions else (), longer_names, strict=False):
            given = replace(passage, document=replace(gold.document, given=table)).given_mentions()
            for mention, number in zip(given, numbers.tolist(), strict=True):
                # The label stands in for the mention head, which learns it.
                mention.name_probability = float(gold.is_name[number])
            normalize_mentions(linker, passage, given)
            write_out_surnames(linker, names, given, (mention.label for mention in mentions))
            lists = linker.list_candidates([Context(passage.pieces.ids, given, names)], catalog)
            rankings.append(with_answers(lists, answers))
        labelled = LabelledPassage(
            pieces=passage.pieces,
            tags=_tags(passage, gold),
            first_pieces=firsts,
            last_pieces=lasts,
            types=np.array([type_of.get(mention.label, IGNORE) for mention in mentions], np.int64),
            rows=rows[numbers],
            texts=[gold.document.text[mention.start : mention.end] for mention in mentions],
            page_rows=np.unique(rows[rows >= 0]),
            evidence=left_out.evidence if left_out else (),
            rankings=rankings,
        )
        yield passage, labelled


def _answer(linker: Linker, key: str) -> frozenset[int | str] | None:
    row = linker.catalog.row(key)
    if linker.network.architecture.has_scorer and linker.catalog.is_entry(row):
        # The matcher answers for it, and the scorer would only learn that such names are NIL.
        return None
    identities: frozenset[int | str] = frozenset([key, row, *linker.catalog.edits.twins(row)])
    return identities - {NIL, NO_ENTITY} if key else None


def _tags(passage: Passage, gold: GoldDocument) -> np.ndarray:
    tags = np.where(gold.is_annotated[passage.word_of_piece], OUTSIDE, IGNORE)
    for number, first, last in passage.spans:
        if gold.is_name[number]:
            tags[first : last + 1] = INSIDE
            tags[first] = BEGIN
    return tags
