"""What is counted about each entity: its title, description and contexts, and the articles that link it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F

from spacy_el.catalog.contexts import Contexts
from spacy_el.catalog.recency import RecentLinks
from spacy_el.kb.names import without_qualifier
from spacy_el.kb.title_index import TitleIndex
from spacy_el.storage.ragged import Ragged
from spacy_el.storage.store import Store, digest
from spacy_el.text.pieces import PieceTokenizer

_MAX_TITLE_WORDS = 16


@dataclass(frozen=True)
class Titles:
    """The pieces of some folded titles. name_lengths: (n_titles,) how many come before the qualifier."""

    pieces: Ragged
    name_lengths: np.ndarray

    @classmethod
    def encode(cls, titles: Sequence[str], tokenizer: PieceTokenizer) -> "Titles":
        parts: list[str] = []
        for title in titles:
            name = without_qualifier(title)
            parts += [name, title[len(name) :]]
        pieces = tokenizer.encode_lists([tokenizer.name_words(part)[:_MAX_TITLE_WORDS] for part in parts])
        return cls(Ragged(pieces.values, pieces.offsets[::2].copy()), pieces.lengths[::2].astype(np.uint8))

    @classmethod
    def concatenate(cls, parts: Sequence["Titles"]) -> "Titles":
        pieces = Ragged.concatenate([part.pieces for part in parts])
        return cls(pieces, np.concatenate([part.name_lengths for part in parts]))

    def take(self, indices: np.ndarray) -> "Titles":
        return Titles(self.pieces.take(indices), self.name_lengths[indices])


@dataclass(frozen=True)
class TopicSpace:
    """Maps texts to unit vectors: the weighted mean of their frozen piece embeddings, centred and reduced.

    embeddings: (n_ids, width), piece_weights: (n_ids,), centre: (width,), basis: (width, context_width)
    """

    embeddings: torch.Tensor
    piece_weights: np.ndarray
    centre: np.ndarray
    basis: np.ndarray

    def means(self, texts: Ragged) -> torch.Tensor:
        """(n_texts, width)"""
        totals = np.bincount(texts.owners, self.piece_weights[texts.values], len(texts)).astype(np.float32)
        return self._sums(texts, self.embeddings) / torch.from_numpy(totals).clamp(min=1e-6)[:, None]

    @cached_property
    def identity(self) -> str:
        return digest(self.piece_weights, self.centre, self.basis)

    @cached_property
    def _reduced(self) -> torch.Tensor:
        """(n_ids, context_width): reducing each piece once costs less than reducing each text."""
        # Callers may be inside autocast, and stored statistics must not depend on that.
        with torch.autocast("cpu", enabled=False):
            basis = torch.from_numpy(self.basis)
            return torch.addmm(-torch.from_numpy(self.centre) @ basis, self.embeddings, basis)

    def _sums(self, texts: Ragged, table: torch.Tensor) -> torch.Tensor:
        return F.embedding_bag(
            torch.from_numpy(texts.values.astype(np.int64)),
            table,
            torch.from_numpy(texts.offsets.astype(np.int64)),
            mode="sum",
            per_sample_weights=torch.from_numpy(self.piece_weights[texts.values]),
            include_last_offset=True,
        )

    def vectors(self, texts: Ragged) -> np.ndarray:
        """(n_texts, context_width). An empty text has the zero vector."""
        return F.normalize(self._sums(texts, self._reduced), dim=1).numpy()

    def vector(self, ids: np.ndarray) -> np.ndarray:
        return self.vectors(Ragged.from_lengths(ids, [len(ids)]))[0]


class Profiles(Store):
    """One entry for each row of the knowledge base named by `meta["kb"]`."""

    kind = "profiles"
    version = 2

    @property
    def n_described_in_contexts(self) -> int:
        """So many of the first entities have their descriptions within their contexts, and not apart."""
        return self.meta.get("n_described_in_contexts", 0)

    @property
    def n_articles(self) -> int:
        return self.meta["n_articles"]

    @property
    def page_bounds(self) -> list[int]:
        """The start and end of each run of articles that are pages of a clickstream, not texts."""
        return self.meta.get("page_bounds", [])

    @property
    def context_width(self) -> int:
        return self.parts["contexts"].shape[1]

    @cached_property
    def space_identity(self) -> str:
        """The same for all profiles whose contexts can be compared."""
        return digest(*(self.parts[name] for name in ("piece_weights", "centre", "basis")))

    @cached_property
    def titles(self) -> Titles:
        parts = self.parts
        return Titles(Ragged(parts["title_pieces"], parts["title_offsets"]), parts["name_lengths"])

    @cached_property
    def descriptions(self) -> Ragged:
        """The first pieces of each entity's label, description and examples."""
        if "description_offsets" in self.parts:
            return Ragged(self.parts["description_pieces"], self.parts["description_offsets"])
        return Ragged(np.zeros(0, np.uint16), np.zeros(len(self.inlinks) + 1, np.uint32))

    @cached_property
    def title_index(self) -> TitleIndex:
        return TitleIndex(self.parts)

    @cached_property
    def inlinks(self) -> Ragged:
        """The numbers of articles that link each entity: the samples of `Inlinks`."""
        return Ragged(self.parts["inlinks"], self.parts["inlink_offsets"])

    @cached_property
    def inlink_counts(self) -> np.ndarray:
        """(n_entities,) how many articles link each entity, in its sample or not."""
        return self.parts["inlink_counts"]

    @cached_property
    def kinds(self) -> np.ndarray:
        """(n_entities,) the codes of `kind_codes.py`, which are 0 for an entity that is not classified."""
        return self.parts["kinds"] if "kinds" in self.parts else np.zeros(len(self.inlinks), np.uint8)

    @cached_property
    def recent_links(self) -> RecentLinks:
        return RecentLinks(
            *(self.parts[name] for name in ("recent_rows", "recent_ages") if name in self.parts)
        )

    @cached_property
    def contexts(self) -> Contexts:
        parts = self.parts
        return Contexts(parts["context_rows"], parts["contexts"], parts["context_lengths"])

    def context_sums(self, rows: np.ndarray) -> np.ndarray:
        """(n_rows, context_width), with zeros for an entity that has no context."""
        return self.contexts.sums(rows)

    def topic_space(self, embeddings: torch.Tensor) -> TopicSpace:
        parts = self.parts
        return TopicSpace(embeddings.detach().cpu(), parts["piece_weights"], parts["centre"], parts["basis"])
