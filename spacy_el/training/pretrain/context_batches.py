"""The paper's batches: contexts shuffled over the whole corpus, with noise and shared candidates."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import torch

from spacy_el.errors import UserError
from spacy_el.linking.linker import Linker
from spacy_el.model.batch import Batch
from spacy_el.storage.ragged import Ragged
from spacy_el.text.tags import INSIDE
from spacy_el.text.windows import Window, WindowedText, cut_points
from spacy_el.training.collator import LabelledPassage, n_learnable, training_batch
from spacy_el.training.pretrain.array_corpus import ArrayCorpus
from spacy_el.training.settings import Learning, Plan

# Contexts are sorted by length within this many batches, so that little is padding.
_POOL_BATCHES = 32
# Each use of random numbers has its own stream.
_ORDER, _POOL, _BATCH, _PLACES = range(4)

# From the links' first pieces, their end pieces and the texts' least sizes, to the texts' starts and sizes.
_Placement = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class ContextBatches:
    """An endless series of batches, each a pure function of the seed and its index."""

    def __init__(
        self, corpus: ArrayCorpus, linker: Linker, learning: Learning, plan: Plan, device: torch.device
    ) -> None:
        self.corpus, self.linker, self.device = corpus, linker, device
        self.learning, self.plan = learning, plan
        place: _Placement = _centred_texts
        if plan.long_text_share:
            place = partial(_varied_texts, plan, linker.network.architecture.max_pieces - 2)
        self.starts, self.ends, self.articles = context_ranges(
            corpus,
            corpus.training,
            plan.pieces_around_links,
            n_learnable(linker),
            guessed=plan.guessed_links,
            place=place,
        )
        if not len(self.starts):
            raise UserError("The corpus has no text with links to train on. Convert a larger dump.")
        self._epoch, self._order = 0, self._shuffled(0)
        self.batches_per_epoch = -(-len(self._order) // plan.texts_per_batch)

    @cached_property
    def rows(self) -> np.ndarray:
        """(n_contexts,) the entity of the link that each context lies around."""
        corpus, guessed = self.corpus, self.plan.guessed_links
        article_of_chunk = _chunks_of(corpus, corpus.training)[1]
        links, _ = _links_in(corpus, article_of_chunk, n_learnable(self.linker), guessed=guessed)
        return corpus.gold_rows(links, guessed=guessed)

    def batch(self, index: int) -> Batch:
        chosen = self.contexts(index)
        rng = np.random.default_rng([self.plan.seed, _BATCH, index])
        return self.assemble(self.starts[chosen], self.ends[chosen], self.articles[chosen], rng)

    def contexts(self, index: int) -> np.ndarray:
        """Positions in `starts`. No epoch has one of them twice."""
        seed, size = self.plan.seed, self.plan.texts_per_batch
        epoch, position = divmod(index, self.batches_per_epoch)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, self._shuffled(epoch)
        pool_index, place = divmod(position, _POOL_BATCHES)
        pool = self._order[pool_index * _POOL_BATCHES * size :][: _POOL_BATCHES * size]
        pool = pool[np.argsort(self.starts[pool] - self.ends[pool], kind="stable")]
        turns = np.random.default_rng([seed, _POOL, epoch, pool_index]).permutation(-(-len(pool) // size))
        return pool[turns[place] * size :][:size]

    def assemble(
        self, starts: np.ndarray, ends: np.ndarray, articles: np.ndarray, rng: np.random.Generator
    ) -> Batch:
        """The batch of the given ranges of the corpus's pieces, which lie in the given articles."""
        passages = list(map(self._passage, starts.tolist(), ends.tolist(), articles.tolist()))
        return training_batch(self.linker, passages, self.learning, rng, self.device)

    def _shuffled(self, epoch: int) -> np.ndarray:
        """The epoch's positions in `starts`: all, or a fresh draw of `texts_per_entity` for each entity."""
        rng = np.random.default_rng([self.plan.seed, _ORDER, epoch])
        order = rng.permutation(len(self.starts))
        if not self.plan.texts_per_entity:
            return order
        order = order[np.argsort(self.rows[order], kind="stable")]
        rows = self.rows[order]
        rank_in_entity = np.arange(len(rows)) - rows.searchsorted(rows)
        return rng.permutation(order[rank_in_entity < self.plan.texts_per_entity])

    def _passage(self, start: int, end: int, article: int) -> LabelledPassage:
        parts = self.corpus.parts
        mentions = np.arange(*parts["first_pieces"].searchsorted([start, end]))
        mentions = mentions[parts["last_pieces"][mentions] < end]
        ids, shapes, tags = (parts[name][start:end] for name in ("ids", "shapes", "tags"))
        return LabelledPassage(
            pieces=self._windowed(ids, shapes, tags),
            tags=tags,
            first_pieces=parts["first_pieces"][mentions] - start,
            last_pieces=parts["last_pieces"][mentions] - start,
            types=parts["types"][mentions],
            rows=self.corpus.gold_rows(mentions, guessed=self.plan.guessed_links),
            texts=(),
            page_rows=self.corpus.page_rows(article),
            evidence=(),
            rankings=(),
            aliases=parts["aliases"][mentions],
        )

    def _windowed(self, ids: np.ndarray, shapes: np.ndarray, tags: np.ndarray) -> WindowedText:
        """A context that is too long for the encoder is read in parts, so that none of its links is lost."""
        room = self.linker.network.architecture.max_pieces - 2
        points = cut_points(shapes, room, room, tags == INSIDE)
        return WindowedText(ids, shapes, [Window(start, end, ids[:0]) for start, end in pairwise(points)])


