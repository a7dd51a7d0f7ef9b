"""Reads a wiki's tables in stages, and keeps each on disk for a build that has to start again."""

from functools import partial
from pathlib import Path

from spacy_el.kb.draft import Draft
from spacy_el.wikipedia.tables.clickstream import Clicks, read_clicks
from spacy_el.wikipedia.tables.pages import DraftParts, join_shares, read_entities, read_names, read_redirects
from spacy_el.wikipedia.tables.subjects import Subjects, read_subjects
from spacy_el.wikipedia.tables.table_files import TableFiles
from spacy_el.wikipedia.tables.table_rows import TableRows, read_table
from spacy_el.workers import Workers

# Smaller tables are read in less time than workers take to start.
MIN_BYTES_FOR_WORKERS = 2_000_000


def read_tables(files: TableFiles, work: Path, n_workers: int = 1) -> tuple[Draft, Clicks | None]:
    folder = work / f"{files.wiki}-{files.fingerprint}"
    is_large = sum(path.stat().st_size for path in files.sql.values()) >= MIN_BYTES_FOR_WORKERS
    with Workers(n_workers if is_large else 1) as workers:
        subjects, pages, properties = _subjects(files, folder, workers)
        # The slowest comes first.
        stages = {
            "names": partial(read_names, subjects, pages),
            "entities": partial(read_entities, subjects, pages, properties),
            "redirects": partial(read_redirects, subjects, pages),
        }
        finish = workers.start(
            [partial(DraftParts.kept, folder / name, read) for name, read in stages.items()]
        )
        clicks = None
        if files.clickstreams:
            counting = partial(read_clicks, files.clickstreams, subjects, workers)
            clicks = Clicks.kept(folder / "clicks", counting)
        shares = finish()
    draft = join_shares(files.site, shares, subjects, pages)
    if clicks is not None:
        draft.parts["popularity"] = clicks.parts["views"]
    return draft, clicks


def _subjects(files: TableFiles, folder: Path, workers: Workers) -> tuple[Subjects, TableRows, TableRows]:
    tables = {
        table: TableRows.kept(folder / f"{table}-rows", partial(read_table, path, table, workers))
        for table, path in files.sql.items()
    }
    subjects = Subjects.kept(folder / "subjects", partial(read_subjects, files, tables))
    return subjects, tables["page"], tables["page_props"]
