"""The names of one passage, each with its candidates, laid out flat for vectorised features."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from spacy_el.catalog.profiles import TopicSpace
from spacy_el.catalog.views import EVERYTHING
from spacy_el.kb.records import NO_ENTITY
from spacy_el.linking.proposing import ADDED, SPELLED_OUT, Candidate, Proposer
from spacy_el.storage.ragged import Ragged
from spacy_el.text.coreference import LongerNames
from spacy_el.text.mentions import Name, Occurrence

_N_INHERITED = 4
# In a wide search: what a candidate with no popularity, and one that matches only in part, count for.
_LEAST_POPULARITY, _WEIGHT_OF_PARTIAL_MATCH = 0.002, 0.05


class Pairs:
    """Arrays named for pairs are (n_pairs,), ordered by name and then by slot."""

    def __init__(
        self,
        propose: Proposer,
        space: TopicSpace | None,
        ids: np.ndarray,
        mentions: Sequence[Occurrence],
        *,
        longer_names: LongerNames | None = None,
        searched: Sequence[Sequence[int]] = (),
    ) -> None:
        """`longer_names` carries over from the document's earlier passages; None turns coreference off.

        `searched` holds more candidate rows for each mention.
        """
        self.catalog, self.left_out, self.is_wide = propose.catalog, propose.left_out, propose.wide
        self.view = self.left_out.view if self.left_out else EVERYTHING
        self.space, self.ids, self.mentions = space, ids, mentions
        numbers: dict[Name, int] = {}
        self.name_of_mention = np.array(
            [numbers.setdefault(m.name, len(numbers)) for m in mentions], np.int64
        )
        self.names = list(numbers)
        lists = [list(propose(name)) for name in self.names]

        # For each name: the number of its longer name, or -1 where that is absent or in an earlier passage.
        self.longer_name = np.full(len(lists), -1, np.int64)
        self.longer_kind = np.zeros(len(lists), np.int64)
        inherited: list[dict[int | str, float]] = [{} for _ in lists]
        for number, (longer, only_begins) in self._find_longer_names(longer_names).items():
            self.longer_name[number] = numbers.get(longer[0], -1)
            self.longer_kind[number] = 1 + only_begins
            for name in longer:
                source = lists[numbers[name]] if name in numbers else propose(name)
                for identity, share in _shares(source).items():
                    inherited[number][identity] = max(share, inherited[number].get(identity, 0.0))
        extra = [[row for row in shares if isinstance(row, int)] for shares in inherited]
        for number, rows in zip(self.name_of_mention.tolist(), searched, strict=False):
            extra[number] += rows
        for name, candidates, rows in zip(self.names, lists, extra, strict=True):
            if rows and name.given is None:
                known = {candidate.row for candidate in candidates}
                candidates += [Candidate(row) for row in dict.fromkeys(rows) if row not in known]

        flat = [candidate for candidates in lists for candidate in candidates]
        identities = [candidate.key or candidate.row for candidate in flat]
        places: dict[int | str, int] = {}
        entity_of_pair = np.array(
            [places.setdefault(identity, len(places)) for identity in identities], np.int64
        )
        self.lists = Ragged.from_lengths(entity_of_pair, [len(candidates) for candidates in lists])
        self.entity, self.name = entity_of_pair, self.lists.owners
        self.slot = np.arange(len(flat)) - self.lists.offsets[self.name]
        # A row, or the key of an entity that the catalog lacks.
        self.identities = list(places)
        self.count = np.array([candidate.count for candidate in flat], np.float32)
        self.reasons = np.array([candidate.reasons for candidate in flat], np.int64)
        self.weight = np.array([candidate.weight for candidate in flat], np.float32)
        self.is_given = np.array([name.given is not None for name in self.names], bool)[self.name]
        self.inherited = np.zeros(len(flat), np.float32)
        for number, shares in enumerate(inherited):
            if shares:
                own = slice(*self.lists.offsets[number : number + 2])
                self.inherited[own] = [shares.get(identity, 0.0) for identity in identities[own]]

        rows_array = np.array([row if isinstance(row, int) else NO_ENTITY for row in places], np.int64)
        unknown = [key.replace("_", " ") for key in places if isinstance(key, str)]
        evidence = self.left_out.evidence if self.left_out else ()
        self.entities = self.catalog.describe(rows_array, unknown, evidence, self.view, space)

    def _find_longer_names(self, longer_names: LongerNames | None) -> dict[int, tuple[list[Name], bool]]:
        if longer_names is None:
            return {}
        # A headline comes before the full name, so a later name serves where no earlier one does.
        for mention in self.mentions:
            longer_names.add(mention.name, mention.text, is_ahead=True)
        found: dict[int, tuple[list[Name], bool]] = {}
        for number, mention in zip(self.name_of_mention.tolist(), self.mentions, strict=True):
            if number not in found and (longer := longer_names.find(mention.name)):
                found[number] = longer
            longer_names.add(mention.name, mention.text)
        return found

    def sum_by_name(self, values: np.ndarray) -> np.ndarray:
        """For each pair, the sum of `values` over its name's pairs."""
        return np.bincount(self.name, values, len(self.names))[self.name]

    def max_by_name(self, values: np.ndarray) -> np.ndarray:
        firsts = self.lists.offsets[:-1][self.lists.lengths > 0]
        return np.repeat(np.maximum.reduceat(values, firsts), np.diff(firsts, append=len(values)))

    def with_fair_share(self, values: np.ndarray) -> np.ndarray:
        """Give senses added after training the best rival's value of what only counting supplies."""
        added = (self.reasons & ADDED) != 0
        if not added.any():
            return values
        best = np.zeros((len(self.names), *values.shape[1:]), values.dtype)
        np.maximum.at(best, self.name, values)
        values = values.copy()
        values[added] = best[self.name[added]]
        return values

    @cached_property
    def link_counts(self) -> np.ndarray:
        counts = self.with_fair_share(
            self.catalog.link_counts(self.entities.rows, self.left_out)[self.entity]
        )
        return np.maximum(counts, self.count)

    @cached_property
    def popularity(self) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's popularity, or 0, and whether that is stated."""
        values, is_stated = (
            one[self.entity] for one in self.catalog.popularity(self.entities.rows, self.left_out)
        )
        return (
            np.where(is_stated, values, self.with_fair_share(values)),
            is_stated | self.with_fair_share(is_stated),
        )

    @cached_property
    def popularity_share(self) -> np.ndarray:
        """Each candidate's share of its name's candidates' links, or of their given weights."""
        popularity = np.where(self.is_given, self.weight, self.link_counts) + 1
        if self.is_wide and len(popularity):
            views = self.popularity[0]
            relative = popularity / self.max_by_name(popularity) * (self.max_by_name(popularity) > 1)
            popularity = relative + views / np.maximum(self.max_by_name(views), 1e-9) + _LEAST_POPULARITY
            popularity *= np.where(
                self.is_given | (self.reasons & SPELLED_OUT > 0), 1, _WEIGHT_OF_PARTIAL_MATCH
            )
        return popularity / self.sum_by_name(popularity)

    @cached_property
    def prior(self) -> np.ndarray:
        """p(entity | name), falling back on popularity where the name was seldom seen."""
        return (self.count + self.popularity_share) / (self.sum_by_name(self.count) + 1)

    @cached_property
    def topic(self) -> np.ndarray:
        return self.space.vector(self.ids) if self.space is not None else np.zeros(0, np.float32)


def _shares(candidates: Sequence[Candidate]) -> dict[int | str, float]:
    """How likely the first few candidates are. A title or the like counts as half a use."""
    uses = [candidate.count + 0.5 * bool(candidate.reasons & SPELLED_OUT) for candidate in candidates]
    total = sum(uses) + 0.5
    return {c.key or c.row: count / total for c, count in zip(candidates[:_N_INHERITED], uses, strict=False)}
