"""How well each candidate goes with the likely entities of its text's other names."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from spacy_el.catalog.cooccurrence import MAX_ANCHORS, mutual_information
from spacy_el.linking.features.pairs import Pairs

_MIN_ANCHOR_PRIOR = 0.1


class Coherence:
    """`anchors` are the numbers of each text's likeliest pairs, text by text, and `weights` their priors."""

    def __init__(self, pairs: Pairs) -> None:
        self.pairs, rows = pairs, pairs.entities.rows
        self._is_counted = ((rows >= 0) & pairs.catalog.has_counts(rows))[pairs.entity]
        if_short = pairs.inherited + (1 - pairs.sum_by_name(pairs.inherited)) * 0.3 * pairs.prior
        belief = np.where(pairs.longer_kind[pairs.name] == 1, if_short, pairs.prior) * self._is_counted
        order = np.lexsort((-belief, pairs.text))
        order = order[belief[order] >= _MIN_ANCHOR_PRIOR]
        # An entity that several names suggest is one anchor.
        anchors = order[np.sort(np.unique(pairs.text_entity[order], return_index=True)[1])]
        texts = pairs.text[anchors]
        self.anchors = anchors[np.arange(len(texts)) - texts.searchsorted(texts) < MAX_ANCHORS]
        self.weights = belief[self.anchors].astype(np.float32)

    @cached_property
    def contexts(self) -> np.ndarray:
        """(n_pairs, context_width) the weighted mean context of the anchors of other names and entities."""
        pairs, contexts = self.pairs, self.pairs.entities.contexts
        assert contexts is not None
        means = np.zeros((len(pairs.entity), contexts.shape[1]), np.float32)
        for block, anchors, weights in self._blocks:
            means[block] = (
                weights @ contexts[pairs.entity[anchors]] / (weights.sum(axis=1, keepdims=True) + 1)
            )
        return means

    @cached_property
    def cooccurrence(self) -> list[np.ndarray]:
        """Each pair's mean and highest weighted mutual information with the anchors."""
        pairs, catalog, rows = self.pairs, self.pairs.catalog, self.pairs.entities.rows[self.pairs.entity]
        assert catalog.profiles is not None
        is_linked = self._is_counted & (rows < len(catalog.kb))
        is_linked[is_linked] = catalog.profiles.inlink_counts[rows[is_linked]] > 0
        sums, highest = np.zeros((2, len(rows)), np.float32)
        for block, anchors, weights in self._blocks:
            if (columns := is_linked[anchors]).any():
                places = np.flatnonzero(is_linked[block])
                distinct, inverse = np.unique(rows[block][places], return_inverse=True)
                found = mutual_information(
                    catalog.profiles, distinct, rows[anchors[columns]], catalog.hidden_articles
                )
                found = found[inverse] * weights[places][:, columns]
                sums[block][places], highest[block][places] = found.sum(axis=1), found.max(axis=1)
        totals = np.bincount(pairs.text[self.anchors], self.weights, len(pairs.texts))[pairs.text]
        return [sums / (totals + 2), highest]

    @cached_property
    def _blocks(self) -> list[tuple[slice, np.ndarray, np.ndarray]]:
        """Some pairs, their anchors, and the weight of each for each: 0 across texts and within a name."""
        pairs, blocks = self.pairs, []
        for first, stop in self._runs_of_texts():
            block = slice(*pairs.text.searchsorted([first, stop]))
            chosen = slice(*pairs.text[self.anchors].searchsorted([first, stop]))
            anchors = self.anchors[chosen]
            counts = pairs.text[block, None] == pairs.text[anchors]
            counts &= pairs.name[block, None] != pairs.name[anchors]
            counts &= pairs.entity[block, None] != pairs.entity[anchors]
            blocks.append((block, anchors, counts * self.weights[chosen]))
        return blocks

    def _runs_of_texts(self) -> Iterator[tuple[int, int]]:
        """Short texts share one search of the articles, which has room for MAX_ANCHORS."""
        first = total = 0
        for text, n_anchors in enumerate(np.bincount(self.pairs.text[self.anchors]).tolist()):
            if total + n_anchors > MAX_ANCHORS:
                yield first, text
                first, total = text, 0
            total += n_anchors
        yield first, len(self.pairs.texts)
