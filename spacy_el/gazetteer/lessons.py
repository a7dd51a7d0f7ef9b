"""What a user's labels have taught about a list. How often a name was linked is in the knowledge base."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import log
from typing import NamedTuple

import numpy as np

from spacy_el.gazetteer.features import REWORDINGS, punctuation_of
from spacy_el.gazetteer.matching import Matches
from spacy_el.gazetteer.normalize import Case, NormalName
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import NO_ENTITY

# A judge's opinion counts for so many labels, and a phrase that was left unmarked for so many.
_WEIGHT_OF_JUDGE, _WEIGHT_OF_UNMARKED = 0.7, 0.3


class Tally(NamedTuple):
    """How often a phrase was linked, was labelled as no entity of the list, and was left unmarked."""

    n_linked: int = 0
    n_rejected: int = 0
    n_unmarked: int = 0


@dataclass(frozen=True)
class Lessons:
    """matcher, spotter: their corrections, as weights by feature
    context: the spotter's weights for the encoder's states in and around a span
    tallies: by the key of the entity that a phrase is nearest to, so that none holds against a later entry
    labels: by key, the type that an entity's mentions were given, and under "" that of all entries
    """

    matcher: Mapping[str, float] = field(default_factory=dict)
    spotter: Mapping[str, float] = field(default_factory=dict)
    context: Sequence[float] = ()
    tallies: Mapping[str, Mapping[str, Sequence[int]]] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    has_trained_tagger: bool = False

    def moved_to(self, kb: KnowledgeBase) -> "Lessons":
        """Under the keys that `kb` has for their entities. Of two that became one, the survivor's hold."""

        def new_key(key: str) -> str:
            return key if (row := kb.row(key)) == NO_ENTITY else kb.key(row)

        tallies: dict[str, dict[str, Sequence[int]]] = {}
        labels = {}
        for key in sorted({*self.tallies, *self.labels}, key=lambda key: (new_key(key) == key, key)):
            if key in self.tallies:
                tallies.setdefault(new_key(key), {}).update(self.tallies[key])
            if key in self.labels:
                labels[new_key(key)] = self.labels[key]
        return replace(self, tallies=tallies, labels=labels)

    def label_of(self, key: str, is_entry: bool) -> str:
        return self.labels.get(key) or self.labels.get("", "") * is_entry

    def tally(self, key: str, name: NormalName, matches: Matches) -> Tally:
        tally = Tally(*self.tallies.get(key, {}).get(phrase_of(name, matches.is_exact[0]), ()))
        # Another knowledge base has lost the links, and the rest would tell half of the story.
        return Tally() if tally.n_linked and not matches.uses.any() else tally


def phrase_of(name: NormalName, is_listed: bool) -> str:
    """The same for "Seizures" and "seizure", but not for "It" and "IT", or "back box" and "back. Box".

    Stems would not do, because a label on "Maria Rossi" says nothing of "Mario Rossi".
    A near miss has a key of its own, so what was counted against it ends when the user lists it.
    """
    phrase = " ".join([*(word.folded.removesuffix("s") for word in name.words), name.legal_form]).rstrip()
    phrase = phrase.upper() if any(word.case == Case.INNER_CAPITALS for word in name.words) else phrase
    phrase += f"|{marks}" if (marks := punctuation_of(name)) else ""
    return phrase if is_listed else f"~{phrase}"


def with_counts(matches: Matches, tally: Tally) -> Matches:
    """The matcher's probabilities are a prior, which the labels of this very name outweigh."""
    if not (tally.n_rejected or matches.uses.any()):
        return matches
    total = np.logaddexp(matches.logit, 0)
    shares = matches.uses + _WEIGHT_OF_JUDGE * np.exp(matches.logits - total, dtype=np.float64)
    logits = np.log(shares) - log(tally.n_rejected + _WEIGHT_OF_JUDGE * np.exp(-total))
    return matches.ranked_by(logits)


def spot_logit_with_counts(logit: float, matches: Matches, tally: Tally) -> float:
    # The links of "Canavan disease" say nothing for "disease. Canavan".
    linked = tally.n_linked if any(map(matches.feature, REWORDINGS)) else float(matches.uses.sum())
    unlinked = tally.n_rejected + _WEIGHT_OF_UNMARKED * tally.n_unmarked
    if not (linked or unlinked):
        return logit
    probability = 1 / (1 + np.exp(-np.clip(logit, -20, 20), dtype=np.float64))
    return log(linked + _WEIGHT_OF_JUDGE * probability) - log(unlinked + _WEIGHT_OF_JUDGE * (1 - probability))
