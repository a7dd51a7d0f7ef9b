"""Hides knowledge from the linker while it trains, so that it learns to do without."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.evidence import ARTICLE_WEIGHT, Evidence
from spacy_el.catalog.kind_codes import UNCLASSIFIED, classify
from spacy_el.catalog.popularity import PopularityScale, popularity_scale
from spacy_el.kb.knowledge_base import Senses
from spacy_el.kb.names import fold
from spacy_el.kb.records import AliasSource, EntityFlag
from spacy_el.storage.ragged import Ragged, find_sorted
from spacy_el.training.knowledge_dropout import NO_DROPOUT, KnowledgeDropout

_LINK, _TITLE, _LIST = AliasSource.LINK.value, AliasSource.TITLE.value, AliasSource.LIST.value
# With this many links an entity is taken to be real, though no table lists it.
_LINKS_OF_REAL_ENTITY = 5
# With this many uses a name is taken to be one that a user's list would give.
_USES_OF_LISTED_NAME = 2
_SPARE_AMONG_LINKED = 20


class LeaveOneOut:
    """What some texts added to the statistics. Unless it is subtracted, they give their own answers away."""

    def __init__(
        self, counted: Iterable[tuple[str, int, int]], evidence: Sequence[Evidence] = (), age: int = 0
    ) -> None:
        """`counted` holds (alias as written, row, number of uses). `age` is as in `RecentLinks`."""
        self.age = age
        self.articles = np.array([item.article for item in evidence], np.int64)
        self.evidence = (_summed(evidence),) if len(evidence) > 1 else tuple(evidence)
        self.link_counts: Counter[int] = Counter()
        self.alias_counts: dict[str, list[tuple[int, int, bool]]] = defaultdict(list)
        for text, row, n_uses in counted:
            self.link_counts[row] += n_uses
            self.alias_counts[fold(text)].append((row, n_uses, text.islower()))


class MaskedCatalog(Catalog):
    """A catalog as it would be had it never seen what is `left_out`, and lacked what `dropout` draws."""

    def __init__(
        self, catalog: Catalog, left_out: LeaveOneOut, dropout: KnowledgeDropout = NO_DROPOUT
    ) -> None:
        self.__dict__.update(catalog.__dict__)
        self._whole, self.left_out, self.dropout = catalog, left_out, dropout
        self.proposals = {}
        self.hidden_articles = left_out.articles
        self.searches_titles = not dropout.as_list
        self.now = left_out.age + dropout.staleness
        if dropout.only_linked:
            self.spare_titles = _SPARE_AMONG_LINKED

    @property
    def has_entries(self) -> bool:
        return self._whole.has_entries

    @property
    def scale(self) -> PopularityScale:
        return popularity_scale(self.kb, self.dropout.only_linked)

    def senses(self, folded: str) -> Senses:
        senses = self.kb.senses_of_folded(folded)
        counts, lowercase = senses.counts.astype(np.float32), senses.lowercase_counts.astype(np.float32)
        for row, n_uses, was_lowercase in self.left_out.alias_counts.get(folded, ()):
            counts[senses.rows == row] -= n_uses
            lowercase[senses.rows == row] -= n_uses * was_lowercase
        return replace(senses, counts=counts, lowercase_counts=lowercase)

    def as_known(self, rows: np.ndarray, counts: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, ...]:
        dropout = self.dropout
        if dropout.as_list:
            sources = sources & _TITLE | _LIST * ((counts >= _USES_OF_LISTED_NAME) | (sources > _LINK))
        counts = counts * self.has_counts(rows)
        is_known = (counts > 0) | (sources & _TITLE > 0 if dropout.only_linked else sources > _LINK)
        return is_known & self.usable(rows), counts, sources

    def exists(self, rows: np.ndarray) -> np.ndarray:
        stored = self.is_stored(rows)
        exists = self._links(rows) >= np.where(self.has_counts(rows), 1, _LINKS_OF_REAL_ENTITY)
        if not self.dropout.only_linked:
            exists[stored] |= (self.kb.flags[rows[stored]] & EntityFlag.LISTED.value) != 0
        return ~stored | (exists & ~self.dropout.lacks_entry(rows))

    def usable(self, rows: np.ndarray) -> np.ndarray:
        return super().usable(rows) & self.exists(rows)

    def has_counts(self, rows: np.ndarray) -> np.ndarray:
        has_counts = ~self.dropout.lacks_counts(rows)
        if self.now:
            # An entity that only later texts link is new, and nothing has been counted of it yet.
            has_counts &= (self._later_links(rows) == 0) | (self._links(rows) > 0)
        return has_counts

    def popularity(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, is_stated = super().popularity(rows)
        values *= ~self.dropout.lacks_popularity(rows)
        # Where its counts are hidden, the gap would tell that an entity has some.
        return values, (is_stated | ~self.has_counts(rows)) & (values > 0)

    def kind_codes(self, rows: np.ndarray) -> np.ndarray:
        """An entity without links is classified again, or its kind would give hidden links away."""
        codes = super().kind_codes(rows)
        if len(again := np.flatnonzero((self.link_counts(rows) == 0) & (codes != UNCLASSIFIED))):
            evidence = replace(self._kind_evidence(rows[again]), contexts=None)
            codes[again] = classify(evidence, np.arange(len(again)))
        return codes

    def _links(self, rows: np.ndarray) -> np.ndarray:
        hidden = np.array([self.left_out.link_counts.get(row, 0) for row in rows.tolist()], np.float32)
        if self.now:
            # A text with an age is among the later ones itself.
            hidden = (np.maximum if self.left_out.age else np.add)(hidden, self._later_links(rows))
        return np.maximum(super()._links(rows) - hidden, 0)

    def _later_links(self, rows: np.ndarray) -> np.ndarray:
        if self.profiles is None:
            return np.zeros(len(rows), np.float32)
        return self.profiles.recent_links.n_younger(rows, self.now).astype(np.float32)

    def _context_sums(self, rows: np.ndarray) -> np.ndarray:
        return _without_evidence(super()._context_sums(rows), rows, self.left_out.evidence)

    def _stored_descriptions(self, rows: np.ndarray, shown: np.ndarray) -> Ragged:
        if not self.dropout.describes_unlinked:
            shown = shown & (self._links(rows) > 0)
        return super()._stored_descriptions(rows, shown & ~self.dropout.lacks_description(rows))


def _summed(evidence: Sequence[Evidence]) -> Evidence:
    rows = np.unique(np.concatenate([item.rows for item in evidence]))
    sums = np.zeros((len(rows), evidence[0].contexts.shape[1]), np.float32)
    for item in evidence:
        sums[rows.searchsorted(item.rows)] += item.contexts
    return Evidence(evidence[0].article, rows, sums)


def _without_evidence(sums: np.ndarray, rows: np.ndarray, evidence: Sequence[Evidence]) -> np.ndarray:
    """Subtract from the context sums of `rows`, in place."""
    for item in evidence:
        is_found, places = find_sorted(item.rows, rows)
        rest = sums[is_found] - item.contexts[places]
        # Less than any other article would have added is rounding error, which points at the answer.
        sums[is_found] = rest * (np.linalg.norm(rest, axis=1, keepdims=True) > ARTICLE_WEIGHT / 2)
    return sums
