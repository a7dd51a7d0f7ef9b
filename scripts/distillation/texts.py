"""Draws batches of documents, sentences, news items, lists and posts from converted corpora."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from other_languages import in_other_orthography

from distillation.rewriting import as_list, as_post, similar_pieces, with_similar_pieces
from spacy_el.kb.records import ANY_LANGUAGE
from spacy_el.linking.linker import Linker
from spacy_el.model.batch import Batch
from spacy_el.text.pieces import CONTINUES_WORD, STARTS_SENTENCE
from spacy_el.text.tags import IGNORE, INSIDE
from spacy_el.text.windows import WindowedText, cut_windows, lead_of
from spacy_el.training.collator import LabelledPassage, plain_batch
from spacy_el.training.pretrain.array_corpus import ArrayCorpus
from spacy_el.training.pretrain.line_breaks import with_headline, with_other_ends, wrapped
from spacy_el.training.pretrain.variation import recased

# Each kind's share of the pieces. A news item is a text from JSONL.
KIND_SHARES = {"document": 0.66, "sentence": 0.15, "news item": 0.09, "list": 0.05, "post": 0.05}
_MAX_CHUNKS_IN_DOCUMENT = 5
# The share of the texts that get other pieces: the more, the less of the vocabulary a corpus has.
_SWAPPED_SHARE, _MULTILINGUAL_SWAPPED_SHARE = 0.06, 0.3
# Users give spans that are no names, too.
_PIECES_PER_RANDOM_SPAN, _MAX_SPAN_WORDS = 32, 3


class CorpusTexts:
    def __init__(self, corpus: ArrayCorpus, teacher: Linker) -> None:
        self.parts, self.teacher = corpus.parts, teacher
        network = teacher.network
        self.is_multilingual = network.language == ANY_LANGUAGE
        self.similar = similar_pieces(network.encoder.piece_embeddings.detach(), corpus.piece_counts)
        assert teacher.topic_space is not None
        self.piece_weights = teacher.topic_space.piece_weights
        # The last entry serves IGNORE.
        known = [
            network.labels.index(label) if label in network.labels else IGNORE for label in corpus.labels
        ]
        self.type_numbers = np.array([*known, IGNORE])

        offsets = self.parts["article_chunk_offsets"]
        self.article_ends = np.repeat(offsets[1:], np.diff(offsets))
        self.chunks = np.flatnonzero(np.diff(self.parts["chunk_offsets"]))
        news = self.chunks[np.repeat(corpus.is_linked_text, np.diff(offsets))[self.chunks]]
        self.news_chunks = news if len(news) else self.chunks

    def text(self, kind: str, rng: np.random.Generator) -> LabelledPassage:
        network = self.teacher.network
        chunks = self.news_chunks if kind == "news item" else self.chunks
        chunk = int(chunks[rng.integers(len(chunks))])
        n_chunks = int(rng.integers(1, _MAX_CHUNKS_IN_DOCUMENT + 1)) if kind == "document" else 1
        stop = min(chunk + n_chunks, self.article_ends[chunk])
        if kind in ("sentence", "post"):
            passage = with_other_ends(self._sentence(chunk, rng), rng)
        else:
            passage = self._stretch(*self.parts["chunk_offsets"][[chunk, stop]])
        if kind == "list":
            passage = as_list(passage, network.tokenizer, rng)
        elif kind == "post":
            passage = as_post(passage, network.tokenizer, rng)
        else:
            passage = wrapped(with_headline(passage, rng), rng)
        # Only a recogniser marks all names, so other tags are left to the teacher.
        if not self.parts["recognised"][chunk:stop].all():
            passage = replace(passage, tags=np.full_like(passage.tags, IGNORE))

        weights = self.piece_weights[passage.pieces.ids]
        shapes = recased(passage.pieces.shapes, weights, rng)
        if self.is_multilingual:
            shapes = in_other_orthography(shapes, weights, rng)
        if rng.random() < (_MULTILINGUAL_SWAPPED_SHARE if self.is_multilingual else _SWAPPED_SHARE):
            passage = with_similar_pieces(passage, self.similar, rng)
        ids = passage.pieces.ids
        lead = lead_of(ids, shapes, "lead", network.architecture.lead_pieces)
        windows = cut_windows(shapes, lead, network.architecture, at_start=True)
        return _with_random_spans(replace(passage, pieces=WindowedText(ids, shapes, windows)), rng)

    def _sentence(self, chunk: int, rng: np.random.Generator) -> LabelledPassage:
        start, end = self.parts["chunk_offsets"][chunk : chunk + 2]
        shapes, tags = self.parts["shapes"][start:end], self.parts["tags"][start:end]
        starts = np.flatnonzero((shapes & STARTS_SENTENCE > 0) & (tags != INSIDE))
        bounds = start + np.union1d(starts, [0, len(tags)])
        number = rng.integers(len(bounds) - 1)
        return self._stretch(bounds[number], bounds[number + 1])

    def _stretch(self, start: int, end: int) -> LabelledPassage:
        parts = self.parts
        mentions = np.arange(*parts["first_pieces"].searchsorted([start, end]))
        mentions = mentions[parts["last_pieces"][mentions] < end]
        return LabelledPassage(
            pieces=WindowedText(parts["ids"][start:end].astype(np.int64), parts["shapes"][start:end], ()),
            tags=parts["tags"][start:end],
            first_pieces=parts["first_pieces"][mentions] - start,
            last_pieces=parts["last_pieces"][mentions] - start,
            types=self.type_numbers[parts["types"][mentions]],
            rows=parts["rows"][mentions],
            texts=[""] * len(mentions),
            page_rows=mentions[:0],
            evidence=(),
            rankings=(),
        )


def _with_random_spans(passage: LabelledPassage, rng: np.random.Generator) -> LabelledPassage:
    shapes = passage.pieces.shapes
    bounds = np.append(np.flatnonzero(shapes & CONTINUES_WORD == 0), len(shapes))
    n_spans = rng.poisson(len(shapes) / _PIECES_PER_RANDOM_SPAN)
    firsts = rng.integers(len(bounds) - 1, size=n_spans)
    stops = np.minimum(firsts + rng.integers(1, _MAX_SPAN_WORDS + 1, size=n_spans), len(bounds) - 1)
    return replace(
        passage,
        first_pieces=np.append(passage.first_pieces, bounds[firsts]),
        last_pieces=np.append(passage.last_pieces, bounds[stops] - 1),
        types=np.append(passage.types, np.full(n_spans, IGNORE)),
    )


@dataclass(frozen=True)
class MixedBatches:
    """Each corpus gives an equal share of the texts. A batch depends on its index alone."""

    corpora: Sequence[CorpusTexts]
    n_pieces: int
    device: torch.device

    def batch(self, index: int) -> Batch:
        rng, passages = np.random.default_rng(index), []
        for kind, share in KIND_SHARES.items():
            n_left = share * self.n_pieces
            while n_left > 0:
                passages.append(self.corpora[rng.integers(len(self.corpora))].text(kind, rng))
                n_left -= len(passages[-1].tags)
        return plain_batch(self.corpora[0].teacher, passages, self.device)
