"""Which pages of a wiki are entities, and which entity each of the others leads to."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b
from itertools import islice

import numpy as np

from spacy_el.errors import UserError
from spacy_el.kb.records import NO_ENTITY
from spacy_el.storage.ragged import find_sorted
from spacy_el.storage.store import Store, digest
from spacy_el.wikipedia.dump import sql
from spacy_el.wikipedia.tables.table_files import TableFiles
from spacy_el.wikipedia.tables.table_rows import TableRows

# Whatever a wiki calls its main page, it has this Wikidata item.
_MAIN_PAGE, _MAIN_PAGE_QID = "Main_Page", 5296
# Each round doubles the reach.
_N_ROUNDS = 7
_NO_PAGE = -1
_BLOCK = 50_000


class Subjects(Store):
    """Entities are numbered in the order of the page table.

    rows: (n_pages,) the entity that each page is about or leads to, or NO_ENTITY
    is_entity, is_ambiguous: (n_pages,); a redirect to a disambiguation page is ambiguous too
    is_id: (n_pages,) false where a page leads to a section, which goes by the article's name but is not it
    qids: (n_entities,)
    hashes, places: (n_pages,) the sorted hashes of the titles, and the page of each
    """

    kind = "pages' subjects"
    version = 1

    @property
    def n_entities(self) -> int:
        return len(self.parts["qids"])

    def rows_of(self, keys: Iterable[str]) -> np.ndarray:
        """The entity that each title is an id of, or NO_ENTITY."""
        places = _find(self.parts["hashes"], self.parts["places"], keys)
        is_id = (places != _NO_PAGE) & self.parts["is_id"][places]
        return np.where(is_id, self.parts["rows"][places], NO_ENTITY)


def read_subjects(files: TableFiles, tables: Mapping[str, TableRows]) -> Subjects:
    pages, properties = tables["page"], tables["page_props"]
    ids, is_redirect = pages.parts["pages"], pages.parts["kinds"] > 0
    hashes = _hashes(pages.texts)
    # A page that moved while the table was written can leave its title twice. The first article has it.
    places = np.lexsort((is_redirect, hashes)).astype(np.int32)
    hashes, is_repeat = hashes[places], np.zeros(len(ids), bool)
    is_repeat[places[1:]] = hashes[1:] == hashes[:-1]
    qids = properties.values("numbers", ids, sql.QID)
    is_ambiguous = properties.find(ids, sql.DISAMBIGUATION)[0] & ~is_redirect
    # A section with a Wikidata item of its own is about something else than the whole article.
    is_subject = ~is_redirect | (tables["redirect"].values("kinds", ids) > 0) & (qids > 0)
    is_main = (qids == _MAIN_PAGE_QID) | np.isin(np.arange(len(ids)), _find(hashes, places, [_MAIN_PAGE]))
    is_entity = is_subject & ~is_ambiguous & ~is_main & ~is_repeat
    if not is_entity.any():
        raise UserError(f"{files.sql['page']} lists no articles. Download it again.")

    ends, to_section = _follow_redirects(tables, np.flatnonzero(~is_subject), hashes, places)
    rows = np.where(is_entity, np.cumsum(is_entity, dtype=np.int32) - 1, NO_ENTITY)[ends]
    parts = {
        "rows": rows,
        "is_entity": is_entity,
        "is_ambiguous": is_ambiguous[ends],
        "is_id": (rows != NO_ENTITY) & ~to_section & ~is_repeat,
        "qids": qids[is_entity],
        "hashes": hashes,
        "places": places,
    }
    return Subjects({"identity": digest(*parts.values())}, parts)


def _follow_redirects(
    tables: Mapping[str, TableRows], redirects: np.ndarray, hashes: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For every page: the last one that it leads to, and whether any hop was to a section."""
    table = tables["redirect"]
    has_target, found = table.find(tables["page"].parts["pages"][redirects])
    redirects, targets = redirects[has_target], _find(hashes, places, table.texts.take(found))
    ends, to_section = np.arange(len(places), dtype=np.int32), np.zeros(len(places), bool)
    ends[redirects] = np.where(targets == _NO_PAGE, redirects, targets)
    to_section[redirects] = table.parts["kinds"][found] > 0
    return follow_chains(ends, to_section)


def follow_chains(targets: np.ndarray, to_section: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the page that each leads to, or itself, to the end of its chain and whether a hop is to a section.

    In a loop, or in a chain of over 128 redirects, that end is still a redirect.
    """
    for _ in range(_N_ROUNDS):
        targets, to_section = targets[targets], to_section | to_section[targets]
    return targets, to_section


def _find(hashes: np.ndarray, places: np.ndarray, keys: Iterable[str]) -> np.ndarray:
    """The page with each title, or _NO_PAGE."""
    wanted = _hashes(keys)
    found = np.full(len(wanted), _NO_PAGE, np.int32)
    # In order, the searches stay in the processor's cache.
    order = np.argsort(wanted)
    is_found, nearest = find_sorted(hashes, wanted[order])
    found[order[is_found]] = places[nearest]
    return found


def _hashes(keys: Iterable[str]) -> np.ndarray:
    """Several times faster to find than titles in a trie. Among 20 million, a clash has odds of 1e-5."""
    digests, remaining = bytearray(), iter(keys)
    while block := [blake2b(key.encode(), digest_size=8).digest() for key in islice(remaining, _BLOCK)]:
        digests += b"".join(block)
    return np.frombuffer(digests, "<u8")
