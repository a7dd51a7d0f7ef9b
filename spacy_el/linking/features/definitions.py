"""The named inputs of the candidate scorer. Each gives one number for every (name, candidate) pair.

Trained models rely on these definitions: to change one, add it under a new name.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from spacy_el.catalog.kind_codes import kind_probabilities
from spacy_el.errors import UserError
from spacy_el.kb.records import AliasSource
from spacy_el.linking.features.coherence import Coherence
from spacy_el.linking.features.glosses import Glosses, among, distinct
from spacy_el.linking.features.pairs import Pairs
from spacy_el.linking.features.spelling import Spelling, compare_spellings
from spacy_el.linking.proposing import ACRONYM, INFLECTED, QUALIFIED, SHORT_TITLE, SPELLED_OUT, SURNAME
from spacy_el.model.kinds import KIND_FEATURES
from spacy_el.storage.ragged import Ragged

_LISTED = int(AliasSource.TITLE | AliasSource.REDIRECT | AliasSource.LIST) | SHORT_TITLE


class Features:
    """Holds what several features share, computed when the first one asks."""

    def __init__(self, pairs: Pairs) -> None:
        assert pairs.entities.titles is not None and pairs.entities.contexts is not None and pairs.space
        self.pairs, self.space = pairs, pairs.space
        self.piece_weights = pairs.space.piece_weights
        self.contexts = pairs.entities.contexts[pairs.entity]
        titles = pairs.entities.titles.take(pairs.entity)
        self.titles = titles.pieces
        # These have one entry for each piece of each pair's title.
        self.pair = self.titles.owners
        self.weights = self.piece_weights[self.titles.values]
        self.before_qualifier = (
            np.arange(len(self.pair)) - self.titles.offsets[self.pair] < titles.name_lengths[self.pair]
        )

    def compute(self, names: Sequence[str]) -> np.ndarray:
        """(n_pairs, n_features)"""
        return np.stack([FEATURES[name](self) for name in names], axis=1, dtype=np.float32)

    @cached_property
    def coherence(self) -> Coherence:
        return Coherence(self.pairs)

    @cached_property
    def name_pieces(self) -> Ragged:
        words = [(name.words or name.folded).split() for name in self.pairs.names]
        return self.pairs.catalog.tokenizer.encode_lists(words)

    @cached_property
    def in_name(self) -> np.ndarray:
        n_ids, names = len(self.piece_weights), self.name_pieces
        return among(
            self.pairs.name[self.pair] * n_ids + self.titles.values, names.owners * n_ids + names.values
        )

    @cached_property
    def in_text(self) -> np.ndarray:
        n_ids, texts = len(self.piece_weights), self.pairs.texts
        return among(
            self.pairs.text[self.pair] * n_ids + self.titles.values, texts.owners * n_ids + texts.values
        )

    @cached_property
    def topics(self) -> np.ndarray:
        """(n_pairs, context_width) of each pair's text."""
        return self.pairs.topics[self.pairs.text]

    @cached_property
    def rests(self) -> Ragged:
        """What each title says beyond the name, often the kind of thing: "(boxer)", "national rugby team"."""
        kept = ~self.in_name
        return Ragged.from_lengths(
            self.titles.values[kept], np.bincount(self.pair[kept], None, len(self.titles))
        )

    @cached_property
    def rest_vectors(self) -> np.ndarray:
        return self.space.vectors(self.rests)

    @cached_property
    def glosses(self) -> Glosses:
        return Glosses(self.pairs, self.rests, self.name_pieces)

    @cached_property
    def kinds(self) -> np.ndarray:
        """(n_pairs, n_kinds)"""
        return kind_probabilities(self.pairs.catalog.kind_codes(self.pairs.entities.rows))[self.pairs.entity]

    @cached_property
    def recent_links(self) -> list[np.ndarray]:
        return [
            values[self.pairs.entity] for values in self.pairs.catalog.recent_links(self.pairs.entities.rows)
        ]

    @cached_property
    def spellings(self) -> np.ndarray:
        return compare_spellings(self.pairs)

    def of_names(self, values: Sequence[float]) -> np.ndarray:
        return np.array(values, np.float32)[self.pairs.name]

    def title_weight(self, mask: np.ndarray) -> np.ndarray:
        """For each pair, the summed rarity of the title's pieces in `mask`."""
        return np.bincount(self.pair, self.weights * mask, len(self.titles))

    def share(self, mask: np.ndarray, among: np.ndarray) -> np.ndarray:
        return self.title_weight(mask & among) / (self.title_weight(among) + 1e-3)


