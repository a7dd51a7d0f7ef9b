"""The names of some passages, each with its candidates, laid out flat for vectorised features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.profiles import TopicSpace
from spacy_el.kb.records import NO_ENTITY
from spacy_el.linking.proposing import QUALIFIED, SPELLED_OUT, Candidate, Proposer
from spacy_el.storage.ragged import Ragged
from spacy_el.text.coreference import LongerNames
from spacy_el.text.mentions import Mention, Name

_N_INHERITED = 4
# In a wide search: what a candidate with no popularity, and one that matches only in part, count for.
_MIN_POPULARITY, _WEIGHT_OF_PARTIAL_MATCH = 0.002, 0.05


@dataclass(frozen=True)
class Context:
    """Mentions that are linked together, and the pieces of their passage.

    `longer_names` carries over from the document's earlier passages. `searched` holds more candidate rows
    for each mention.
    """

    ids: np.ndarray
    mentions: Sequence[Mention]
    longer_names: LongerNames = field(default_factory=LongerNames)
    searched: Sequence[Sequence[int]] = ()


@dataclass(slots=True)
class _Listed:
    """A name in one context. `longer` is the number of its longer name there, or -1."""

    name: Name
    text: int
    candidates: list[Candidate]
    longer: int = -1
    # 1 if it ends a longer name, and 2 if it only begins one.
    longer_kind: int = 0
    inherited: dict[int | str, float] = field(default_factory=dict)


class Pairs:
    """Arrays named for pairs are (n_pairs,), ordered by text, then by name and then by slot.

    Without `propose`, the only candidates are those that the contexts have `searched`.
    """

    def __init__(
        self,
        catalog: Catalog,
        space: TopicSpace | None,
        contexts: Sequence[Context],
        propose: Proposer | None = None,
        *,
        inherits: bool = False,
    ) -> None:
        self.catalog, self.space, self._propose = catalog, space, propose
        self.is_wide = propose is None or propose.wide
        self.texts = Ragged.from_lengths(
            np.concatenate([c.ids for c in contexts]), [len(c.ids) for c in contexts]
        )
        self.mentions = [mention for context in contexts for mention in context.mentions]
        self._listed: list[_Listed] = []
        numbers = [self._list_names(text, context, inherits) for text, context in enumerate(contexts)]
        self.name_of_mention = np.concatenate(numbers)
        self.names = [listed.name for listed in self._listed]
        columns = [
            (listed.text, listed.longer, listed.longer_kind, listed.name.given is not None)
            for listed in self._listed
        ]
        self.text_of_name, self.longer_name, self.longer_kind, is_given = np.array(columns, np.int64).T

        flat = [candidate for listed in self._listed for candidate in listed.candidates]
        places: dict[int | str, int] = {}
        self.entity = np.array([places.setdefault(c.key or c.row, len(places)) for c in flat], np.int64)
        # A row, or the key of an entity that the catalog lacks.
        self.identities = list(places)
        self.lists = Ragged.from_lengths(self.entity, [len(listed.candidates) for listed in self._listed])
        self.name = self.lists.owners
        self.text, self.is_given = self.text_of_name[self.name], is_given[self.name] > 0
        self.slot = np.arange(len(flat)) - self.lists.offsets[self.name]
        self.count = np.array([candidate.count for candidate in flat], np.float32)
        self.reasons = np.array([candidate.reasons for candidate in flat], np.int64)
        self.weight = np.array([candidate.weight for candidate in flat], np.float32)
        self.inherited = np.zeros(len(flat), np.float32)
        for listed, start in zip(self._listed, self.lists.offsets.tolist(), strict=False):
            if listed.inherited:
                shares = [listed.inherited.get(c.key or c.row, 0.0) for c in listed.candidates]
                self.inherited[start : start + len(shares)] = shares

        rows = np.array([row if isinstance(row, int) else NO_ENTITY for row in places], np.int64)
        unknown = [key.replace("_", " ") for key in places if isinstance(key, str)]
        self.entities = self.catalog.describe(rows, unknown, self.space)

    def _list_names(self, text: int, context: Context, inherits: bool) -> np.ndarray:
        """Add a context's names to `_listed`, and give the number of each mention's."""
        listed, numbers = self._listed, {}
        for mention in context.mentions:
            if mention.name not in numbers:
                numbers[mention.name] = len(listed)
                listed.append(_Listed(mention.name, text, self._candidates(mention.name)))
        extras: list[tuple[_Listed, Sequence[int | str]]] = []
        for name, (longer, only_begins) in _find_longer_names(context).items() if inherits else ():
            short = listed[numbers[name]]
            short.longer, short.longer_kind = numbers.get(longer[0], -1), 1 + only_begins
            for full_name in longer:
                source = (
                    listed[numbers[full_name]].candidates
                    if full_name in numbers
                    else self._candidates(full_name)
                )
                for identity, share in _shares(source).items():
                    short.inherited[identity] = max(share, short.inherited.get(identity, 0.0))
            extras.append((short, list(short.inherited)))
        extras += [
            (listed[numbers[m.name]], rows)
            for m, rows in zip(context.mentions, context.searched, strict=False)
        ]
        qualified = (
            self._qualified(context, self._propose) if self._propose and self._propose.short_names else {}
        )
        extras += [(listed[numbers[name]], rows) for name, rows in qualified.items()]
        for entry, identities in extras:
            if identities and entry.name.given is None:
                known = {candidate.row for candidate in entry.candidates}
                rows = [row for row in dict.fromkeys(identities) if isinstance(row, int) and row not in known]
                entry.candidates += map(Candidate, self._propose.scored(rows) if self._propose else rows)
        for name, rows in qualified.items():
            candidates = listed[numbers[name]].candidates
            candidates[:] = [
                replace(c, reasons=c.reasons | QUALIFIED) if c.row in rows else c for c in candidates
            ]
        return np.array([numbers[mention.name] for mention in context.mentions], np.int64)

    def _qualified(self, context: Context, propose: Proposer) -> dict[Name, list[int]]:
        """For a name before a comma and another name, the entities called by both: "Paris, Texas"."""
        comma, found = self.catalog.tokenizer.piece_ids(",")[-1:], dict[Name, list[int]]()
        for first, second in pairwise(context.mentions):
            if context.ids[first.last_piece + 1 : second.first_piece].tolist() == comma:
                found.setdefault(first.name, []).extend(propose.qualified(first.name, second.name))
        return found

    def _candidates(self, name: Name) -> list[Candidate]:
        return list(self._propose(name)) if self._propose else []

    def places_of(self, mentions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The pair of each mention with one of its candidates."""
        codes = self.name << 32 | self.entities.rows[self.entity]
        order = codes.argsort()
        return order[codes[order].searchsorted(self.name_of_mention[mentions] << 32 | rows)]

    def sum_by_name(self, values: np.ndarray) -> np.ndarray:
        """For each pair, the sum of `values` over its name's pairs."""
        return np.bincount(self.name, values, len(self.names))[self.name]

    def max_by_name(self, values: np.ndarray) -> np.ndarray:
        firsts = self.lists.offsets[:-1][self.lists.lengths > 0]
        return np.repeat(np.maximum.reduceat(values, firsts), np.diff(firsts, append=len(values)))

    @cached_property
    def text_entity(self) -> np.ndarray:
        """A number for each pair that is the same for one entity within one text."""
        return np.unique(self.text * len(self.identities) + self.entity, return_inverse=True)[1]

    @cached_property
    def n_names(self) -> np.ndarray:
        """For each pair, how many names its text has."""
        return np.bincount(self.text_of_name)[self.text]

    @cached_property
    def link_counts(self) -> np.ndarray:
        counts = self.catalog.link_counts(self.entities.rows)[self.entity]
        return np.maximum(counts, self.count)

    @cached_property
    def popularity(self) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's popularity, or 0, and whether that is stated."""
        values, is_stated = self.catalog.popularity(self.entities.rows)
        return values[self.entity], is_stated[self.entity]

    @cached_property
    def popularity_share(self) -> np.ndarray:
        """Each candidate's share of its name's candidates' links, or of their given weights."""
        popularity = np.where(self.is_given, self.weight, self.link_counts) + 1
        if self.is_wide and len(popularity):
            views = self.popularity[0]
            relative = popularity / self.max_by_name(popularity) * (self.max_by_name(popularity) > 1)
            popularity = relative + views / np.maximum(self.max_by_name(views), 1e-9) + _MIN_POPULARITY
            popularity *= np.where(
                self.is_given | (self.reasons & SPELLED_OUT > 0), 1, _WEIGHT_OF_PARTIAL_MATCH
            )
        return popularity / self.sum_by_name(popularity)

    @cached_property
    def prior(self) -> np.ndarray:
        """p(entity | name), falling back on popularity where the name was seldom seen."""
        return (self.count + self.popularity_share) / (self.sum_by_name(self.count) + 1)

    @cached_property
    def topics(self) -> np.ndarray:
        """(n_texts, context_width)"""
        return (
            np.zeros((len(self.texts), 0), np.float32)
            if self.space is None
            else self.space.vectors(self.texts)
        )


def _find_longer_names(context: Context) -> dict[Name, tuple[list[Name], bool]]:
    names = context.longer_names
    # A headline comes before the full name, so a later name serves where no earlier one does.
    for mention in context.mentions:
        if not mention.is_disputed:
            names.add(mention.name, mention.text, is_ahead=True)
    found: dict[Name, tuple[list[Name], bool]] = {}
    for mention in context.mentions:
        if mention.name not in found and (longer := names.find(mention.name)):
            found[mention.name] = longer
        if not mention.is_disputed:
            names.add(mention.name, mention.text)
    return found


def _shares(candidates: Sequence[Candidate]) -> dict[int | str, float]:
    """How likely the first few candidates are. A title or the like counts as half a use."""
    uses = [candidate.count + 0.5 * bool(candidate.reasons & SPELLED_OUT) for candidate in candidates]
    total = sum(uses) + 0.5
    return {c.key or c.row: count / total for c, count in zip(candidates[:_N_INHERITED], uses, strict=False)}
