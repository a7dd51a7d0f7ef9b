"""Links documents: encodes their passages in batches of bounded size, finds mentions and ranks candidates."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from spacy_el.kb.records import NIL
from spacy_el.linking.detection import find_mentions
from spacy_el.linking.linker import Linker
from spacy_el.linking.near_matches import with_near_matches
from spacy_el.linking.ranking import rank
from spacy_el.linking.results import DocumentLinks, Link, Verdict
from spacy_el.linking.short_names import follow_long_names
from spacy_el.model.network import Reading
from spacy_el.readers.annotated import DEFAULT_LABEL
from spacy_el.text.layout import PieceBatch, lay_out
from spacy_el.text.mentions import Occurrence
from spacy_el.text.passages import Document, Passage, split_passages
from spacy_el.text.windows import WindowedText

BATCH_PIECES = 6144

Encode = Callable[[Sequence[WindowedText], PieceBatch], Tensor]


@dataclass(frozen=True)
class LinkSettings:
    candidates: str = "aliases"
    context: str = "lead"
    threshold: float | None = None
    # How many candidates a link keeps; None is all.
    top_k: int | None = None


@torch.no_grad()
def link_documents(
    linker: Linker, documents: Sequence[Document], settings: LinkSettings, encode: Encode | None = None
) -> list[DocumentLinks]:
    """`encode` stands in for the network's encoder, as a cache of its outputs does."""
    network = linker.network
    found: dict[int, tuple[list[Occurrence], list[Verdict]]] = {id(one): ([], []) for one in documents}
    passages = (
        passage
        for document in documents
        for passage in split_passages(document, network.tokenizer, network.architecture, settings.context)
        if document.detect or passage.spans
    )
    for batch in _batches(passages):
        reading = _read(linker, batch, encode)
        by_passage = np.split(
            reading.tag_logits.float().cpu().numpy(), np.cumsum([len(one.pieces.ids) for one in batch[:-1]])
        )
        mentions = [find_mentions(linker, *pair) for pair in zip(batch, by_passage, strict=True)]
        verdicts = iter(_judge(linker, batch, mentions, reading, settings))
        for passage, own in zip(batch, mentions, strict=True):
            found[id(passage.document)][0].extend(own)
            found[id(passage.document)][1].extend(islice(verdicts, len(own)))
    return [_decide(linker, document, *found[id(document)], settings) for document in documents]


def _batches(passages: Iterable[Passage]) -> Iterator[list[Passage]]:
    batch: list[Passage] = []
    size = 0
    for passage in passages:
        n_pieces = sum(window.end - window.start + len(window.lead) for window in passage.pieces.windows)
        if batch and size + n_pieces > BATCH_PIECES:
            yield batch
            batch, size = [], 0
        batch.append(passage)
        size += n_pieces
    if batch:
        yield batch


def _read(linker: Linker, passages: Sequence[Passage], encode: Encode | None) -> Reading:
    network, texts = linker.network, [passage.pieces for passage in passages]
    pieces = lay_out(texts, network.tokenizer).to(network.device)
    shared = [
        p.document.word_vectors[p.word_of_piece] for p in passages if p.document.word_vectors is not None
    ]
    if shared:
        return network(pieces, torch.from_numpy(np.concatenate(shared)).to(network.device))
    return network(pieces, encode(texts, pieces) if encode else None)


def _judge(
    linker: Linker,
    passages: Sequence[Passage],
    mentions: Sequence[Sequence[Occurrence]],
    reading: Reading,
    settings: LinkSettings,
) -> list[Verdict]:
    """One verdict for each mention of each passage."""
    network = linker.network
    if not (every := [mention for own in mentions for mention in own]):
        return []
    starts = np.cumsum([0, *(len(passage.pieces.ids) for passage in passages[:-1])])
    places = np.array([(mention.first_piece, mention.last_piece) for mention in every])
    places += np.repeat(starts, [len(own) for own in mentions])[:, None]
    firsts, lasts = torch.from_numpy(places).to(network.device).T
    spans = network.span_vectors(reading, firsts, lasts)
    labels = [DEFAULT_LABEL] * len(every)
    if network.labels:
        best = network.type_logits(reading, firsts, lasts).argmax(dim=1)
        labels = [network.labels[index] for index in best.tolist()]
    searched = iter(linker.search_candidates(every, spans, settings.candidates))
    lists = [
        linker.list_candidates(
            passage.pieces.ids,
            own,
            longer_names=passage.longer_names,
            searched=list(islice(searched, len(own))),
        )
        for passage, own in zip(passages, mentions, strict=True)
        if own
    ]
    return with_near_matches(linker, every, list(rank(linker, lists, spans, labels, settings.top_k)))


def _decide(
    linker: Linker,
    document: Document,
    mentions: Sequence[Occurrence],
    verdicts: list[Verdict],
    settings: LinkSettings,
) -> DocumentLinks:
    follow_long_names(document, mentions, verdicts)
    # A span stays NIL if its document has no pieces at all.
    links = DocumentLinks([Link(*span, DEFAULT_LABEL, NIL, 1.0, (), 1.0, NIL) for span in document.spans], [])
    for mention, (label, ranked, nil_score, commonest) in zip(mentions, verdicts, strict=True):
        ranked = linker.catalog.edits.with_twins_summed(ranked)
        entity, score = NIL, nil_score
        if ranked and ranked[0][1] >= (nil_score if settings.threshold is None else settings.threshold):
            entity, score = ranked[0]
            if linker.catalog.has_listed_entities or linker.catalog.edits.added:
                label = linker.catalog.label(linker.catalog.row(entity)) or label
        link = Link(
            mention.start, mention.end, label, entity, score, ranked[: settings.top_k], nil_score, commonest
        )
        if mention.number is not None:
            links.given[mention.number] = link
        elif document.detect:
            links.detected.append(link)
    return links
