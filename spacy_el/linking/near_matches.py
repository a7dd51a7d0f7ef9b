"""Moves probability between NIL and a user's own entities, by what the scorer does not know of names."""

from collections import defaultdict
from collections.abc import Sequence
from math import exp

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.gazetteer.name_search import Match
from spacy_el.gazetteer.name_words import rarity
from spacy_el.kb.names import fold
from spacy_el.kb.records import NIL, EntityFlag
from spacy_el.kb.title_index import acronym_of
from spacy_el.linking.closeness import MOST_TRUST, is_phrase, trust_in_chosen, trust_in_detected
from spacy_el.linking.linker import Linker
from spacy_el.linking.results import Verdict
from spacy_el.linking.short_names import PERSON_LABELS
from spacy_el.text.mentions import Occurrence

# Below this, NIL has too little probability to be worth a search.
_LEAST_NIL_SCORE = 0.05
# What a match's logit gains from its score, and from the logarithm of its entity's popularity.
_PER_SCORE, _PER_POPULARITY = 35.0, 0.3
# A chosen span lists even unlikely candidates. A detection lists none that is merely the least unlike it.
_LEAST_TRUST_CHOSEN, _LEAST_TRUST_DETECTED = 1e-6, 0.05
_TRUST_IN_GIVEN_NAME, _KEPT_OF_COINCIDENCE = 0.8, 0.25
_TRUST_IN_SHORT_LIST = 0.6
_TYPICAL_NAME, _TYPICAL_ALIAS = 0.0, 2.0
_N_NAMESAKES, _N_CANDIDATES = 10, 10


def with_near_matches(
    linker: Linker, mentions: Sequence[Occurrence], verdicts: list[Verdict]
) -> list[Verdict]:
    """Called once for a batch, with one verdict for each mention. A given alias table is not widened."""
    if linker.name_search.is_empty:
        return verdicts
    # Only a chosen span is searched by meaning: every text has words that are near to something.
    waiting: dict[bool, list[int]] = {True: [], False: []}
    doubtful: dict[int, dict[str, float]] = {}
    for place, (mention, verdict) in enumerate(zip(mentions, verdicts, strict=True)):
        if mention.name.given is not None or not mention.name.folded:
            continue
        if not (own := _own_candidates(linker.catalog, mention, verdict)):
            if verdict.nil_score >= _LEAST_NIL_SCORE:
                waiting[mention.number is not None or linker.knows_own_mentions].append(place)
        elif trust := _trust_in_exact(linker, mention, verdict.label):
            if mention.is_spotted and is_phrase(mention):
                # It was found as the user's name, so a namesake from Wikipedia has no claim.
                verdict = verdict._replace(
                    candidates=tuple(own.items()), nil_score=max(1 - sum(own.values()), 0)
                )
            verdicts[place] = _shared_out(verdict, {key: score + 1e-30 for key, score in own.items()}, trust)
        elif mention.number is None and not verdict.is_nil and not linker.knows_own_mentions:
            doubtful[place] = own
    for is_chosen, places in waiting.items():
        found = linker.name_search.find(
            [mentions[place].name.folded for place in places], by_meaning=is_chosen
        )
        for place, matches in zip(places, found, strict=True):
            verdicts[place] = _with_matches(linker, mentions[place], verdicts[place], matches, is_chosen)
    words = [mentions[place].name.folded for place in doubtful] if linker.common_words.is_large else []
    typicality = linker.common_words.typicality([word for word in words if " " not in word])
    for place, own in doubtful.items():
        verdicts[place] = _without_coincidences(linker, mentions[place], verdicts[place], own, typicality)
    return verdicts


def _own_candidates(catalog: Catalog, mention: Occurrence, verdict: Verdict) -> dict[str, float]:
    """The scorer's candidates that are the user's and have this very name."""
    stored = catalog.kb.senses_of_folded(mention.name.folded).rows
    own = stored[catalog.kb.flags[stored] & EntityFlag.OWN.value > 0]
    rows = np.append(own, catalog.edits.senses(mention.name.folded))
    return {key: score for key, score in verdict.candidates if catalog.row(key) in rows} if len(rows) else {}


