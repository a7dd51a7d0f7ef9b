"""What the spotter and the matcher are told of a span's place in its text, and of its candidates.

After any change here, train them again.
"""

from collections import Counter
from collections.abc import Sequence
from math import log1p

import numpy as np
import torch

from spacy_el.catalog.catalog import Catalog
from spacy_el.gazetteer.features import NEGATIONS
from spacy_el.gazetteer.gazetteer import Gazetteer, Spot
from spacy_el.gazetteer.matching import Matches
from spacy_el.kb.names import fold
from spacy_el.linking.features import Features
from spacy_el.linking.pairs import Pairs
from spacy_el.linking.proposing import ADDED
from spacy_el.model.batch import CustomCandidates
from spacy_el.text.mentions import Mention
from spacy_el.text.passages import Passage

N_MENTION_CUES = 10
# Those of the scorer's features that the matcher reads too. They are 0 for a model without a scorer.
CANDIDATE_FEATURES = (
    *("prior", "name_count", "link_count", "n_namesakes", "has_popularity", "relative_popularity"),
    *("inherited", "ends_longer_name", "named_elsewhere", "gloss_length", "gloss_in_text"),
    *("gloss_share_in_text", "gloss_in_names", "gloss_beside_name", "gloss_shared", "gloss_to_topic"),
    *("gloss_to_near_words", "gloss_to_names", "gloss_agreement"),
)


def mention_cues(catalog: Catalog, gazetteer: Gazetteer, passage: Passage, mention: Mention) -> list[float]:
    first, last = passage.words_of(mention)
    return [
        *_word_cues(catalog, gazetteer, passage.word_texts, first, last, mention.text),
        mention.number is not None,
        mention.is_tentative,
        mention.spot_score is not None,
        (mention.spot_score or 0) / 4,
        len(mention.text) > mention.end - mention.start,
    ]


def spot_cues(
    catalog: Catalog, gazetteer: Gazetteer, passage: Passage, spots: Sequence[Spot], tagged: Sequence[Mention]
) -> list[list[float]]:
    """They include how each spot lies to the other spots, and to the names that the mention head `tagged`."""
    words = passage.word_texts
    tagged_at: dict[int, tuple[int, int, Mention]] = {}
    for mention in tagged:
        first, last = passage.words_of(mention)
        tagged_at |= dict.fromkeys(range(first, last + 1), (first, last, mention))
    longest = [(0, -1)] * len(words)
    for spot in sorted(spots, key=lambda spot: spot.last - spot.first):
        longest[spot.first : spot.last + 1] = [(spot.first, spot.last)] * (spot.last - spot.first + 1)
    tagged_names, uses = {mention.name.folded for mention in tagged}, Counter(spot.text for spot in spots)
    # A text that has many of the list's longer names is about the list.
    phrases = {spot.text.lower() for spot in spots if spot.last > spot.first and not spot.is_conjunct}
    cues = []
    for spot in spots:
        n_phrases = len(phrases) - (spot.text.lower() in phrases)
        first, last = spot.first, spot.last
        start, _, left = tagged_at.get(first, (first, last, None))
        _, end, right = tagged_at.get(last, (first, last, None))
        outer = left if start < first else right if end > last else None
        cues.append(
            [
                *_word_cues(catalog, gazetteer, words, first, last, spot.text),
                spot.is_abbreviation,
                spot.is_conjunct,
                left is not None and left is right and outer is None,
                left is not right,
                log1p(first - start),
                log1p(end - last),
                outer is not None and catalog.knows(outer.name.folded),
                fold(spot.text) in tagged_names,
                longest[first][0] < first,
                longest[last][1] > last,
                log1p(uses[spot.text] - 1),
                log1p(n_phrases) / 2,
                log1p(100 * n_phrases / (len(words) + 20)),
            ]
        )
    return cues


def _word_cues(
    catalog: Catalog, gazetteer: Gazetteer, words: Sequence[str], first: int, last: int, text: str
) -> list[float]:
    before = [word.lower() for word in words[max(first - 2, 0) : first]]
    follows_hyphen = "".join(before).endswith("-")
    return [
        follows_hyphen,
        words[last + 1 : last + 2] == ["-"],
        follows_hyphen and any(word.rstrip("-") in NEGATIONS for word in before),
        log1p(gazetteer.n_names_with(text)) / 3,
        log1p(catalog.n_custom_links) / 5,
    ]


def custom_candidates(pairs: Pairs, features: Features | None) -> CustomCandidates:
    """The matcher's view of the pairs that it judges."""
    chosen = np.flatnonzero(pairs.is_custom)
    columns = (
        features.compute(CANDIDATE_FEATURES)
        if features
        else np.zeros((len(pairs.entity), len(CANDIDATE_FEATURES)))
    )
    is_fair = pairs.reasons & ADDED > 0
    # A match belongs to the pair with its name and its entity.
    matches, n_rows = Matches.concatenate(pairs.matches), len(pairs.catalog)
    names = np.repeat(np.arange(len(pairs.names)), [len(one.rows) for one in pairs.matches])
    codes = pairs.name[chosen] * n_rows + pairs.entities.rows[pairs.entity[chosen]]
    order = codes.argsort()
    owners = order[codes[order].searchsorted(names * n_rows + matches.rows)]
    n_rivals = pairs.sum_by_name(pairs.is_custom)[chosen]
    n_near = np.bincount(owners, matches.column("similarity_in_meaning") > 0, len(chosen))
    values = np.column_stack([columns[chosen], is_fair[chosen], np.log1p(n_rivals) / 2, np.log1p(n_near)])
    cues = np.array([mention.cues for mention in pairs.mentions], np.float32)
    arrays = pairs.entity[chosen], values.astype(np.float32), matches.features, owners, cues
    return CustomCandidates(*map(torch.from_numpy, arrays))
