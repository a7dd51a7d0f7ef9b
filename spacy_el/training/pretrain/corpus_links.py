"""What a corpus shows of each entity beyond its topics: the words beside its links, and their dates."""

import numpy as np

from spacy_el.catalog.kind_codes import LinkSamples
from spacy_el.catalog.recency import OLDEST, RecentLinks
from spacy_el.model.kinds import SIDE_STEPS
from spacy_el.storage.ragged import Ragged
from spacy_el.text.pieces import CASE_BITS, LOWER
from spacy_el.training.pretrain.array_corpus import ArrayCorpus

_MAX_SAMPLES = 24


def link_samples(corpus: ArrayCorpus, n_entities: int) -> LinkSamples:
    parts = corpus.parts
    mentions = np.random.default_rng(0).permutation(np.flatnonzero(parts["rows"] >= 0))
    mentions = mentions[np.argsort(parts["rows"][mentions], kind="stable")]
    counts = np.bincount(parts["rows"][mentions], minlength=n_entities)
    kept = Ragged.from_lengths(mentions, counts).take(np.arange(n_entities), _MAX_SAMPLES)
    firsts, lasts = parts["first_pieces"][kept.values], parts["last_pieces"][kept.values]
    sides = [parts["ids"].take((firsts if step < 0 else lasts) + step, mode="clip") for step in SIDE_STEPS]
    links = Ragged(np.arange(len(firsts)), kept.offsets)
    return LinkSamples(links, np.stack(sides, axis=1), parts["shapes"][firsts] & CASE_BITS == LOWER)


def text_ages(corpus: ArrayCorpus, articles: np.ndarray) -> np.ndarray:
    """From OLDEST down to 1 over the texts from JSONL, and 0 for an article of the wiki."""
    texts = corpus.linked_texts
    n_from_end = len(texts) - texts.searchsorted(articles)
    return (
        np.ceil(OLDEST * n_from_end / max(len(texts), 1)).astype(np.int64) * corpus.is_linked_text[articles]
    )


def recent_links(corpus: ArrayCorpus) -> RecentLinks:
    pages = Ragged(corpus.parts["page_rows"], corpus.parts["article_page_offsets"]).take(corpus.linked_texts)
    return RecentLinks.of(pages.values, text_ages(corpus, corpus.linked_texts)[pages.owners])