def _name_in_title(f: Features) -> np.ndarray:
    totals = np.bincount(f.name_pieces.owners, f.piece_weights[f.name_pieces.values], len(f.name_pieces))
    return np.minimum(f.title_weight(f.in_name) / (totals[f.pairs.name] + 1e-3), 1)


def _named_elsewhere(f: Features) -> np.ndarray:
    """How sure the passage's other names are of the same entity."""
    pairs = f.pairs
    sure = pairs.prior * np.minimum(pairs.count, 1)
    return np.minimum(np.bincount(pairs.text_entity, sure)[pairs.text_entity] - sure, 1)


def _rest_shared(f: Features) -> np.ndarray:
    """The share of other names with a candidate of the same rest, as in a table of rugby clubs."""
    rests, pairs = f.rests, f.pairs
    hashes = np.bincount(rests.owners, (rests.values + 1.0) ** 2 % 1_000_003, len(rests)).astype(np.int64)
    codes, n_names = hashes * len(pairs.texts) + pairs.text, len(pairs.names)
    of_names = distinct(codes * n_names + pairs.name) // n_names
    n_sharing = of_names.searchsorted(codes, side="right") - of_names.searchsorted(codes)
    return 4 * (hashes > 0) * (n_sharing - 1) / (pairs.n_names + 3)


def _relative_popularity(f: Features) -> np.ndarray:
    values = f.pairs.popularity[0]
    shares = values / np.maximum(f.pairs.max_by_name(values), 1e-9)
    return np.log(np.maximum(shares, 1e-4)) / 4 * (values > 0)


def _popularity_rank(f: Features) -> np.ndarray:
    values = f.pairs.popularity[0]
    return (7 - np.log10(f.pairs.catalog.scale.ranks(values) + 1000)) / 2 * (values > 0)


def _has_reason(reasons: int) -> Callable[[Features], np.ndarray]:
    return lambda f: (f.pairs.reasons & reasons) != 0


def _is_kind(number: int) -> Callable[[Features], np.ndarray]:
    return lambda f: f.kinds[:, number]


def _spelling(number: int) -> Callable[[Features], np.ndarray]:
    return lambda f: 2 * f.spellings[:, number]


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return 3 * np.einsum("pw,pw->p", first, second)


