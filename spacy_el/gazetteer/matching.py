"""Lays out the entities that some mentions may stand for, with all that the matcher reads of each."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from spacy_el.gazetteer.comparison import Comparison
from spacy_el.gazetteer.contradictions import is_contradicted
from spacy_el.gazetteer.features import NAME_FEATURES
from spacy_el.gazetteer.name_index import Standing
from spacy_el.gazetteer.normalize import Case
from spacy_el.model.matcher import Judge
from spacy_el.storage.ragged import Ragged

# These rise too. A lead is that of the name over the best name of another entity.
_SENSE_FEATURES = (
    "exact_is_main_name",
    "described_share",
    "described_weight",
    "n_names_found",
    "meaning_lead",
    "trigram_lead",
    "word_lead",
)
MATCH_FEATURES = (*NAME_FEATURES.names, *_SENSE_FEATURES)
MATCH_SIGNS = (*NAME_FEATURES.signs, *[1] * len(_SENSE_FEATURES))
_COLUMNS = {name: place for place, name in enumerate(MATCH_FEATURES)}
# A rival that is farther off than this counts as none, so a short list gives no larger leads than a long one.
_MIN_RIVAL = 0.45
# How many entities a name gives if it lacks some of the mention's words.
_MAX_NEAR_NAMESAKES = 64
_MAX_LOGIT = 30
# The context is asked about entities within so many logits of the best, before any sharpening.
_REACH = 3.0
# Or a slight fit of a description would make an alias beat another entity's main name.
_SHARPNESS = 2
# A use in the other case counts for this much.
_OTHER_CASE_WEIGHT = 0.1


@dataclass(frozen=True)
class Matches:
    """A mention's entities, best first. Each array but `features` has an entry for each.

    logits: against the mention being none of them
    sharing: what each logit has lost to the entity's namesakes
    is_exact: whether a name has the mention's stems; uses: how often labelled texts linked such a name
    name, features: those of the best match, and lesson: what labels have added to its logit
    """

    rows: np.ndarray
    logits: np.ndarray
    sharing: np.ndarray
    is_exact: np.ndarray
    uses: np.ndarray
    name: str = ""
    features: np.ndarray = field(default_factory=lambda: np.zeros(len(MATCH_FEATURES), np.float32))
    lesson: float = 0.0

    def __bool__(self) -> bool:
        return len(self.rows) > 0

    @cached_property
    def logit(self) -> float:
        """That it is any of them."""
        return float(np.logaddexp.reduce(self.logits, initial=-np.inf))

    @property
    def wary_logit(self) -> float:
        """Without what labels have added. That marked spans were all listed says nothing of other words."""
        return self.logit - max(self.lesson, 0)

    @cached_property
    def is_open(self) -> np.ndarray:
        """Whether each is near enough to the best for the context to be asked. Near terms go by spelling."""
        is_namesake = self.is_exact & self.is_exact[0]
        # A near name is no less near for having many namesakes.
        logits = np.where(is_namesake, self.logits, self.logits + self.sharing - self.sharing[0])
        is_proper = not self.feature("mention_has_lowercase_word")
        return logits >= logits[0] - _REACH * np.where(is_namesake, _SHARPNESS, is_proper)

    def feature(self, name: str) -> float:
        return float(self.features[_COLUMNS[name]])

    def ranked_by(self, logits: np.ndarray) -> "Matches":
        return replace(self, logits=logits).take(np.argsort(-logits, kind="stable"))

    def reweighed(self, gains: np.ndarray) -> "Matches":
        """With `gains` added to the logits. That it is any of them stays as likely."""
        logits = self.logits + gains
        return self.ranked_by(logits + self.logit - np.logaddexp.reduce(logits))

    def take(self, places: np.ndarray) -> "Matches":
        arrays = (array[places] for array in (self.rows, self.logits, self.sharing, self.is_exact, self.uses))
        return Matches(*arrays, self.name, self.features, self.lesson)  # type: ignore[call-arg]


NO_MATCHES = Matches(np.zeros(0, np.int32), np.zeros(0), np.zeros(0), np.zeros(0, bool), np.zeros(0))


@dataclass(frozen=True)
class NameSenses:
    """Each array has an entry for each mention, name that was found for it, and entity of that name.

    group: the same for the entities of one name that nothing here tells apart
    trust: multiplies the name's odds
    """

    mention: np.ndarray
    name: np.ndarray
    row: np.ndarray
    group: np.ndarray
    uses: np.ndarray
    trust: np.ndarray
    features: np.ndarray

    def judged(self, judge: Judge, n_mentions: int) -> list[Matches]:
        """An entity is as good as the best of its names, and namesakes share their name's odds."""
        if not len(self.row):
            return [NO_MATCHES] * n_mentions
        has_stems = self.features[:, _COLUMNS["same_stems"]] > 0
        untaught = judge.corrected({})(self.features)
        lessons = self._limited(
            judge.change(judge.correction, self.features, untaught), has_stems, n_mentions
        )
        judged = untaught + lessons + np.log(self.trust)
        # An exact name speaks for its entity, though the judge may like a near one better.
        order = np.lexsort((-judged, ~has_stems, self.mention))
        _, firsts, entities = np.unique((self.mention << 32 | self.row)[order], True, True)
        best, uses = order[firsts], np.bincount(entities, (self.uses * has_stems)[order])
        is_exact, own_logits = has_stems[best], judged[best]
        np.maximum.at(own_logits, entities, judged[order])
        # Each exact spelling is the same name, so that a rare one has no advantage.
        groups = np.where(is_exact, self.mention[best], n_mentions + self.group[best])
        odds = np.exp(own_logits.clip(-_MAX_LOGIT, _MAX_LOGIT), dtype=np.float64)
        shared = np.zeros(groups.max() + 1)
        np.maximum.at(shared, groups, odds)
        odds = (odds / shared[groups]) ** _SHARPNESS
        logits = np.log(shared[groups] * odds / np.bincount(groups, odds)[groups])
        ranked = np.lexsort((firsts, -logits, self.mention[best]))
        best = best[ranked]
        arrays = self.row[best], *(array[ranked] for array in (logits, own_logits - logits, is_exact, uses))
        bounds, found = self.mention[best].searchsorted(np.arange(n_mentions + 1)).tolist(), []
        for start, stop in zip(bounds, bounds[1:], strict=False):
            if start == stop:
                found.append(NO_MATCHES)
            else:
                sliced, at = (array[start:stop] for array in arrays), best[start]
                found.append(Matches(*sliced, self.name[at], self.features[at].copy(), float(lessons[at])))  # type: ignore
        return found

    def _limited(self, changes: np.ndarray, is_exact: np.ndarray, n_mentions: int) -> np.ndarray:
        """What labels have taught about other names never favours a near name over an exact one."""
        limits = np.full(n_mentions, np.inf, changes.dtype)
        np.minimum.at(limits, self.mention[is_exact], changes[is_exact])
        return np.where(is_exact, changes, np.minimum(changes, limits[self.mention]))


