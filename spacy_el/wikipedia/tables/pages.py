"""A wiki's articles as entities, with their redirects, Wikidata ids and short descriptions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import compress

import numpy as np

from spacy_el.errors import UserError
from spacy_el.kb.columns import AliasUses, EntityColumns
from spacy_el.kb.draft import Draft
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.names import title_of, without_qualifier
from spacy_el.kb.records import NO_ENTITY, AliasSource, EntityFlag
from spacy_el.storage.lexicon import add_to_lexicon
from spacy_el.storage.ragged import Ragged
from spacy_el.storage.texts import Texts
from spacy_el.wikipedia.dump import sql
from spacy_el.wikipedia.tables.table_files import TableFiles
from spacy_el.wikipedia.tables.table_rows import PROPERTY_KINDS, TableRows

# Whatever a wiki calls its main page, it has this Wikidata item.
_MAIN_PAGE, _MAIN_PAGE_QID = "Main_Page", 5296
# Bots shorten chains of redirects within days, so few are even this long.
_MAX_HOPS = 4
# Building a trie takes over 100 bytes a string, so each gets no more than this many titles.
MAX_TITLES_OF_TRIE = 4_000_000


@dataclass(frozen=True)
class _Redirects:
    """All arrays are (n_redirects,). `places` are in the page table, and `rows` in the knowledge base."""

    places: np.ndarray
    rows: np.ndarray
    to_section: np.ndarray
    to_disambiguation: np.ndarray


def read_articles(files: TableFiles, tables: Mapping[str, TableRows]) -> KnowledgeBase:
    """Entities in the order of the page table, without names. Popularity is left to any clickstream.

    The parts `page_rows` and `page_sources` tell `add_names` what each page's title is a name of.
    """
    pages, properties = tables["page"], tables["page_props"]
    ids, is_redirect = pages.parts["pages"], pages.parts["kinds"] > 0
    qids = _values(properties, "numbers", ids, PROPERTY_KINDS[sql.QID])
    is_ambiguous = properties.find(ids, PROPERTY_KINDS[sql.DISAMBIGUATION])[0] & ~is_redirect
    # A section with a Wikidata item of its own is about something else than the whole article.
    is_subject = ~is_redirect | (_values(tables["redirect"], "kinds", ids) > 0) & (qids > 0)
    entities = np.flatnonzero(is_subject & ~is_ambiguous & ~_is_main_page(pages.texts, qids))
    if not len(entities):
        raise UserError(f"{files.sql['page']} lists no articles. Download it again.")
    numbers: dict[str, np.ndarray] = {
        "link_counts": np.zeros(len(entities), np.uint32),
        "flags": np.full(len(entities), EntityFlag.LISTED.value, np.uint8),
        "qids": qids[entities],
        "popularity": np.zeros(len(entities), np.float32),
    }
    draft = Draft(files.site)
    draft.add_entities(
        EntityColumns(
            pages.texts.take(entities), numbers, {"description": _descriptions(properties, ids[entities])}
        )
    )

    ambiguous = set(pages.texts.take(np.flatnonzero(is_ambiguous)))
    redirects = _follow_redirects(tables, np.flatnonzero(~is_subject), draft.view(), ambiguous)
    ambiguous.update(pages.texts.take(redirects.places[redirects.to_disambiguation]))
    add_to_lexicon(draft.parts, "disambiguations", ambiguous)
    # What a section is about may go by the article's name, but does not have its id.
    id_places, id_rows = redirects.places[~redirects.to_section], redirects.rows[~redirects.to_section]
    for batch, keys in _batches(pages.texts, id_places):
        draft.add_redirects(keys, id_rows[batch])

    page_rows = np.full(len(ids), NO_ENTITY, np.int32)
    page_rows[entities], page_rows[redirects.places] = np.arange(len(entities)), redirects.rows
    sources = np.where(is_subject, np.uint8(AliasSource.TITLE), np.uint8(AliasSource.REDIRECT))
    draft.parts |= {"page_rows": page_rows, "page_sources": sources}
    if not files.clickstreams:
        # Long articles that go by many names are the well-known ones.
        n_names = np.bincount(page_rows[page_rows != NO_ENTITY])
        draft.parts["popularity"] = np.ceil(pages.parts["numbers"][entities] / 1000 * n_names).astype("f4")
    return draft.finish()


def add_names(articles: KnowledgeBase, pages: TableRows) -> KnowledgeBase:
    """`articles` comes from `read_articles`."""
    draft = Draft(articles)
    rows, sources = draft.parts.pop("page_rows"), draft.parts.pop("page_sources")
    places = np.flatnonzero(rows != NO_ENTITY).astype(np.int32)
    for batch, keys in _batches(pages.texts, places):
        draft.add_aliases(AliasUses.of(_names(keys, rows[places[batch]], sources[places[batch]])))
    return draft.finish()


def _values(table: TableRows, part: str, pages: np.ndarray, kind: int | None = None) -> np.ndarray:
    """(n_pages,) with 0 for a page that has no row."""
    is_found, places = table.find(pages, kind)
    values = np.zeros(len(pages), table.parts[part].dtype)
    values[is_found] = table.parts[part][places]
    return values


def _descriptions(properties: TableRows, pages: np.ndarray) -> Texts:
    is_found, places = properties.find(pages, PROPERTY_KINDS[sql.DESCRIPTION])
    found, lengths = properties.texts.take(places).utf8, np.zeros(len(pages), np.uint32)
    lengths[is_found] = found.lengths
    return Texts(Ragged.from_lengths(found.values, lengths))


def _is_main_page(keys: Texts, qids: np.ndarray) -> np.ndarray:
    is_main, alike = qids == _MAIN_PAGE_QID, np.flatnonzero(keys.utf8.lengths == len(_MAIN_PAGE))
    is_main[alike] |= np.fromiter((key == _MAIN_PAGE for key in keys.take(alike)), bool)
    return is_main


def _follow_redirects(
    tables: Mapping[str, TableRows], places: np.ndarray, kb: KnowledgeBase, ambiguous: set[str]
) -> _Redirects:
    pages, table = tables["page"], tables["redirect"]
    has_target, found = table.find(pages.parts["pages"][places])
    places, to_section = places[has_target], table.parts["kinds"][found] > 0
    rows, row_of_key = np.empty(len(found), np.int32), np.append(kb.parts["row_of_key"], NO_ENTITY)
    for batch, keys in _batches(table.texts, found):
        rows[batch] = row_of_key[kb.key_lexicon.numbers(keys)]

    rest = np.flatnonzero(rows == NO_ENTITY)
    targets = list(table.texts.take(found[rest]))
    to_disambiguation = np.zeros(len(rows), bool)
    to_disambiguation[rest] = [target in ambiguous for target in targets]
    wanted = set(targets)
    titles = compress(pages.texts, np.bincount(places) > 0)
    indices = {key: index for index, key in enumerate(titles) if key in wanted}
    onward = np.fromiter(map(indices.get, targets, rest), int)
    for _ in range(_MAX_HOPS):
        rows[rest] = rows[onward]
        to_section[rest] |= to_section[onward]
        to_disambiguation[rest] |= to_disambiguation[onward]
    return _Redirects(places, rows, to_section, to_disambiguation)


def _names(keys: Texts, rows: np.ndarray, sources: np.ndarray) -> Iterator[tuple[str, int, int, int]]:
    for key, row, source in zip(keys, rows.data, sources.data, strict=True):
        yield (title := title_of(key)), row, 0, source
        if (name := without_qualifier(title)) != title:
            yield name, row, 0, source


def _batches(texts: Texts, places: np.ndarray) -> Iterator[tuple[np.ndarray, Texts]]:
    """Indices into `places`, with their texts. In alphabetical order, tries take half the time."""
    order = np.argsort(texts.prefixes(places), kind="stable").astype(np.int32)
    for batch in np.array_split(order, len(order) // MAX_TITLES_OF_TRIE + 1):
        yield batch, texts.take(places[batch])