# Scaled to lie mostly within -2 and 2. One named "given_" is 0 without a given alias table.
FEATURES: dict[str, Callable[[Features], np.ndarray]] = {
    # log p(entity | name), backed off to links and popularity.
    "prior": lambda f: np.log(f.pairs.prior) / 3,
    # How often the name, and the entity, were linked. "alias_count" is the one to the other.
    "name_count": lambda f: np.log1p(f.pairs.sum_by_name(f.pairs.count)) / 3,
    "link_count": lambda f: np.log1p(f.pairs.link_counts) / 3,
    "given_weight": lambda f: f.pairs.is_given * (1 + np.log1p(f.pairs.weight)) / 4,
    # The share of each that the other holds, by the rarity of its pieces.
    "name_in_title": _name_in_title,
    "title_in_name": lambda f: f.share(f.in_name, f.before_qualifier),
    "is_listed_alias": lambda f: (f.pairs.reasons & _LISTED) != 0,
    # The rest is what the title says beyond the name. Of these, new models read only "rest_not_in_text".
    "rest_in_text": lambda f: f.share(f.in_text, ~f.in_name),
    "rest_not_in_text": lambda f: np.log1p(f.title_weight(~f.in_name & ~f.in_text)) / 2,
    "rest_to_topic": lambda f: _dots(f.rest_vectors, f.topics),
    "rest_to_names": lambda f: _dots(f.rest_vectors, f.coherence.contexts),
    "rest_shared": _rest_shared,
    # The name ends a longer one of the document, and inherits that name's prior for the entity.
    "ends_longer_name": lambda f: f.pairs.longer_kind[f.pairs.name] == 1,
    "inherited": lambda f: f.pairs.inherited,
    "named_elsewhere": _named_elsewhere,
    # Of the entity's context vector: to the passage, and to the other names' likely entities.
    "topic_similarity": lambda f: _dots(f.contexts, f.topics),
    "similarity_to_names": lambda f: _dots(f.contexts, f.coherence.contexts),
    # The mean and the greatest mutual information with those entities, over articles or clickstream pages.
    "cooccurrence": lambda f: f.coherence.cooccurrence[0],
    "best_cooccurrence": lambda f: f.coherence.cooccurrence[1] / 2,
    "alias_count": lambda f: np.log1p(f.pairs.count) / 3,
    "has_popularity": lambda f: f.pairs.popularity[1],
    # Against the rivals, and as a rank in the knowledge base, so that popularity's unit does not matter.
    "relative_popularity": _relative_popularity,
    "popularity_rank": _popularity_rank,
    "is_title": _has_reason(AliasSource.TITLE.value),
    "is_redirect": _has_reason(AliasSource.REDIRECT.value | AliasSource.LIST.value),
    "is_acronym": _has_reason(ACRONYM),
    "is_surname": _has_reason(SURNAME),
    "has_qualifier": lambda f: np.bincount(f.pair, ~f.before_qualifier, len(f.titles)) > 0,
    "name_is_lowercase": lambda f: f.of_names([name.is_lowercase for name in f.pairs.names]),
    "name_is_uppercase": lambda f: f.of_names([name.is_uppercase for name in f.pairs.names]),
    "name_length": lambda f: np.log(f.of_names([name.folded.count(" ") + 1 for name in f.pairs.names])),
    "n_namesakes": lambda f: np.log1p(f.pairs.sum_by_name(f.pairs.reasons & SPELLED_OUT > 0)) / 2,
    # The gloss is the rest of the title, the label and the description.
    "gloss_length": lambda f: np.log1p(f.glosses.total) / 3,
    "gloss_in_text": lambda f: np.log1p(f.glosses.in_text) / 2,
    "gloss_share_in_text": lambda f: 2 * f.glosses.in_text / (f.glosses.total + 1),
    "gloss_in_names": lambda f: np.log1p(f.glosses.in_names()) / 2,
    "gloss_beside_name": lambda f: np.log1p(f.glosses.beside_name()) / 2,
    # Other names have likely candidates with its words, such as a region. The second is the matcher's.
    "gloss_shared": lambda f: np.log1p(f.glosses.shared()) / 2,
    "gloss_agreement": lambda f: np.log1p(f.glosses.agreement() / 2),
    "gloss_to_topic": lambda f: _dots(f.glosses.vectors, f.topics),
    "gloss_to_near_words": lambda f: _dots(f.glosses.vectors, f.glosses.near_topics),
    "gloss_to_names": lambda f: _dots(f.glosses.vectors, f.coherence.contexts),
    "similarity_to_near_words": lambda f: _dots(f.contexts, f.glosses.near_topics),
    # It is called by this name and the one after the comma, as "Paris, Texas" is.
    "is_qualified": lambda f: 3 * _has_reason(QUALIFIED)(f),
    # How many texts from JSONL link it; and the same, with older ones counting less.
    "news_links": lambda f: np.log1p(f.recent_links[0]) / 2,
    "recent_links": lambda f: np.log1p(4 * f.recent_links[1]) / 2,
    **{name: _is_kind(number) for number, name in enumerate(KIND_FEATURES)},
    "is_inflected": _has_reason(INFLECTED),
    **{name: _spelling(number) for number, name in enumerate(Spelling._fields)},
}


def check_feature_names(names: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in FEATURES]:
        raise UserError(f'There is no feature "{unknown[0]}". Choose among: {", ".join(FEATURES)}.')