def list_senses(
    comparison: Comparison,
    mentions: np.ndarray,
    senses: Ragged,
    describing_codes: Callable[[int], frozenset[int]],
) -> NameSenses:
    """mentions: (n_pairs,) the number of each pair's mention; senses: those of each pair's name"""
    features, side = NAME_FEATURES.compute(comparison), comparison.mention
    adds_word = side.most(side.missing) > 0
    pair = senses.owners
    kept = ~adds_word[pair] | (np.arange(len(pair)) - senses.offsets[pair] < _MAX_NEAR_NAMESAKES)
    kept &= ~is_contradicted(comparison, dict(zip(NAME_FEATURES.names, features.T, strict=True)))[pair]
    pair, (row, standing, n_uses, n_lowercase) = pair[kept], senses.values[kept].astype(np.int64).T
    described = _described_weight(comparison, pair, row, adds_word, describing_codes)
    entity = np.unique(mentions[pair] << 32 | row, return_inverse=True)[1]
    alike = np.unique(pair << 32 | (described * 1e3).astype(np.int64), return_inverse=True)[1]
    by_words = (features[:, _COLUMNS["mention_by_variant"]] * features[:, _COLUMNS["name_by_variant"]]) ** 0.5
    is_respelled = features[:, _COLUMNS["same_but_for_spelling"]] > 0
    if_taught = np.where(is_respelled, 1, comparison.knowledge.trust_in_taught).astype(np.float32)
    trust = np.where(standing == Standing.TAUGHT, if_taught[pair], 1)
    is_listed = np.maximum.reduceat(senses.values[:, 1], senses.offsets[:-1]) > Standing.TAUGHT
    rivals = mentions, senses.values[senses.offsets[:-1], 0], np.where(is_listed, 1, if_taught)
    by_sense = features[pair]
    is_exact, usual = (by_sense[:, _COLUMNS[name]] for name in ("same_stems", "usual_title_share"))
    usual[:] = _with_usual_of_exact(usual, is_exact > 0, mentions[pair], entity)
    more = [
        np.maximum(standing, 1 - is_exact) - 1,
        described / (side.total(side.missing * side.weight)[pair] + 1e-6),
        np.log1p(described),
        np.log(np.bincount(entity, trust).clip(1)[entity]) / 2,
        _leads(features[:, _COLUMNS["vector_cosine"]], *rivals)[pair],
        _leads(features[:, _COLUMNS["trigram_cosine"]], *rivals)[pair],
        _leads(by_words, *rivals)[pair],
    ]
    in_case = np.where(side.most(side.case)[pair] == Case.LOWER, n_lowercase, n_uses - n_lowercase)
    return NameSenses(
        mentions[pair],
        np.array([name.text for name in comparison.names], object)[comparison.name.numbers[pair]],
        row,
        alike,
        in_case + _OTHER_CASE_WEIGHT * (n_uses - in_case),
        trust,
        np.concatenate([by_sense, np.array(more).T], axis=1, dtype=np.float32),
    )