def _centred_texts(firsts: np.ndarray, ends: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (firsts + ends - sizes) // 2, sizes


def _varied_texts(
    plan: Plan, long_size: int, firsts: np.ndarray, ends: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Make some texts long, and put each link at a random place in its text."""
    rng = np.random.default_rng([plan.seed, _PLACES])
    is_long = rng.random(len(sizes)) < plan.long_text_share
    sizes = np.where(is_long, np.maximum(sizes, long_size), sizes)
    return rng.integers(ends - sizes, firsts, endpoint=True), sizes


def context_ranges(
    corpus: ArrayCorpus,
    articles: np.ndarray,
    pieces_around_links: int,
    n_entities: int,
    *,
    guessed: bool = True,
    place: _Placement = _centred_texts,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first piece, end piece and article of each context of `articles`.

    A context is a chunk, or else that many pieces of it around a link to one of the first `n_entities`.
    """
    parts, offsets = corpus.parts, corpus.parts["chunk_offsets"]
    chunks, article_of_chunk = _chunks_of(corpus, articles)
    if not pieces_around_links:
        chunks = chunks[offsets[chunks + 1] > offsets[chunks]]
        return offsets[chunks], offsets[chunks + 1], article_of_chunk[chunks]
    links, chunks = _links_in(corpus, article_of_chunk, n_entities, guessed=guessed)
    first, end = parts["first_pieces"][links], parts["last_pieces"][links] + 1
    starts, sizes = place(first, end, np.maximum(pieces_around_links, end - first))
    starts = np.maximum(np.minimum(starts, offsets[chunks + 1] - sizes), offsets[chunks])
    return starts, np.minimum(starts + sizes, offsets[chunks + 1]), article_of_chunk[chunks]


def _chunks_of(corpus: ArrayCorpus, articles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The chunks of `articles`, and for every chunk of the corpus its article, or -1 if it is another's."""
    chunks = Ragged(np.arange(corpus.n_chunks), corpus.parts["article_chunk_offsets"]).take(articles)
    article_of_chunk = np.full(corpus.n_chunks, -1, dtype=np.int32)
    article_of_chunk[chunks.values] = articles[chunks.owners]
    return chunks.values, article_of_chunk


def _links_in(
    corpus: ArrayCorpus, article_of_chunk: np.ndarray, n_entities: int, *, guessed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The links to the first `n_entities` in the chunks that have an article, and the chunk of each."""
    rows = corpus.gold_rows(slice(None), guessed=guessed)
    links = np.flatnonzero((rows >= 0) & (rows < n_entities))
    chunks = np.searchsorted(corpus.parts["chunk_offsets"], corpus.parts["first_pieces"][links], "right") - 1
    wanted = article_of_chunk[chunks] >= 0
    return links[wanted], chunks[wanted]
