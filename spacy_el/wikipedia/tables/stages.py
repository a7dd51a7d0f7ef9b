"""Reads a wiki's tables in stages, and keeps each on disk for a build that has to start again."""

from functools import partial
from pathlib import Path

from spacy_el.kb.draft import Draft
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.wikipedia.conversion.workers import Workers
from spacy_el.wikipedia.tables.clickstream import Clicks, read_clicks
from spacy_el.wikipedia.tables.pages import add_names, read_articles
from spacy_el.wikipedia.tables.table_files import TableFiles
from spacy_el.wikipedia.tables.table_rows import TableRows, read_table

# Smaller tables are read in less time than workers take to start.
MIN_BYTES_FOR_WORKERS = 2_000_000


def read_tables(files: TableFiles, work: Path, n_workers: int = 1) -> tuple[Draft, Clicks | None]:
    folder = work / f"{files.wiki}-{files.fingerprint}"
    is_large = sum(path.stat().st_size for path in files.sql.values()) >= MIN_BYTES_FOR_WORKERS
    with Workers(n_workers if is_large else 1) as workers:
        articles, pages = _articles(files, folder, workers)
        naming = partial(add_names, articles, pages)
        named = workers.start([partial(KnowledgeBase.kept, folder / f"names-{articles.identity}", naming)])
        clicks = None
        if files.clickstreams:
            counting = partial(read_clicks, files.clickstreams, articles, workers)
            clicks = Clicks.kept(folder / f"clicks-{articles.identity}", counting)
        draft = Draft(named()[0])
    if clicks is not None:
        draft.parts["popularity"] = clicks.parts["views"]
    return draft, clicks


def _articles(files: TableFiles, folder: Path, workers: Workers) -> tuple[KnowledgeBase, TableRows]:
    tables = {
        table: TableRows.kept(folder / f"{table}-rows", partial(read_table, path, table, workers))
        for table, path in files.sql.items()
    }
    return KnowledgeBase.kept(folder / "articles", partial(read_articles, files, tables)), tables["page"]