def _trust_in_exact(linker: Linker, mention: Occurrence, label: str) -> float:
    """The scorer knows how often proper names coincide, but not that somebody chose these words."""
    if mention.number is not None:
        return MOST_TRUST if is_phrase(mention) else _TRUST_IN_GIVEN_NAME * (label not in PERSON_LABELS)
    is_rare_phrase = is_phrase(mention) and rarity(mention.name.folded, linker.network.tokenizer) == 1
    if mention.is_spotted or is_rare_phrase:
        return MOST_TRUST
    # A short list has few names to coincide with, but any surname may be a town's name.
    is_surname = label in PERSON_LABELS and " " not in mention.name.folded
    return _TRUST_IN_SHORT_LIST * (not linker.common_words.is_large and not is_surname)


def _without_coincidences(
    linker: Linker, mention: Occurrence, verdict: Verdict, own: dict[str, float], typicality: dict[str, float]
) -> Verdict:
    """A large list has almost any word as some name. An untypical one, or a person's, is chance."""
    catalog, word = linker.catalog, mention.name.folded
    other_labels = (
        {*linker.network.labels, "GPE"} - {*PERSON_LABELS} if verdict.label in PERSON_LABELS else ()
    )
    scores, is_judged = dict(verdict.candidates), " " not in word and word in typicality
    for key in own if is_judged or other_labels else ():
        row = catalog.row(key)
        if row < len(catalog.kb) and catalog.kb.link_counts[row]:
            continue
        entity = catalog.entity(row)
        needed = _TYPICAL_NAME if word in fold(entity.name).split() else _TYPICAL_ALIAS
        is_untypical = is_judged and typicality[word] < needed and word != acronym_of(entity.name)
        if is_untypical or entity.label in other_labels:
            scores[key] *= _KEPT_OF_COINCIDENCE
    lost = sum(score - scores[key] for key, score in own.items())
    return verdict._replace(candidates=_ranked(scores), nil_score=verdict.nil_score + lost)


def _with_matches(
    linker: Linker, mention: Occurrence, verdict: Verdict, matches: Sequence[Match], is_chosen: bool
) -> Verdict:
    """The names of one entity add up, so that one with many forms of the mention beats one with a single."""
    catalog, trust = linker.catalog, 0.0
    weights: dict[int, float] = defaultdict(float)
    by_first_sense: dict[int, float] = defaultdict(float)
    for match in matches:
        if is_chosen:
            own_trust = trust_in_chosen(mention, verdict.label, match)
        else:
            own_trust = trust_in_detected(linker, mention, verdict.label, match)
        if own_trust and (rows := match.rows[catalog.edits.usable(match.rows)][:_N_NAMESAKES].tolist()):
            trust, weight = max(trust, own_trust), own_trust * exp(_PER_SCORE * match.score)
            by_first_sense[rows[0]] += weight
            for row in rows:
                weights[row] += weight
    if trust < (_LEAST_TRUST_CHOSEN if is_chosen else _LEAST_TRUST_DETECTED):
        return verdict
    if not is_chosen:
        # A name that is as close to several different ones is likely none of them.
        trust *= max(by_first_sense.values()) / sum(by_first_sense.values())
    popularity = catalog.popularity(np.array(list(weights)))[0] + 1.0
    values = (np.array(list(weights.values())) * popularity**_PER_POPULARITY).tolist()
    best = sorted(zip(weights, values, strict=True), key=lambda pair: -pair[1])[:_N_CANDIDATES]
    return _shared_out(verdict, {catalog.key(row): value for row, value in best}, trust)


def _shared_out(verdict: Verdict, weights: dict[str, float], trust: float) -> Verdict:
    """Give that share of NIL's probability to these keys."""
    scores, scale = dict(verdict.candidates), verdict.nil_score * trust / sum(weights.values())
    for key, weight in weights.items():
        scores[key] = scores.get(key, 0.0) + weight * scale
    commonest = next(iter(weights)) if verdict.commonest == NIL else verdict.commonest
    return Verdict(verdict.label, _ranked(scores), verdict.nil_score * (1 - trust), commonest)


def _ranked(scores: dict[str, float]) -> tuple[tuple[str, float], ...]:
    return tuple(sorted(scores.items(), key=lambda candidate: -candidate[1]))