def _with_usual_of_exact(
    usual: np.ndarray, is_exact: np.ndarray, mentions: np.ndarray, entities: np.ndarray
) -> np.ndarray:
    """`usual`, with each exact name raised to the best value among all names of the exactly named entities.

    Or an alias "US" would hide that "US" usually means its entity's main name.
    """
    is_named = np.isin(entities, entities[is_exact])
    best = np.zeros(mentions.max(initial=0) + 1, np.float32)
    np.maximum.at(best, mentions[is_named], usual[is_named])
    return np.where(is_exact, best[mentions], usual)


def _described_weight(
    comparison: Comparison,
    pairs: np.ndarray,
    rows: np.ndarray,
    adds_word: np.ndarray,
    describing_codes: Callable[[int], frozenset[int]],
) -> np.ndarray:
    """For each sense, the weight of the mention's words that its name lacks and its description has."""
    side, found = comparison.mention, np.zeros(len(rows))
    places = np.flatnonzero(adds_word[pairs])
    descriptions = list(map(describing_codes, rows[places].tolist()))
    if any(descriptions):
        added = np.flatnonzero(side.missing)
        lists = Ragged.from_lengths(added, np.bincount(side.pair[added], minlength=len(adds_word)))
        entries = lists.take(pairs[places])
        codes = comparison.table.code[side.word[entries.values]].tolist()
        has = [
            code in descriptions[owner] for code, owner in zip(codes, entries.owners.tolist(), strict=True)
        ]
        found[places] = np.bincount(entries.owners, side.weight[entries.values] * has, len(places))
    return found


def _leads(values: np.ndarray, mentions: np.ndarray, rows: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """A name is a rival as far as it is trusted."""
    _, starts, groups = np.unique(mentions, True, True)
    rivals = values * trust
    best = np.lexsort((-rivals, groups))[starts][groups]
    is_leader = rows == rows[best]
    second = np.maximum.reduceat(rivals * ~is_leader, starts)[groups]
    return values - np.maximum(np.where(is_leader, second, rivals[best]), _MIN_RIVAL)
