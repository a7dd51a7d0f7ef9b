"""Makes the table of usage, from the starter's link counts."""

import gzip
import json
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from spacy_el.gazetteer import usage
from spacy_el.gazetteer.normalize import normalize
from spacy_el.kb.knowledge_base import KnowledgeBase

# A rarer name would mostly be known from the very paragraphs that the matcher learns from.
_MIN_LINKS, _MIN_SHARE = 4, 0.1


def write_usage(kb: KnowledgeBase) -> None:
    table = json.dumps(_usual_titles(kb), sort_keys=True)
    usage.TABLE_PATH.write_bytes(gzip.compress(table.encode(), mtime=0))


@contextmanager
def knowing_usual_titles(is_known: bool) -> Iterator[None]:
    usage.usual_titles.cache_clear()
    with patch.dict(usage._table(), clear=not is_known):
        yield


def _usual_titles(kb: KnowledgeBase) -> dict[str, dict[str, float]]:
    """Without the titles that hold the name, since those are found by their words."""
    table: dict[str, dict[str, float]] = {}
    for name, _ in kb.alias_lexicon.items():
        senses = kb.senses_of_folded(name)
        for row, count in zip(senses.rows.tolist(), senses.counts.tolist(), strict=True):
            if count >= _MIN_LINKS and (share := count / (int(senses.counts.sum()) + 1)) >= _MIN_SHARE:
                title = kb.title(row).partition(" (")[0]
                if not _stems(name) <= _stems(title):
                    table.setdefault(name, {}).setdefault(title, round(share, 2))
    return table


def _stems(name: str) -> set[str]:
    return {word.stem for word in normalize(name).content}
