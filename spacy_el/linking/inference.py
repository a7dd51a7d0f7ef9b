"""The one path from documents to links: encode, detect, normalise, propose, score and decide."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch
from torch import Tensor

from spacy_el.kb.records import NIL
from spacy_el.linking.beliefs import Beliefs, scorer_beliefs
from spacy_el.linking.candidate_batch import stack_lists
from spacy_el.linking.deciding import decide, likeliest_type
from spacy_el.linking.detection import detect_mentions
from spacy_el.linking.features.pairs import Context
from spacy_el.linking.linker import Linker
from spacy_el.linking.listed.choosing import Choices, listed_probabilities
from spacy_el.linking.listed.claims import list_choices
from spacy_el.linking.normalizing import normalize_mentions, write_out_surnames
from spacy_el.linking.results import DocumentLinks, Link, LinkSettings
from spacy_el.linking.tickers import untagged_tickers
from spacy_el.model.batch import EncoderOutput, Spans
from spacy_el.readers.annotated import DEFAULT_LABEL
from spacy_el.text.layout import PieceBatch, lay_out
from spacy_el.text.mentions import Mention
from spacy_el.text.passages import Document, Passage, split_passages
from spacy_el.text.windows import WindowedText
from spacy_el.workers import batches_by_size

BATCH_PIECES = 6144
# Mentions that are ranked together attend to one another, at a cost that grows with their square.
_BATCH_MENTIONS, _MAX_CONTEXT_MENTIONS = 256, 512
# glibc takes no account of a block over 32 MiB.
_LARGEST_BLOCK_BYTES = 31 * 2**20

Encode = Callable[[Sequence[WindowedText], PieceBatch], Tensor]


@dataclass(frozen=True)
class Weighed:
    """Some mentions, with the type head's probabilities and the scorer's beliefs.

    `choices` are those of the `claimed` ones, which may mean a user's entities.
    """

    mentions: Sequence[Mention]
    types: Sequence[dict[str, float]]
    beliefs: list[Beliefs]
    claimed: Sequence[int] = ()
    choices: Choices | None = None


@torch.inference_mode()
def link_documents(
    linker: Linker, documents: Sequence[Document], settings: LinkSettings, encode: Encode | None = None
) -> list[DocumentLinks]:
    """`encode` stands in for the network's encoder, as a cache of its outputs does."""
    _keep_freed_memory()
    # A span stays NIL if its document has no pieces at all.
    found = {
        id(document): DocumentLinks(
            [Link(*span, DEFAULT_LABEL, NIL, 1.0, (), 1.0, NIL) for span in document.spans], []
        )
        for document in documents
    }
    for passages, output in encoded_batches(linker, documents, settings, encode):
        mentions = find_mentions(linker, passages, output)
        links = (
            link
            for batch in weigh_mentions(linker, passages, mentions, output, settings)
            for link in decide(linker, batch.mentions, batch.types, _final_beliefs(batch), settings)
        )
        for passage, of_passage in zip(passages, mentions, strict=True):
            for mention, link in zip(of_passage, links, strict=False):
                if mention.number is not None:
                    found[id(passage.document)].given[mention.number] = link
                # What only the spotter found is a name only if it links.
                elif passage.document.detect and not (mention.is_tentative and link.entity == NIL):
                    found[id(passage.document)].detected.append(link)
    return [found[id(document)] for document in documents]


@cache
def _keep_freed_memory() -> None:
    """glibc keeps twice the largest block that was freed. Otherwise it maps each batch's memory anew."""
    np.empty(_LARGEST_BLOCK_BYTES, np.uint8)


def encoded_batches(
    linker: Linker, documents: Iterable[Document], settings: LinkSettings, encode: Encode | None = None
) -> Iterator[tuple[list[Passage], EncoderOutput]]:
    network = linker.network
    passages = (
        passage
        for document in documents
        for passage in split_passages(document, network.tokenizer, network.architecture, settings.context)
        if document.detect or passage.spans
    )
    for batch in batches_by_size(passages, _n_pieces, BATCH_PIECES, is_limit=True):
        yield batch, _encode(linker, batch, encode)


def find_mentions(linker: Linker, passages: Sequence[Passage], output: EncoderOutput) -> list[list[Mention]]:
    """Those of each passage, ready to be looked up."""
    found = detect_mentions(linker, passages, output)
    for passage, mentions in zip(passages, found, strict=True):
        normalize_mentions(linker, passage, mentions)
        if tickers := untagged_tickers(linker, passage, mentions):
            normalize_mentions(linker, passage, tickers)
            mentions[:] = sorted([*mentions, *tickers], key=lambda mention: (mention.start, mention.end))
    return found


