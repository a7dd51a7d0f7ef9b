"""The paper's batches: contexts shuffled over the whole corpus, with noise and shared candidates."""

from itertools import pairwise

import numpy as np
import torch

from spacy_el.errors import UserError
from spacy_el.linking.linker import Linker
from spacy_el.model.batch import Batch
from spacy_el.text.tags import INSIDE
from spacy_el.text.windows import Window, WindowedText, cut_points
from spacy_el.training.collator import LabelledPassage, n_learnable, training_batch
from spacy_el.training.pretrain.array_corpus import ArrayCorpus
from spacy_el.training.settings import Learning, Plan

# Contexts are sorted by length within this many batches, so that little is padding.
_POOL_BATCHES = 32
# Each use of random numbers has its own stream.
_ORDER, _POOL, _BATCH, _PLACES = range(4)


class ContextBatches:
    """An endless series of batches, each a pure function of the seed and its index."""

    def __init__(
        self, corpus: ArrayCorpus, linker: Linker, learning: Learning, plan: Plan, device: torch.device
    ) -> None:
        self.corpus, self.linker, self.device = corpus, linker, device
        self.learning, self.plan = learning, plan
        self.starts, self.ends, self.articles, self.rows = context_ranges(
            corpus, corpus.training, linker, plan
        )
        if not len(self.starts):
            raise UserError("The corpus has no text with links to train on. Convert a larger dump.")
        self._epoch, self._order = 0, self._shuffled(0)
        self.batches_per_epoch = -(-len(self._order) // plan.texts_per_batch)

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


def context_ranges(
    corpus: ArrayCorpus, articles: np.ndarray, linker: Linker, plan: Plan
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The first piece, end piece and article of each context of `articles`, and its link's entity, if any.

    A context is a chunk, or else some pieces of it around a link to an entity that the linker can learn.
    """
    parts, offsets = corpus.parts, corpus.parts["chunk_offsets"]
    article_of_chunk = np.repeat(
        np.arange(len(corpus), dtype=np.int32), np.diff(parts["article_chunk_offsets"])
    )
    is_wanted = np.isin(article_of_chunk, articles)
    if not plan.pieces_around_links:
        chunks = np.flatnonzero(is_wanted & (np.diff(offsets) > 0))
        return offsets[chunks], offsets[chunks + 1], article_of_chunk[chunks], chunks[:0]

    rows = corpus.gold_rows(slice(None), guessed=plan.guessed_links)
    links = np.flatnonzero((rows >= 0) & (rows < n_learnable(linker)))
    chunks = offsets.searchsorted(parts["first_pieces"][links], side="right") - 1
    links, chunks = links[is_wanted[chunks]], chunks[is_wanted[chunks]]
    firsts, ends = parts["first_pieces"][links], parts["last_pieces"][links] + 1
    sizes = np.maximum(plan.pieces_around_links, ends - firsts)
    if plan.long_text_share:
        # Make some texts long, and put each link at a random place in its text.
        rng = np.random.default_rng([plan.seed, _PLACES])
        is_long = rng.random(len(sizes)) < plan.long_text_share
        sizes = np.where(is_long, np.maximum(sizes, linker.network.architecture.max_pieces - 2), sizes)
        starts = rng.integers(ends - sizes, firsts, endpoint=True)
    else:
        starts = (firsts + ends - sizes) // 2
    starts = np.maximum(np.minimum(starts, offsets[chunks + 1] - sizes), offsets[chunks])
    return starts, np.minimum(starts + sizes, offsets[chunks + 1]), article_of_chunk[chunks], rows[links]
