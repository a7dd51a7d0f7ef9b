"""What an encoder's vocabulary tells of words: how rare they are, and what they mean."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F

from spacy_el.gazetteer.normalize import CACHE_SIZE
from spacy_el.text.pieces import PieceTokenizer

# The rarity of the rarest word of one piece.
MAX_RARITY_OF_KNOWN_WORD = 1.0


class WordSpace:
    """A word's vector is the sum of its pieces' embeddings, so no layer of the encoder has to run."""

    def __init__(self, tokenizer: PieceTokenizer, piece_embeddings: torch.Tensor) -> None:
        self._tokenizer = tokenizer
        self._embeddings = piece_embeddings.detach().cpu().float()
        self._centre = self._embeddings.mean(dim=0)
        self.rarity = lru_cache(CACHE_SIZE)(self._rarity)

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        """(n_words, width) unit vectors"""
        pieces = self._tokenizer.encode_words(words)
        ids, offsets = torch.from_numpy(pieces.ids).long(), torch.from_numpy(pieces.word_offsets).long()
        means = F.embedding_bag(ids, self._embeddings, offsets, include_last_offset=True)
        return F.normalize(means - self._centre).numpy()

    def _rarity(self, word: str) -> float:
        """Up to 1 for a word of one piece, since a vocabulary is in order of frequency, and else more."""
        ids = self._tokenizer.piece_ids(word)
        if len(ids) == 1:
            return (ids[0] / self._tokenizer.n_ids) ** 0.5
        return MAX_RARITY_OF_KNOWN_WORD + min(len(ids), 5) / 10


def weighted_sums(
    vectors: np.ndarray, places: np.ndarray, offsets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """(len(offsets) - 1, width) the unit sum of each list of `places` in `vectors`."""
    table, ids, bounds, scales = map(torch.from_numpy, (vectors, places, offsets, weights.astype(np.float32)))
    sums = F.embedding_bag(
        ids, table, bounds, mode="sum", per_sample_weights=scales, include_last_offset=True
    )
    return F.normalize(sums).numpy()
