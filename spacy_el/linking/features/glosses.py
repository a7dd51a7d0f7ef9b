"""A candidate's gloss is what is written of it beyond the name: the rest of its title, and its description.

So "Paris, Texas" in Wikipedia and "Paris" described as "Texas" in a gazetteer are judged alike.
"""

from functools import cached_property

import numpy as np

from spacy_el.linking.features.pairs import Pairs
from spacy_el.storage.ragged import Ragged, find_sorted

# A piece with less inverse document frequency than this says little by being present.
_COMMON_WEIGHT, _MIN_WEIGHT = 2.0, 0.1
_BESIDE_PIECES, _NEAR_PIECES = 4, 16
_MAX_MENTIONS_OF_NAME = 3
# No piece is taken to be rarer than this, since a rare word often shares a piece with another.
_MAX_WEIGHT = 7.0


class Glosses:
    """`pair`, `ids` and `weights` have one entry for each distinct piece of each pair's gloss."""

    def __init__(self, pairs: Pairs, rests: Ragged, name_pieces: Ragged) -> None:
        assert pairs.space is not None and pairs.entities.descriptions is not None
        self.pairs, self.space = pairs, pairs.space
        self.n_ids, self.n_pairs = len(self.space.piece_weights), len(rests)
        described = pairs.entities.descriptions.take(pairs.entity)
        codes = distinct(np.concatenate([self._codes(rests), self._codes(described)]))
        pair, ids = np.divmod(codes, self.n_ids)
        kept = ~among(pairs.name[pair] * self.n_ids + ids, self._codes(name_pieces))
        self.pair, self.ids = pair[kept], ids[kept]
        self.by_name = pairs.name[self.pair] * self.n_ids + self.ids
        self.weights = np.maximum(self.space.piece_weights[self.ids] - _COMMON_WEIGHT, _MIN_WEIGHT)
        self.by_text = pairs.text[self.pair] * self.n_ids + self.ids
        self.name_pieces = name_pieces

    @cached_property
    def vectors(self) -> np.ndarray:
        """(n_pairs, context_width)"""
        return self.space.vectors(Ragged.from_lengths(self.ids, np.bincount(self.pair, None, self.n_pairs)))

    @cached_property
    def near_topics(self) -> np.ndarray:
        """(n_pairs, context_width) of the words around each pair's name."""
        return self.space.vectors(self._around(_NEAR_PIECES))[self.pairs.name]

    @cached_property
    def total(self) -> np.ndarray:
        return self._weigh(1.0)

    @cached_property
    def in_text(self) -> np.ndarray:
        return self._weigh(among(self.by_text, self._codes(self.pairs.texts)))

    def in_names(self) -> np.ndarray:
        texts = self.pairs.text_of_name[self.name_pieces.owners]
        return self._weigh(among(self.by_text, texts * self.n_ids + self.name_pieces.values))

    def beside_name(self) -> np.ndarray:
        """As in "Paris, Texas" and "the boxer Ali"."""
        return self._weigh(among(self.by_name, self._codes(self._around(_BESIDE_PIECES))))

    def shared(self) -> np.ndarray:
        """How far the other names have likely candidates with the same words, such as one region or sport."""
        groups, group = np.unique(self.by_name, return_inverse=True)
        # The root gives a minor sense a say, as the towns of one county all are.
        votes = np.minimum(np.bincount(group, self.pairs.prior[self.pair], len(groups)), 1) ** 0.5
        names, ids = np.divmod(groups, self.n_ids)
        _, piece = np.unique(self.pairs.text_of_name[names] * self.n_ids + ids, return_inverse=True)
        others = (np.bincount(piece, votes)[piece] - votes)[group]
        return self._weigh(others / (others + 1 + self.pairs.n_names[self.pair] / 10))

    def agreement(self) -> np.ndarray:
        """The log likelihood ratio of the other names, had they some chance to share a word of this gloss.

        It is that of the most telling word. One that most of the name's candidates have tells little.
        """
        pairs = self.pairs
        beliefs = pairs.prior**0.5 / pairs.sum_by_name(pairs.prior**0.5)
        written = self._codes(self.name_pieces)
        groups, group = np.unique(np.concatenate([self.by_name, written]), return_inverse=True)
        shares = np.minimum(np.bincount(group, np.append(beliefs[self.pair], np.ones(len(written)))), 1)
        names, ids = np.divmod(groups, self.n_ids)
        ratios = np.log1p(shares * np.exp(np.minimum(self.space.piece_weights[ids], _MAX_WEIGHT) - 1))
        _, piece = np.unique(pairs.text_of_name[names] * self.n_ids + ids, return_inverse=True)
        group = group[: len(self.pair)]
        others = (np.bincount(piece, ratios)[piece] - ratios)[group]
        n_candidates = pairs.lists.lengths[pairs.name[self.pair]]
        found = np.zeros(self.n_pairs)
        np.maximum.at(found, self.pair, others * (1 - (np.bincount(group)[group] - 1) / n_candidates) ** 3)
        return found

    def _weigh(self, shares: np.ndarray | float) -> np.ndarray:
        return np.bincount(self.pair, self.weights * shares, self.n_pairs)

    def _codes(self, lists: Ragged) -> np.ndarray:
        return lists.owners * self.n_ids + lists.values

    def _around(self, reach: int) -> Ragged:
        """For each name, the pieces on either side of its first few mentions."""
        pairs = self.pairs
        places = np.array([(mention.first_piece, mention.last_piece) for mention in pairs.mentions])
        order = np.argsort(pairs.name_of_mention, kind="stable")
        names = pairs.name_of_mention[order]
        early = np.arange(len(names)) - names.searchsorted(names) < _MAX_MENTIONS_OF_NAME
        places, steps = places[order[early]], np.arange(1, reach + 1)
        around = np.concatenate([places[:, :1] - steps, places[:, 1:] + steps], axis=1)
        texts = pairs.text_of_name[names[early], None]
        inside = (around >= 0) & (around < pairs.texts.lengths[texts])
        lengths = np.bincount(names[early], inside.sum(axis=1), len(pairs.names)).astype(np.int64)
        return Ragged.from_lengths(pairs.texts.values[(around + pairs.texts.offsets[texts])[inside]], lengths)


def distinct(codes: np.ndarray) -> np.ndarray:
    codes = np.sort(codes)
    return codes[np.diff(codes, prepend=-1) != 0]


def among(wanted: np.ndarray, listed: np.ndarray) -> np.ndarray:
    return find_sorted(np.sort(listed), wanted)[0]