def _encode(linker: Linker, passages: Sequence[Passage], encode: Encode | None) -> EncoderOutput:
    network, texts = linker.network, [passage.pieces for passage in passages]
    pieces = lay_out(texts, network.tokenizer, network.device).to(network.device)
    shared = [
        p.document.word_vectors[p.word_of_piece] for p in passages if p.document.word_vectors is not None
    ]
    if shared:
        return network(pieces, torch.from_numpy(np.concatenate(shared)).to(network.device))
    return network(pieces, encode(texts, pieces) if encode else None)


def weigh_mentions(
    linker: Linker,
    passages: Sequence[Passage],
    mentions: Sequence[Sequence[Mention]],
    output: EncoderOutput,
    settings: LinkSettings,
) -> Iterator[Weighed]:
    """All mentions of all passages, in batches."""
    network = linker.network
    starts = np.cumsum([0, *(len(passage.pieces.ids) for passage in passages)]).tolist()
    contexts = [
        (
            start,
            Context(
                passage.pieces.ids, of_passage[first : first + _MAX_CONTEXT_MENTIONS], passage.longer_names
            ),
        )
        for start, passage, of_passage in zip(starts, passages, mentions, strict=False)
        for first in range(0, len(of_passage), _MAX_CONTEXT_MENTIONS)
    ]
    every = [mention for of_passage in mentions for mention in of_passage]
    places = [
        (start + mention.first_piece, start + mention.last_piece)
        for start, c in contexts
        for mention in c.mentions
    ]
    firsts, lasts = torch.tensor(places, dtype=torch.int64, device=network.device).view(-1, 2).T
    vectors = network.span_vectors(output, firsts, lasts)
    types = [{DEFAULT_LABEL: 1.0}] * len(every)
    if network.labels:
        probabilities = network.type_logits(output, firsts, lasts).float().softmax(dim=1).tolist()
        types = [dict(zip(network.labels, row, strict=True)) for row in probabilities]
    remaining = map(likeliest_type, types)
    for passage, of_passage in zip(passages, mentions, strict=True):
        write_out_surnames(linker, passage.longer_names, of_passage, remaining)
    searched = iter(linker.search_candidates(every, vectors, settings.candidates))
    widened = (
        replace(context, searched=[next(searched) for _ in context.mentions]) for _, context in contexts
    )
    part = slice(0, 0)
    for batch in batches_by_size(
        widened, lambda context: len(context.mentions), _BATCH_MENTIONS, is_limit=True
    ):
        part = slice(part.stop, part.stop + sum(len(context.mentions) for context in batch))
        spans = Spans(output, firsts[part], lasts[part])
        weighed = Weighed(every[part], types[part], _score(linker, batch, spans, vectors[part], settings))
        if linker.gazetteer is not None:
            claimed, choices = list_choices(linker, batch, weighed.beliefs, spans, vectors[part])
            weighed = replace(weighed, claimed=claimed, choices=choices)
        yield weighed


def _score(
    linker: Linker, contexts: Sequence[Context], spans: Spans, vectors: Tensor, settings: LinkSettings
) -> list[Beliefs]:
    mentions = [mention for context in contexts for mention in context.mentions]
    has_table = any(mention.name.given is not None for mention in mentions)
    if linker.catalog.has_only_entries and linker.network.architecture.has_scorer and not has_table:
        return [Beliefs()] * len(mentions)
    lists = linker.list_candidates(contexts)
    logits = linker.network.candidate_logits(spans, vectors, stack_lists([lists]).to(vectors.device))
    beliefs = scorer_beliefs(linker, lists, logits, settings.top_k)
    # The scorer takes every mention for a name, which a spot need not be.
    return [
        Beliefs() if mention.is_tentative else belief
        for mention, belief in zip(mentions, beliefs, strict=True)
    ]


def _final_beliefs(weighed: Weighed) -> list[Beliefs]:
    beliefs = list(weighed.beliefs)
    if weighed.choices is not None:
        for number, listed in zip(weighed.claimed, listed_probabilities(weighed.choices), strict=True):
            beliefs[number] = beliefs[number].beside(listed)
    return beliefs


def _n_pieces(passage: Passage) -> int:
    return sum(window.end - window.start + len(window.lead) for window in passage.pieces.windows)
