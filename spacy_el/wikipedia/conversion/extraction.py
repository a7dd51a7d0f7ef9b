"""The first pass: a segment of XML to batches of articles, with their link counts and page records."""

import json
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from spacy_el.kb.alias_runs import write_run
from spacy_el.readers.annotated import AnnotatedText
from spacy_el.storage.store import damaged, load_array, replacing
from spacy_el.wikipedia.dump.articles import Article, read_page
from spacy_el.wikipedia.dump.streams import Segment
from spacy_el.wikipedia.dump.xml_pages import Page, TruncatedDump, read_pages
from spacy_el.wikipedia.markup.wiki import Wiki, page_key
from spacy_el.workers import batches_by_size

# A batch becomes one shard. It closes at this many characters of wikitext.
BATCH_LENGTH = 4_000_000
_Text = TypeVar("_Text", Page, AnnotatedText)


class PageRecord(NamedTuple):
    key: str
    kind: str
    id: int
    timestamp: str
    revision: int
    targets: list[str]


@dataclass(frozen=True)
class PageBatch:
    """Three files that share a stem."""

    stem: Path

    def records(self) -> list[PageRecord]:
        return [PageRecord(*values) for values in load_json(self.stem.with_suffix(".pages"))]

    def articles(self, left_out: Collection[int] = ()) -> list[Article]:
        """`left_out` holds indices of `records`."""
        stored = load_json(self.stem.with_suffix(".articles"))
        return [Article(*values) for index, values in stored if index not in left_out]

    @property
    def counts(self) -> Path:
        return self.stem.with_suffix(".counts")

    def write(self, records: list[PageRecord], articles: dict[int, Article]) -> None:
        write_counts(self.counts, articles.values())
        rows = [(index, list(vars(article).values())) for index, article in articles.items()]
        save_json(self.stem.with_suffix(".articles"), rows)
        save_json(self.stem.with_suffix(".pages"), records)

    def exists(self) -> bool:
        return self.stem.with_suffix(".pages").exists()


@dataclass(frozen=True)
class Extracted:
    path: Path
    batches: list[PageBatch]
    is_truncated: bool = False
    problems: Sequence[str] = ()


@dataclass(frozen=True)
class Extraction:
    """The work on one segment. Called again, it keeps the batches that it has finished."""

    segment: Segment
    wiki: Wiki
    folder: Path
    # An array of page ids.
    disambiguation_ids: Path
    allow_truncated: bool

    def __call__(self) -> Extracted:
        done = self.folder / f"{self.segment.start}.done"
        n_batches, is_truncated = (load_json(done), False) if done.exists() else self._extract()
        if not is_truncated:
            save_json(done, n_batches)
        return Extracted(
            self.segment.path, [self._batch(number) for number in range(n_batches)], is_truncated
        )

    def _batch(self, number: int) -> PageBatch:
        return PageBatch(self.folder / f"{self.segment.start}-{number}")

    def _extract(self) -> tuple[int, bool]:
        disambiguation_ids = load_array(self.disambiguation_ids)
        n_batches, is_truncated = 0, False

        def complete_pages() -> Iterator[Page]:
            nonlocal is_truncated
            try:
                yield from read_pages(self.segment)
            except TruncatedDump:
                if not self.allow_truncated:
                    raise
                is_truncated = True

        for n_batches, pages in enumerate(in_batches(complete_pages()), 1):
            if not (batch := self._batch(n_batches - 1)).exists():
                self._write(batch, pages, disambiguation_ids)
        return n_batches, is_truncated

    def _write(self, batch: PageBatch, pages: list[Page], disambiguation_ids: np.ndarray) -> None:
        records, articles = [], {}
        listed = set(np.intersect1d(disambiguation_ids, [page.id for page in pages]).tolist())
        for index, page in enumerate(pages):
            reading = read_page(page, self.wiki, is_disambiguation=page.id in listed)
            key = page_key(page.title)
            records.append(PageRecord(key, reading.kind, page.id, *page.revision, reading.targets))
            if reading.article:
                articles[index] = reading.article
        batch.write(records, articles)


def in_batches(texts: Iterable[_Text]) -> Iterator[list[_Text]]:
    """A page without text takes room too."""
    return batches_by_size(texts, lambda page: len(page.text or "") + 100, BATCH_LENGTH)


def write_counts(path: Path, articles: Iterable[Article]) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    for article in articles:
        counts.update(article.all_links())
    write_run(path, counts)


def save_json(path: Path, values: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(zlib.compress(json.dumps(values, separators=(",", ":")).encode(), 1))


def load_json(path: Path) -> Any:
    try:
        return json.loads(zlib.decompress(path.read_bytes()))
    except (zlib.error, FileNotFoundError) as error:
        raise damaged(path, error) from None
