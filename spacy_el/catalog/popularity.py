"""Popularity on a scale that means the same for views, links and inhabitants."""

from weakref import WeakKeyDictionary

import numpy as np

from spacy_el.kb.knowledge_base import KnowledgeBase

_N_SAMPLED = 50_000
_MIN_LINKS_FOR_RATIO = 3


class PopularityScale:
    """Estimated from an even sample of the knowledge base's rows."""

    def __init__(self, kb: KnowledgeBase, *, only_linked: bool = False) -> None:
        self._step = len(kb) // _N_SAMPLED + 1
        popularity, links = kb.popularity[:: self._step], kb.link_counts[:: self._step]
        self._sorted = np.sort(popularity[(popularity > 0) & ((links > 0) | (not only_linked))])
        both = (popularity > 0) & (links >= _MIN_LINKS_FOR_RATIO)
        # For an entity that is linked, but that the source of popularity missed.
        self.per_link = float(np.median(popularity[both] / links[both])) if both.any() else 0.0

    def ranks(self, popularity: np.ndarray) -> np.ndarray:
        """About how many entities are more popular."""
        return (len(self._sorted) - self._sorted.searchsorted(popularity, side="right")) * self._step


def popularity_scale(kb: KnowledgeBase, only_linked: bool) -> PopularityScale:
    """Made once for each knowledge base, and kept as long as that is."""
    scales = _SCALES.setdefault(kb, {})
    if only_linked not in scales:
        scales[only_linked] = PopularityScale(kb, only_linked=only_linked)
    return scales[only_linked]


_SCALES: WeakKeyDictionary[KnowledgeBase, dict[bool, PopularityScale]] = WeakKeyDictionary()
