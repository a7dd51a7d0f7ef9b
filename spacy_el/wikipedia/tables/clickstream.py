"""Wikimedia's clickstream: how often each article is read, and from which others readers come to it."""

import re
from array import array
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
from tqdm import tqdm

from spacy_el.errors import UserError
from spacy_el.kb.records import NO_ENTITY
from spacy_el.storage.store import Store, digest
from spacy_el.wikipedia.dump.sql import line_blocks, truncated
from spacy_el.wikipedia.markup.wiki import page_key
from spacy_el.wikipedia.tables.subjects import Subjects
from spacy_el.workers import Workers

_ESCAPED = re.compile(r'\\(["\\])')


class Clicks(Store):
    """views: (n_entities,); sources and targets: (n_links,) rows of the knowledge base."""

    kind = "clicks"
    version = 1

    def links(self, new_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sources, and the new rows of the targets, where they have one."""
        targets = new_rows[self.parts["targets"]]
        kept = targets != NO_ENTITY
        return self.parts["sources"][kept], targets[kept]


def read_clicks(paths: Sequence[Path], subjects: Subjects, workers: Workers) -> Clicks:
    """Views are the mean over the files, which hold a month each."""
    views, sources, targets = np.zeros(subjects.n_entities), array("i"), array("i")
    for path in paths:
        blocks = workers.map(partial(_parse, path, subjects), _numbered_blocks(path))
        for pages, rows, counts in tqdm(
            blocks, "Reading clicks", unit=" blocks", disable=None, leave=False, delay=1
        ):
            np.add.at(views, rows, counts)
            sources.frombytes(pages[pages != NO_ENTITY].tobytes())
            targets.frombytes(rows[pages != NO_ENTITY].tobytes())
        if not views.any():
            raise truncated(path)
    # A page is about its own subject too, which makes each link a meeting of its two ends.
    pages = np.flatnonzero(np.bincount(np.asarray(sources))).astype(np.int32)
    parts = {
        "views": (views / len(paths)).astype(np.float32),
        "sources": np.concatenate([sources, pages]),
        "targets": np.concatenate([targets, pages]),
    }
    return Clicks({"identity": digest(*parts.values())}, parts)


def _numbered_blocks(path: Path) -> Iterator[tuple[int, bytes]]:
    first_line = 1
    for block in line_blocks(path):
        if not block.endswith(b"\n"):
            raise truncated(path)
        yield first_line, block
        first_line += block.count(b"\n")


def _parse(path: Path, subjects: Subjects, block: tuple[int, bytes]) -> tuple[np.ndarray, ...]:
    """The rows of the source (of a link) and the target, and the count, where the target is an entity."""
    sources, targets, is_link, counts = [], [], [], array("d")
    first_line, lines = block
    for number, line in enumerate(lines.decode(errors="replace").split("\n"), first_line):
        try:
            source, target, kind, count = line.split("\t")
            n_clicks = int(count)
        except ValueError:
            if not line.strip():
                continue
            raise UserError(
                f"{path}, line {number:,}, is not a source, a target, a type and a count, between tabs. "
                "The file is truncated, or is no clickstream. Download it again."
            ) from None
        sources.append(source)
        targets.append(target)
        is_link.append(kind == "link")
        counts.append(n_clicks)
    rows, pages = subjects.rows_of(map(_key, targets)), np.full(len(targets), NO_ENTITY, np.int32)
    pages[is_link] = subjects.rows_of(map(_key, compress(sources, is_link)))
    kept = rows != NO_ENTITY
    return pages[kept], rows[kept], np.asarray(counts)[kept]


def _key(title: str) -> str:
    """Since April 2024 a title that holds a quote is quoted and escaped. Before, "Heroes" stood as it is."""
    if title[:1] == title[-1:] == '"' and '\\"' in title[1:-1]:
        return _ESCAPED.sub(r"\1", title[1:-1])
    return page_key(title)
