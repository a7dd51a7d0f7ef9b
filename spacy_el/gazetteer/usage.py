"""How Wikipedia's editors use English words and names, which a user's list seldom says.

The table ships with the matcher, and the same script makes it.
"""

import gzip
import json
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from spacy_el.gazetteer.normalize import NormalName, word_of
from spacy_el.kb.records import ENGLISH

TABLE_PATH = Path(__file__).with_name("usage.json.gz")
_N_PLAIN, _MIN_LOWERCASE, _MAX_LINKED = 1500, 0.7, 0.01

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
    """words: by folded word, the commonest first, its `WordUsage` in percent
    titles: by a name's letters, the share of its links to each
    rare_words: the other folded words that are in real use, with spaces between
    """

    def __init__(
        self, words: dict[str, list[int]], titles: dict[str, dict[str, float]], rare_words: str = ""
    ) -> None:
        self.words, self.titles, self.rare_words = words, titles, rare_words

    @cached_property
    def real_words(self) -> frozenset[str]:
        """None of these is a misspelling: "prednisolone" is not "prednisone"."""
        return frozenset([*self.words, *self.rare_words.split()])

    @cached_property
    def plain_codes(self) -> np.ndarray:
        """Those of the commonest words that are seldom a name or a term."""
        usages = ((word, self.of_word(word)) for word in self.words if len(word) > 2)
        plain = (
            word
            for word, usage in usages
            if usage.lowercase > _MIN_LOWERCASE and usage.linked_in_lowercase < _MAX_LINKED
        )
        return np.unique(np.array([word_of(word, "en").code for word in islice(plain, _N_PLAIN)], np.uint64))

    def of_word(self, folded: str) -> WordUsage[float]:
        return WordUsage(*[percent / 100 for percent in self.words.get(folded, _UNKNOWN)])

    def of_words(self, folded: Sequence[str], shape: tuple[int, ...] = (-1,)) -> WordUsage[np.ndarray]:
        percents = np.array([self.words.get(word, _UNKNOWN) for word in folded])
        return WordUsage(*(column.reshape(shape) / 100 for column in percents.T))

    def usual_titles(self, name: NormalName) -> dict[str, float]:
        """What a name stands for, as "Dutch" does for the Netherlands."""
        shortened = self.titles.get(f"{name.letters}.") if name.text.endswith(".") else None
        return shortened or self.titles.get(name.letters, {})

    def save(self, path: Path) -> None:
        table = {"words": self.words, "titles": self.titles, "rare_words": self.rare_words}
        path.write_bytes(gzip.compress(json.dumps(table).encode(), mtime=0))


@cache
def usage_in(language: str) -> Usage:
    if language not in ENGLISH:
        return Usage({}, {})
    return Usage(**json.loads(gzip.decompress(TABLE_PATH.read_bytes())))
