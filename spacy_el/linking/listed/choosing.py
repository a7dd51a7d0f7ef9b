"""Weighs a mention's listed entities against one another, and against the scorer's best candidate."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from torch import Tensor

from spacy_el.gazetteer.matching import Matches
from spacy_el.gazetteer.postings import best_places
from spacy_el.kb.names import fold
from spacy_el.kb.records import NO_ENTITY
from spacy_el.linking.features.definitions import Features
from spacy_el.linking.features.pairs import Context, Pairs
from spacy_el.linking.linker import Linker
from spacy_el.model.batch import Spans
from spacy_el.model.kinds import BRAND_KINDS, KINDS
from spacy_el.model.matcher import FeatureSet
from spacy_el.storage.ragged import Ragged

_MIN_CHANCE_OF_SAME_KIND = 0.4
# Nearly nine in ten random pairs of Wikipedia's descriptions are less alike than this.
_COSINE_OF_UNRELATED = 0.2
# Of many, the first are kept, and so many more by each way of comparing descriptions with the text.
_MAX_FIRST, _MAX_BY_DESCRIPTION = 24, 6
# Those of the scorer's features that say how well an entity suits the text.
_TEXT_FITS = (
    *("gloss_in_text", "gloss_share_in_text", "gloss_in_names", "gloss_beside_name", "gloss_shared"),
    *("gloss_agreement", "gloss_to_topic", "gloss_to_near_words", "topic_similarity"),
    "similarity_to_near_words",
)
_FITS = (*_TEXT_FITS, "kind_fit")


@dataclass(frozen=True)
class Claim:
    """A mention's listed entities, and the logit that it means any of them.

    The rival is the scorer's best other entity, which this name has meant `rival_uses` times.
    """

    matches: Matches
    logit: float
    is_given: bool
    rival: int = NO_ENTITY
    rival_probability: float = 0.0
    rival_uses: float = 0.0


class Choices:
    """`options` holds, for each claim, the places among its matches that the context is asked about.

    claims: one for each mention of `contexts`
    vectors: (n_claims, entity_width) of their `spans`
    """

    def __init__(
        self,
        linker: Linker,
        contexts: Sequence[Context],
        claims: Sequence[Claim],
        spans: Spans,
        vectors: Tensor,
    ) -> None:
        self.linker, self.contexts, self.claims = linker, contexts, claims
        self.spans, self.vectors = spans, vectors
        ids = [context.ids for context in contexts for _ in context.mentions]
        places = [self._plausible(claim.matches, pieces) for claim, pieces in zip(claims, ids, strict=True)]
        self.options = Ragged.from_lengths(np.concatenate(places), list(map(len, places)))
        self.claim, self.firsts = self.options.owners, self.options.offsets[:-1]
        starts = np.cumsum([0, *(len(claim.matches.rows) for claim in claims)])
        taken = starts[self.claim] + self.options.values
        self.rows = np.concatenate([claim.matches.rows for claim in claims])[taken]
        self.name_logits = np.concatenate([claim.matches.logits for claim in claims])[taken]
        self.is_exact = np.concatenate([claim.matches.is_exact for claim in claims])[taken]
        self.rivals = np.array([claim.rival for claim in claims])

    def of_claims(self, value_of: Callable[[Claim], float]) -> np.ndarray:
        return np.array(list(map(value_of, self.claims)), np.float32)

    def behind_best(self, values: np.ndarray) -> np.ndarray:
        return values - np.maximum.reduceat(values, self.firsts)[self.claim]

    @cached_property
    def fits(self) -> dict[str, np.ndarray]:
        """By name, a value for each option and then for each rival."""
        claims = np.append(self.claim, np.arange(len(self.claims)))
        rows = np.append(self.rows, np.where(self.rivals < 0, self.rows[self.firsts], self.rivals))
        linker, network = self.linker, self.linker.network
        if linker.topic_space is None:
            return defaultdict(lambda: np.zeros(len(rows)))
        searched = iter(_by_claim(rows, claims, len(self.claims)))
        contexts = [replace(c, searched=[next(searched) for _ in c.mentions]) for c in self.contexts]
        pairs = Pairs(linker.catalog, linker.topic_space, contexts)
        places, features, names = (
            pairs.places_of(claims, rows),
            Features(pairs),
            (*_TEXT_FITS, "gloss_length"),
        )
        found = dict(zip(names, features.compute(names)[places].T, strict=True))
        kinds, vectors, rivals = features.kinds[places], features.contexts[places], len(self.rows) + claims
        expected = network.kind_logits(*self.spans, self.vectors).float().softmax(dim=1).cpu().numpy()
        # What the classifier did not give to an entity's likeliest kind is spread over all.
        shares = (1 - kinds.sum(axis=1)) / kinds.shape[1]
        shares += (kinds * expected[claims]).sum(axis=1) if expected.size else 0
        return found | {
            "kind_fit": np.log(kinds.shape[1] * shares + 0.05) / 2,
            "same_kind": (kinds * kinds[rivals]).sum(axis=1),
            "same_brand_kind": (kinds * kinds[rivals])[:, BRAND_KINDS].sum(axis=1),
            "both_countries": (kinds * kinds[rivals])[:, KINDS.index("country")],
            "like_rival": (vectors * vectors[rivals]).sum(axis=1),
        }

    @cached_property
    def popularity(self) -> np.ndarray:
        """Each option's log popularity against the highest. It levels off, so the text can outweigh it."""
        values, is_stated = self.linker.catalog.listed.popularity(self.rows)
        return np.tanh(self.behind_best(np.log1p(values * is_stated)) / 4) * is_stated

    @property
    def name_lead_of_term(self) -> np.ndarray:
        """Where the descriptions of terms are of one subject, they tell less than the names do."""
        if (space := self.linker.topic_space) is None:
            return np.zeros(len(self.rows))
        vectors = space.vectors(self.linker.catalog.descriptions(self.rows))
        likeness = ((vectors * vectors[self.firsts[self.claim]]).sum(axis=1) - _COSINE_OF_UNRELATED).clip(0)
        is_term = self.of_claims(lambda claim: claim.matches.feature("mention_is_lowercase"))
        return self.behind_best(self.name_logits) * likeness * is_term[self.claim]

    def _plausible(self, matches: Matches, ids: np.ndarray) -> np.ndarray:
        """Of many namesakes: the most popular, and those whose descriptions suit the passage."""
        places = np.flatnonzero(matches.is_open)
        if len(places) <= _MAX_FIRST:
            return places
        catalog, space = self.linker.catalog, self.linker.topic_space
        priors = matches.logits[places] + np.log1p(catalog.listed.popularity(matches.rows[places])[0])
        kept = [np.zeros(1, np.int64), best_places(priors, _MAX_FIRST)]
        if space is not None:
            texts = catalog.descriptions(matches.rows[places])
            shared = space.piece_weights[texts.values] * np.isin(texts.values, ids)
            fits = np.bincount(texts.owners, shared, len(places)), space.vectors(texts) @ space.vector(ids)
            kept += [best_places(fit, _MAX_BY_DESCRIPTION) for fit in fits]
        return places[np.unique(np.concatenate(kept))]


