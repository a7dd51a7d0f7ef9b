"""How Wikipedia's editors use English words and names, which a user's list seldom says.

The table ships with the matcher, and the same script makes it.
"""

import gzip
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from spacy_el.gazetteer.normalize import NormalName
from spacy_el.kb.records import ENGLISH

TABLE_PATH = Path(__file__).with_name("usage.json.gz")


_Share = TypeVar("_Share")


class WordUsage(NamedTuple, Generic[_Share]):
    """Links to a title leave an `omitted` word out, as "Verizon" does "Communications"."""

    lowercase: _Share
    linked_in_lowercase: _Share
    omitted: _Share
    before_link: _Share
    after_link: _Share


_UNKNOWN = [0] * len(WordUsage._fields)


class Usage:
    """words: by folded word, its `WordUsage` in percent
    titles: by a name's letters, the share of its links to each
    """

    def __init__(self, words: dict[str, list[int]], titles: dict[str, dict[str, float]]) -> None:
        self.words, self.titles = words, titles

    def of_word(self, folded: str) -> WordUsage[float]:
        return WordUsage(*[percent / 100 for percent in self.words.get(folded, _UNKNOWN)])

    def of_words(self, folded: Sequence[str], shape: tuple[int, ...] = (-1,)) -> WordUsage[np.ndarray]:
        percents = np.array([self.words.get(word, _UNKNOWN) for word in folded])
        return WordUsage(*(column.reshape(shape) / 100 for column in percents.T))

    def usual_titles(self, name: NormalName) -> dict[str, float]:
        """What a name stands for, as "Dutch" does for the Netherlands."""
        return self.titles.get(name.letters, {})

    def save(self, path: Path) -> None:
        path.write_bytes(gzip.compress(json.dumps(vars(self), sort_keys=True).encode(), mtime=0))


@cache
def usage_in(language: str) -> Usage:
    if language not in ENGLISH:
        return Usage({}, {})
    return Usage(**json.loads(gzip.decompress(TABLE_PATH.read_bytes())))
