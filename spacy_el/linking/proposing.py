"""Proposes a bounded number of entities for a name: from the alias table, and by a search of titles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.kind_codes import kind_numbers
from spacy_el.kb.names import fold
from spacy_el.kb.records import ENGLISH, NO_ENTITY, AliasSource
from spacy_el.kb.stems import stems_of
from spacy_el.kb.title_index import TitleIndex
from spacy_el.model.kinds import KINDS
from spacy_el.text.mentions import Name

# Reasons for a candidate, beside those of AliasSource.
SHORT_TITLE, SEARCHED, ACRONYM, SURNAME, QUALIFIED, INFLECTED = 32, 64, 128, 256, 512, 1024
# The reasons that match a whole name.
SPELLED_OUT = sum(AliasSource) | SHORT_TITLE | INFLECTED

# A use in the other case counts for this much: "Turkey" is seldom the bird.
_OTHER_CASE_WEIGHT = 0.1
_N_SHORT_TITLES, _N_ACRONYMS, _N_SEARCHED, _N_OF_PART, _N_SURNAMES = 6, 4, 8, 2, 6
# A name that was linked this often has shown its senses, and a wide search adds fewer.
_USES_OF_COMMON_NAME, _N_FOR_COMMON_NAME = 30, 3
_MAX_SEARCH_WORDS = 8
# For one word: so many more of each kind that goes by a word of its name, and of those in the news.
_N_OF_KINDS = {"company": 2, "team": 2}
_N_MORE_SURNAMES, _N_RECENT, _MAX_TITLES_READ = 10, 3, 400
_N_INFLECTED, _N_BY_BEGINNINGS = 10, 4
_MAX_CACHED_NAMES = 20_000
MAX_GIVEN_CANDIDATES = 300
# Rows in the order of their merit, how many of them are wanted, and the reason.
_Search = tuple[np.ndarray, int, int]


@dataclass(slots=True)
class Candidate:
    """`key` is set only where the catalog lacks the entity. `weight` comes from a given alias table."""

    row: int
    count: float = 0.0
    reasons: int = 0
    key: str = ""
    weight: float = 0.0


def _by_stems(catalog: Catalog, index: TitleIndex, name: Name) -> Iterator[_Search]:
    if not (stems := name.stems.split()):
        return
    yield (whole := index.with_all_stems(stems)), _N_INFLECTED, INFLECTED
    # Where the title lacks one of the stems, it was a redirect that matched.
    titles = (stems_of(catalog.title(row), catalog.kb.site.language) for row in whole[:_N_INFLECTED].tolist())
    by_redirect = np.array([not {*stems} <= {*title} for title in titles], bool)
    yield whole[:_N_INFLECTED][by_redirect], _N_INFLECTED, AliasSource.REDIRECT.value
    if len(stems) == 1 and not name.is_lowercase:
        yield index.with_last_word(stems[0]), _N_SURNAMES, SURNAME
    yield index.with_stems(stems), _N_SEARCHED, SEARCHED
    yield index.with_beginnings(name.folded), _N_BY_BEGINNINGS, SEARCHED
    if not len(whole):
        # A text often adds whose or where a thing is to its name.
        for length in range(len(stems) - 1, (len(stems) - 1) // 2, -1):
            for part in (stems[:length], stems[-length:]):
                yield index.with_all_stems(part), _N_OF_PART, SEARCHED


@dataclass(frozen=True)
class Proposer:
    """`limit` bounds the senses of an alias. `wide` adds surnames, and suits a complete knowledge base.

    A list's entries are the matcher's, unless the model `learns_entries` and the name has been linked.
    """

    catalog: Catalog
    limit: int
    wide: bool = False
    short_names: bool = False
    learns_entries: bool = False

    def __call__(self, name: Name) -> Sequence[Candidate]:
        """Candidates in a fixed order, those with the most uses first. Callers must not change them."""
        if name.given is not None:
            return self._from_table(name.given, self._from_aliases(name, None))
        if self.catalog.is_restricted:
            return self._propose(name)
        cache = self.catalog.proposals
        if (found := cache.get(name)) is None:
            if len(cache) >= _MAX_CACHED_NAMES:
                cache.clear()
            found = cache[name] = self._propose(name)
        return found

    def scored(self, rows: Sequence[int]) -> Sequence[int]:
        """Those that are the scorer's."""
        if self.learns_entries or not self.catalog.has_entries:
            return rows
        return list(compress(rows, ~self.catalog.are_entries(np.array(rows, np.int64))))

    def qualified(self, name: Name, region: Name) -> list[int]:
        """The entity that is called "name, region", with the region as written or under its own title."""
        forms = [
            region.folded,
            *(fold(self.catalog.entity(sense.row).name) for sense in self(region)[:1] if sense.count),
        ]
        joined = [f"{name.folded} {form}" for form in dict.fromkeys(forms)]
        rows = [
            row for whole in joined for row in self._from_aliases(name._replace(folded=whole), self.limit)
        ]
        # A work that is named after the place has a qualifier in its title.
        return sorted(rows, key=lambda row: fold(self.catalog.title(row)) not in joined)[:1]

    def _propose(self, name: Name) -> list[Candidate]:
        catalog = self.catalog
        found = self._from_aliases(name, self.limit)
        if self.learns_entries and any(candidate.count for candidate in found.values()):
            added = catalog.edits.senses(name.folded)
            for row in added[catalog.usable(added)].tolist():
                found.setdefault(row, Candidate(row))
        if catalog.profiles is None:
            return list(found.values())
        hidden = catalog.edits.hidden_rows.get(name.folded, ())
        index, words = catalog.profiles.title_index, name.folded.split()[:_MAX_SEARCH_WORDS]
        searches = [(index.with_short_title(name.folded), _N_SHORT_TITLES, SHORT_TITLE)]
        if catalog.searches_titles:
            if catalog.kb.site.language not in ENGLISH:
                searches += _by_stems(catalog, index, name)
            if name.is_uppercase:
                searches.append((index.with_acronym(name.folded), _N_ACRONYMS, ACRONYM))
            if self.wide and len(words) == 1 and not name.is_lowercase:
                searches.append((index.with_last_word(name.folded), _N_SURNAMES, SURNAME))
            searches.append((index.with_words(words), _N_SEARCHED, SEARCHED))
            if not found and len(words) > 1:
                # An initial is no part of a name.
                for part in (part for part in (" ".join(words[:-1]), " ".join(words[1:])) if len(part) > 2):
                    senses = self._from_aliases(name._replace(folded=part), _N_OF_PART)
                    searches.append((np.array(list(senses), np.int64), _N_OF_PART, SEARCHED))
            if self.wide and not found and name.folded.endswith("s"):
                senses = self._from_aliases(name._replace(folded=name.folded[:-1]), _N_OF_PART)
                searches.append((np.array(list(senses), np.int64), _N_OF_PART, SEARCHED))
        is_common = self.wide and sum(candidate.count for candidate in found.values()) >= _USES_OF_COMMON_NAME
        if is_common:
            searches = [(rows, _N_FOR_COMMON_NAME, reason) for rows, _, reason in searches]
        is_short = self.short_names and catalog.searches_titles and len(words) == 1 and not name.is_lowercase
        if is_short:
            searches += self._for_short_name(searches, is_common)
        for rows, n_wanted, reason in searches:
            if len(rows):
                rows = rows[: catalog.spare_titles * max(n_wanted, _N_SEARCHED)]
                if catalog.has_entries:
                    rows = rows[~catalog.are_entries(rows)]
                for row in rows[catalog.usable(rows)][:n_wanted].tolist():
                    found.setdefault(row, Candidate(row)).reasons |= reason
        for row in self._firms_by_later_word(name, found) if is_short else ():
            del found[row]
        # A name that was taken from an entity must not reach it through a search.
        return [candidate for row, candidate in found.items() if row not in hidden]

    def _firms_by_later_word(self, name: Name, found: dict[int, Candidate]) -> list[int]:
        """A firm goes by its first word. Without an alias that says so, "Buy" is not Best Buy."""
        rows = [row for row, candidate in found.items() if not candidate.reasons & ~(SEARCHED | SURNAME)]
        kinds = kind_numbers(self.catalog.stored_kinds(np.array(rows, np.int64)))
        return [
            row
            for row in compress(rows, kinds == KINDS.index("company"))
            if fold(self.catalog.title(row)).removeprefix("the ").split()[0] != name.folded
        ]

    def _for_short_name(self, searches: Sequence[_Search], is_common: bool) -> Iterator[_Search]:
        """More of each search's titles: a surname's bearers, a word's firms and teams, those in the news."""
        for rows, n_wanted, reason in list(searches):
            if len(rows := rows[:_MAX_TITLES_READ]) <= n_wanted:
                continue
            if reason == SEARCHED:
                kinds = kind_numbers(self.catalog.stored_kinds(rows))
                for kind, n_of_kind in _N_OF_KINDS.items():
                    yield rows[kinds == KINDS.index(kind)], n_of_kind - is_common, reason
            elif reason in (SURNAME, ACRONYM):
                weights = self.catalog.recent_links(rows)[1]
                yield (
                    rows[np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]],
                    _N_RECENT,
                    reason,
                )
                if reason == SURNAME:
                    yield rows, n_wanted + (n_wanted if is_common else _N_MORE_SURNAMES), reason

    def _from_aliases(self, name: Name, limit: int | None) -> dict[int, Candidate]:
        catalog, senses = self.catalog, self.catalog.senses(name.folded)
        if not len(rows := senses.rows):
            return {}
        lowercase = senses.lowercase_counts.astype(np.float32)
        other = senses.counts - lowercase
        same, other = (lowercase, other) if name.is_lowercase else (other, lowercase)
        counts = np.maximum(same + _OTHER_CASE_WEIGHT * other, 0)
        kept, counts, sources = catalog.as_known(rows, counts, senses.sources)
        if catalog.has_entries and name.given is None:
            kept &= ~catalog.are_entries(rows) | (self.learns_entries and counts.any())
        places = np.flatnonzero(kept)
        places = places[np.argsort(-counts[places], kind="stable")][:limit]
        columns = (rows[places].tolist(), counts[places].tolist(), sources[places].tolist())
        return {row: Candidate(row, count, reasons) for row, count, reasons in zip(*columns, strict=True)}

    def _from_table(
        self, given: Sequence[tuple[str, float]], by_row: dict[int, Candidate]
    ) -> list[Candidate]:
        """Two keys that redirect to one entity become one candidate."""
        catalog = self.catalog
        given = sorted(given, key=lambda item: (-item[1], item[0]))[:MAX_GIVEN_CANDIDATES]
        rows = np.array([catalog.row(key) for key, _ in given], np.int64)
        known = rows != NO_ENTITY
        usable = np.full(len(rows), catalog.edits.allowed is None)
        usable[known] = catalog.edits.usable(rows[known])
        known &= catalog.exists(rows)
        found: dict[int | str, Candidate] = {}
        for (key, weight), row, is_known, is_usable in zip(given, rows.tolist(), known, usable, strict=True):
            if is_usable:
                candidate = (by_row.get(row) or Candidate(row)) if is_known else Candidate(NO_ENTITY, key=key)
                found.setdefault(row if is_known else key, candidate).weight += max(weight, 0)
        return list(found.values())