def _by_claim(rows: np.ndarray, claims: np.ndarray, n_claims: int) -> list[list[int]]:
    found: list[list[int]] = [[] for _ in range(n_claims)]
    for claim, row in zip(claims.tolist(), rows.tolist(), strict=True):
        found[claim].append(row)
    return found


def _of_options(name: str) -> Callable[[Choices], np.ndarray]:
    return lambda c: c.behind_best(c.fits[name][: len(c.rows)])


def _of_best(name: str) -> Callable[[Choices], np.ndarray]:
    return lambda c: np.maximum.reduceat(c.fits[name][: len(c.rows)], c.firsts)


def _of_rival(name: str) -> Callable[[Choices], np.ndarray]:
    return lambda c: c.fits[name][len(c.rows) :]


# One value for each option. All are 0 where the options are alike in that respect.
CHOICE_FEATURES = FeatureSet[Choices](
    rising={
        **{name: _of_options(name) for name in _FITS},
        "relative_popularity": lambda c: c.popularity,
        "name_lead_of_term": lambda c: c.name_lead_of_term,
        # Any description suits a text a little, which is no reason to prefer it to none.
        "lacks_description": lambda c: c.behind_best(1.0 * (c.fits["gloss_length"][: len(c.rows)] == 0)),
    },
    falling={},
    free={},
)
# One value for each claim. The referee's logit says how far the rival is meant.
RIVAL_FEATURES = FeatureSet[Choices](
    rising={
        "rival_probability": lambda c: c.of_claims(lambda claim: claim.rival_probability),
        "rival_uses": lambda c: np.log1p(c.of_claims(lambda claim: claim.rival_uses)) / 3,
        **{f"rival_{name}": _of_rival(name) for name in _FITS},
    },
    falling={
        **{name: _of_best(name) for name in (*_FITS, "same_kind", "like_rival")},
        "is_exact": lambda c: c.is_exact[c.firsts],
    },
    free={
        "claim_logit": lambda c: c.of_claims(lambda claim: claim.logit) / 4,
        "is_given": lambda c: c.of_claims(lambda claim: claim.is_given),
        "gloss_length": _of_best("gloss_length"),
        "rival_gloss_length": _of_rival("gloss_length"),
    },
)


