"""Every title in the dump: which are entities, where redirects end, and whether any page is missing."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from spacy_el.wikipedia.conversion.extraction import PageBatch
from spacy_el.wikipedia.dump.articles import SECTION, Kind
from spacy_el.wikipedia.dump.sql import table_rows
from spacy_el.wikipedia.markup.conventions import DISAMBIGUATION_QUALIFIER
from spacy_el.wikipedia.markup.wiki import Wiki
from spacy_el.wikipedia.tables.subjects import follow_chains

# Broken redirects are soon deleted, so in a whole dump nearly all reach a page.
MIN_WHOLE_REDIRECT_SHARE = 0.95


class PageDirectory:
    def __init__(self, batches: Sequence[PageBatch], wiki: Wiki) -> None:
        self.wiki = wiki
        # The page id of each entity that has a page.
        self.pages: dict[str, int] = {}
        # An empty target is no article.
        self.redirects: dict[str, str] = {}
        self.section_redirects: set[str] = set()
        self.disambiguations: dict[str, list[str]] = {}
        self.has_main_page = False
        self.n_pages: Counter[str] = Counter()
        self.n_dropped_redirects: Counter[str] = Counter()
        # The indices of the records that a newer revision elsewhere in the dump replaces.
        self.superseded: dict[PageBatch, set[int]] = {}
        if repeated := self._read(batches):
            self.superseded = _superseded(batches, repeated)
            self._read(batches)

    def _read(self, batches: Sequence[PageBatch]) -> set[str]:
        """Returns the keys that occur more than once."""
        self.pages, self.redirects, self.disambiguations, self.n_pages = {}, {}, {}, Counter()
        self.section_redirects = set()
        main_page, repeated = self.wiki.main_page, set()
        for batch in batches:
            superseded = self.superseded.get(batch, ())
            for index, (key, kind, page_id, _, _, targets) in enumerate(batch.records()):
                self.has_main_page |= bool(key) and key == main_page
                self.n_pages["superseded" if index in superseded else kind] += 1
                if index in superseded or kind in (Kind.OTHER_NAMESPACE, Kind.UNTITLED, Kind.LINKED_TEXT):
                    continue
                if self.has_title(key):
                    repeated.add(key)
                if kind == Kind.REDIRECT:
                    self.redirects[key] = targets[0] if targets else ""
                    if SECTION in targets:
                        self.section_redirects.add(key)
                elif kind == Kind.DISAMBIGUATION:
                    self.disambiguations[key] = targets
                else:
                    self.pages[key] = page_id
        return repeated

    def has_title(self, key: str) -> bool:
        return key in self.pages or key in self.redirects or key in self.disambiguations

    def share_of_redirects_with_a_page(self) -> float | None:
        targets = [target for target in self.redirects.values() if target]
        return sum(map(self.has_title, targets)) / len(targets) if targets else None

    def seems_whole(self) -> bool:
        """The share of links that reach a page tells little: on a small wiki most are red."""
        share = self.share_of_redirects_with_a_page()
        return self.has_main_page and share is not None and share >= MIN_WHOLE_REDIRECT_SHARE

    def add_sql_tables(self, tables: Mapping[str, Path], disambiguation_ids: Container[int]) -> None:
        """The page and redirect tables tell a partial dump about the pages that it lacks."""
        if "page" not in tables:
            return
        rows = table_rows(tables.get("redirect"), "redirect")
        targets = {page_id: (target, to_section) for page_id, target, to_section, _ in rows}
        for page_id, key, is_redirect, _ in table_rows(tables["page"], "page"):
            if self.has_title(key):
                continue
            if page_id in targets:
                self.redirects[key], to_section = targets[page_id]
                if to_section:
                    self.section_redirects.add(key)
            elif page_id in disambiguation_ids:
                self.disambiguations[key] = []
            elif not is_redirect:
                self.pages[key] = page_id

    def follow_redirects(self) -> None:
        """Point each redirect at the end of its chain, or at nothing."""
        redirects = self.redirects
        keys = list({key for hop in redirects.items() if hop[1] in redirects for key in hop})
        number_of = {key: number for number, key in enumerate(keys)}
        targets = np.array([number_of.get(redirects[key], number_of[key]) for key in keys], int)
        ends, to_section = follow_chains(
            targets, np.array([key in self.section_redirects for key in keys], bool)
        )
        followed = {key: redirects[keys[end]] for key, end in zip(keys, ends.tolist(), strict=True)}
        loops = [key for key, target in followed.items() if target in redirects]
        redirects |= followed | dict.fromkeys(loops, "")
        self.section_redirects.update(compress(keys, to_section))
        n_dropped = sum(not target for target in redirects.values())
        self.n_dropped_redirects = Counter(loop=len(loops), not_to_an_article=n_dropped - len(loops))

    def is_disambiguation(self, key: str) -> bool:
        return key in self.disambiguations or (key[-1:] == ")" and bool(DISAMBIGUATION_QUALIFIER.search(key)))


def _superseded(batches: Sequence[PageBatch], repeated: set[str]) -> dict[PageBatch, set[int]]:
    copies = defaultdict(list)
    for number, batch in enumerate(batches):
        for index, record in enumerate(batch.records()):
            if record.key in repeated and record.kind != Kind.OTHER_NAMESPACE:
                copies[record.key].append((record.timestamp, record.revision, number, index))
    superseded = defaultdict(set)
    for versions in copies.values():
        for _, _, number, index in sorted(versions)[:-1]:
            superseded[batches[number]].add(index)
    return dict(superseded)
