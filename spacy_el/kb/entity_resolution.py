"""Decides which entities of two knowledge bases are the same."""

import re
from collections import Counter

import numpy as np
from tqdm import tqdm

from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.names import n_capitals, spelling, title_of
from spacy_el.kb.records import NO_ENTITY, AliasSource, EntityFlag
from spacy_el.storage.lexicon import Lexicon
from spacy_el.storage.texts import Texts

_PRIVATE, _LISTED = EntityFlag.PRIVATE.value, EntityFlag.LISTED.value
_TITLE, _REDIRECT = AliasSource.TITLE.value, AliasSource.REDIRECT.value
# "McDonalds" is a slip for "McDonald's" only if it is this much rarer: "Queens" is none for "Queen's".
_SLIP_RATIO = 5
# How many times a title's own uses, and what share of all others, one entity needs to take the title over.
_USAGE_RATIO, _USAGE_SHARE, _MIN_USES = 1.5, 0.8, 6
_LINKS_OF_SLIP, _MAX_INITIALS = 1, 3


def match_entities(kb: KnowledgeBase, other: KnowledgeBase, keys: Texts, *, mend_titles: bool) -> np.ndarray:
    """The row of `kb` for each entity of `other`, whose keys are `keys`. New ones follow its last row.

    Entities match by key, redirect, Wikidata id or `same_as`. With `mend_titles`, other spellings of a
    title match too, and a title that is a disambiguation page in `kb` gets NO_ENTITY.
    """
    matcher = _Matcher(kb, other)
    mend_titles &= matcher.is_same_site
    disambiguations = Lexicon(kb.parts, "disambiguations")
    rows, n_rows = np.full(len(other), NO_ENTITY, np.int32), len(kb)
    row_of_spelling: dict[str, int] = {}
    listed_rows: set[int] = set()
    progress = tqdm(keys, "Matching entities", unit=" entities", disable=None, leave=False, delay=1)
    for index, (key, flags) in enumerate(zip(progress, other.flags.tolist(), strict=True)):
        row = matcher.by_id(index, key, flags)
        if row == NO_ENTITY and mend_titles and not flags & _PRIVATE:
            if key in disambiguations:
                continue
            if (row := matcher.by_spelling(index, key)) == NO_ENTITY and not flags & _LISTED:
                row = matcher.by_apostrophe(index, key, rows)
            if row == NO_ENTITY:
                row = row_of_spelling.setdefault(spelling(key), n_rows)
                # Two real articles never merge.
                if flags & _LISTED:
                    row = n_rows if row in listed_rows else row
                    listed_rows.add(row)
        rows[index] = row = n_rows if row == NO_ENTITY else row
        n_rows += row == n_rows
    return _by_usage(other, keys, rows, len(kb)) if mend_titles else rows


def _by_usage(other: KnowledgeBase, keys: Texts, rows: np.ndarray, n_known: int) -> np.ndarray:
    """A title without a page, whose own name is mostly linked to one other entity, is a redirect to that.

    So "NBA" joins "National_Basketball_Association" even where no table says so.
    """
    new_rows, founders = np.unique(rows, return_index=True)
    # NO_ENTITY indexes the last entry.
    moved = np.append(np.arange(max(n_known, rows.max(initial=0) + 1)), NO_ENTITY)
    unlisted = (new_rows >= n_known) & (other.flags[founders] & (_LISTED | _PRIVATE) == 0)
    for row, index in zip(new_rows[unlisted].tolist(), founders[unlisted].tolist(), strict=True):
        senses = other.senses(title_of(keys[index]))
        if len(senses.rows) > 1:
            uses: Counter[int] = Counter()
            for sense, count in zip(moved[rows[senses.rows]].tolist(), senses.counts.tolist(), strict=True):
                uses[sense] += count
            n_own = uses.pop(row, 0)
            best, n_best = max(uses.items(), key=lambda item: item[1], default=(NO_ENTITY, 0))
            least = max(_USAGE_RATIO * n_own, _USAGE_SHARE * uses.total(), _MIN_USES)
            # A club or a firm takes the name of its place, which is an entity still.
            longer = (keys[sense].startswith(f"{keys[index]}_") for sense in senses.rows[:1].tolist())
            if 0 <= best < row and n_best >= least and not any(longer):
                moved[row] = best
    is_kept = moved[:-1] == np.arange(len(moved) - 1)
    return np.append(np.cumsum(is_kept) - 1, NO_ENTITY)[moved[rows]].astype(np.int32)


class _Matcher:
    def __init__(self, kb: KnowledgeBase, other: KnowledgeBase) -> None:
        self.kb, self.other = kb, other
        prefixes = {kb.site.url_prefix, other.site.url_prefix} - {None}
        self.is_same_site = len(prefixes) <= 1
        self._qids, self._other_qids = kb.parts["qids"], other.parts["qids"]

    def by_id(self, index: int, key: str, flags: int) -> int:
        kb, row, qid = self.kb, self.kb.row(key), int(self._other_qids[index])
        if not flags & _PRIVATE:
            # On two wikis, one title may be two things.
            is_doubtful = row != NO_ENTITY and not self.is_same_site and qid and self._qids[row]
            return self._by_qid(qid) if row == NO_ENTITY or is_doubtful else row
        entity = self.other.entity(index)
        stated = (self._by_qid(qid), *map(kb.resolve, entity.same_as))
        stated_row = next((found for found in stated if found != NO_ENTITY), NO_ENTITY)
        if row not in (NO_ENTITY, stated_row) and entity.name:
            kb.check_same_entity(key, entity.name)
        return stated_row if row == NO_ENTITY else row

    def by_spelling(self, index: int, key: str) -> int:
        """The most prominent entity with a title or a redirect that is spelt nearly so."""
        kb, wanted = self.kb, spelling(key)
        senses = kb.senses(title_of(key))
        for row, source in sorted(zip(senses.rows.tolist(), senses.sources.tolist(), strict=True)):
            # "SI" is not the article "Si", though "NFL" is the redirect "Nfl".
            is_initials = key.isupper() and len(key) <= _MAX_INITIALS
            names = [kb.key(row)] if source & _TITLE and not is_initials else []
            if source & _REDIRECT:
                names += kb.redirects_to(row)
            variants = (name for name in names if spelling(name) == wanted)
            if not kb.flags[row] & _PRIVATE and any(self._may_be(index, key, name) for name in variants):
                return row
        return NO_ENTITY

    def _may_be(self, index: int, key: str, variant: str) -> bool:
        """Tables may lack "Gold" or "Coin", which are not "GOLD" and "Coín" just for that."""
        is_plainer = n_capitals(key) < n_capitals(variant) or (
            "_" not in key and key.isascii() and not variant.isascii()
        )
        other, rival = self.other, self.other.row(variant)
        n_rival_links = 0 if rival == NO_ENTITY else other.link_counts[rival]
        return not is_plainer or other.link_counts[index] <= max(n_rival_links, _LINKS_OF_SLIP)

    def by_apostrophe(self, index: int, key: str, rows: np.ndarray) -> int:
        other = self.other
        for slip in re.finditer(r"(?<=\w)s(?=_|$)", key):
            meant = other.row(f"{key[: slip.start()]}'{key[slip.start() :]}")
            if 0 <= meant < index and other.link_counts[meant] >= _SLIP_RATIO * other.link_counts[index] > 0:
                return int(rows[meant])
        return NO_ENTITY

    def _by_qid(self, qid: int) -> int:
        return self.kb.ids.by_qid(qid) if qid else NO_ENTITY
