"""How much more often than by chance two entities are linked by one article."""

import threading

import numpy as np

from spacy_el.catalog.inlinks import article_hashes
from spacy_el.catalog.profiles import Profiles
from spacy_el.storage.ragged import Ragged

# One bit each in a 64-bit word for every article, so the cost does not grow with their number.
MAX_ANCHORS = 64
# Articles are in order of hash, so a candidate's first ones are a fair sample of them all.
_SAMPLED_INLINKS = 128
_SMOOTHING = 0.1
_scratch = threading.local()


def mutual_information(
    profiles: Profiles, rows: np.ndarray, anchor_rows: np.ndarray, left_out: np.ndarray
) -> np.ndarray:
    """(n_rows, n_anchors) the log of how much more often than by chance two share an article, or 0."""
    bits = _zeroed_words(profiles.n_articles)
    anchor_articles = [profiles.inlinks[row] for row in anchor_rows.tolist()]
    sample = profiles.inlinks.take(rows, _SAMPLED_INLINKS)
    try:
        for bit, articles in enumerate(anchor_articles):
            bits[articles] |= np.uint64(1 << bit)
        bits[left_out] = 0
        words = bits[sample.values]
    finally:
        for articles in anchor_articles:
            bits[articles] = 0
    together = _count_bits(Ragged(words, sample.offsets))[:, : len(anchor_rows)].astype(np.float32)
    expected = _expected(profiles, sample, anchor_articles, profiles.inlink_counts[anchor_rows], left_out)
    return np.log(np.maximum((together + _SMOOTHING) / (expected + _SMOOTHING), 1))


def _expected(
    profiles: Profiles, sample: Ragged, anchors: list[np.ndarray], counts: np.ndarray, left_out: np.ndarray
) -> np.ndarray:
    """(n_lists, n_anchors) how many sampled articles would be in an anchor's sample by chance."""
    counted = ~np.isin(sample.values, left_out) if len(left_out) else np.ones(len(sample.values), bool)
    kinds = [(counted, counts.astype(np.float32) / max(profiles.n_articles, 1))]
    if bounds := profiles.page_bounds:
        # A text links far more than readers follow from a page, so each kind has its own chances.
        n_pages = sum(bounds[1::2]) - sum(bounds[::2])
        is_page = np.searchsorted(bounds, sample.values, "right") % 2 == 1
        of_pages = np.array(
            [(np.searchsorted(bounds, a, "right") % 2).sum() / max(len(a), 1) for a in anchors], np.float32
        )
        kinds = [
            (counted & is_page, counts * of_pages / n_pages),
            (counted & ~is_page, counts * (1 - of_pages) / max(profiles.n_articles - n_pages, 1)),
        ]
    owners = sample.owners

    def n_sampled(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(owners[chosen], minlength=len(sample)).astype(np.float32)

    expected = np.sum([np.outer(n_sampled(chosen), shares) for chosen, shares in kinds], axis=0)
    # Where an anchor's own list is a sample, it says nothing of the articles beyond its last hash.
    if cut := [index for index, articles in enumerate(anchors) if len(articles) < counts[index]]:
        hashes = article_hashes(sample.values)
        for index in cut:
            covered = hashes <= article_hashes(anchors[index][-1:]).max(initial=0)
            expected[:, index] = sum(n_sampled(chosen & covered) * shares[index] for chosen, shares in kinds)
    return expected


def _count_bits(words: Ragged) -> np.ndarray:
    """(n_lists, 64): how many words of each list have each bit."""
    counts = np.zeros((len(words), 64), np.uint8)
    places = np.flatnonzero(words.values)
    if len(places):
        owners = words.offsets.searchsorted(places, side="right") - 1
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        unpacked = np.unpackbits(words.values[places].astype("<u8").view(np.uint8), bitorder="little")
        # No count exceeds a byte, so eight of them add at once as one word.
        counts[owners[firsts]] = np.add.reduceat(unpacked.view(np.uint64).reshape(-1, 8), firsts).view(
            np.uint8
        )
    return counts


def _zeroed_words(size: int) -> np.ndarray:
    """Kept between calls, since mapping fresh pages for millions of articles costs more than using them."""
    words = getattr(_scratch, "words", None)
    if words is None or len(words) < size:
        words = _scratch.words = np.zeros(size, np.uint64)
    return words