def rival_strengths(choices: Choices) -> np.ndarray:
    """(n_claims,) how much of the referee's penalty each claim bears.

    An exact name is taken for the rival's own if it has no description, is a term, or is the main name of a
    brand of the rival's kind.
    """
    catalog, rows = choices.linker.catalog, choices.rows[choices.firsts]
    is_bare = np.array([not catalog.description(row) for row in rows.tolist()]) & catalog.are_entries(rows)
    strengths = choices.of_claims(lambda claim: claim.rival_probability) ** 0.5
    is_term = choices.of_claims(
        lambda c: c.matches.feature("mention_is_lowercase") > c.matches.feature("loses_first_capital")
    )
    is_alike = choices.fits["same_brand_kind"][choices.firsts] > _MIN_CHANCE_OF_SAME_KIND
    is_alike &= choices.of_claims(lambda claim: claim.matches.feature("exact_is_main_name")) == 0
    is_own_name = (is_bare | is_alike | (is_term > 0)) & choices.is_exact[choices.firsts]
    return strengths * ~(is_own_name | _lists_rivals_country(choices))


def _lists_rivals_country(choices: Choices) -> np.ndarray:
    """(n_claims,) whether an option is the rival: countries, unlike regions and towns, share no names."""
    catalog, rows, rivals = choices.linker.catalog, choices.rows, choices.rivals[choices.claim]
    found = (choices.fits["both_countries"][: len(rows)] > _MIN_CHANCE_OF_SAME_KIND) & (rivals >= 0)
    for option in np.flatnonzero(found).tolist():
        found[option] = fold(catalog.name(int(rows[option]))) == fold(catalog.title(int(rivals[option])))
    return np.logical_or.reduceat(found, choices.firsts)


def listed_probabilities(choices: Choices) -> list[dict[int, float]]:
    """For each claim, the probabilities of its entities by row, best first."""
    judges, options = choices.linker.judges, choices.options
    logits, chosen = choices.of_claims(lambda claim: claim.logit), choices.name_logits
    if len(options.values) > len(options):
        chosen = chosen + judges.chooser(CHOICE_FEATURES.compute(choices))
    if (choices.rivals >= 0).any() and (strengths := rival_strengths(choices)).any():
        logits = logits - strengths * np.logaddexp(judges.referee(RIVAL_FEATURES.compute(choices)), 0)
    found = []
    for number, (claim, logit) in enumerate(zip(choices.claims, logits.tolist(), strict=True)):
        places, of_options = options[number], chosen[options.offsets[number] : options.offsets[number + 1]]
        shares = np.exp(claim.matches.logits - claim.matches.logit)
        if len(shares) > 1:
            # Namesakes that were not asked about give their share to those that were.
            shares *= ~claim.matches.is_open
            shares[places] = (1 - shares.sum()) * np.exp(of_options - np.logaddexp.reduce(of_options))
        found.append(shared_out(choices.linker, logit, claim.matches.rows, shares))
    return found


def shared_out(linker: Linker, logit: float, rows: np.ndarray, shares: np.ndarray) -> dict[int, float]:
    """Divide a claim's probability among its entities, best first. Merged ones add up."""
    order = best_places(shares, min(_MAX_FIRST, int(np.count_nonzero(shares))))
    probabilities = shares[order] / shares[order].sum() / (1 + np.exp(-logit))
    listed: dict[int, float] = defaultdict(float)
    for row, probability in zip(rows[order].tolist(), probabilities.tolist(), strict=True):
        listed[linker.catalog.edits.survivor(row)] += probability
    return dict(listed)
