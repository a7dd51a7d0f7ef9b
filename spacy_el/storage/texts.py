"""Millions of strings in two arrays, without an object for each."""

from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spacy_el.storage.ragged import Ragged, spliced, take_many

_BLOCK = 50_000


@dataclass(frozen=True)
class Texts:
    utf8: Ragged

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Texts":
        writer = TextsWriter()
        for string in strings:
            writer.append(string.encode())
        return writer.finish()

    @classmethod
    def empty(cls, n_texts: int) -> "Texts":
        return cls(Ragged(np.zeros(0, np.uint8), np.zeros(n_texts + 1, np.uint32)))

    @classmethod
    def stored(cls, parts: Mapping[str, np.ndarray], name: str) -> "Texts":
        return cls(Ragged(parts[f"{name}_bytes"], parts[f"{name}_offsets"]))

    def as_parts(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}_bytes": self.utf8.values, f"{name}_offsets": self.utf8.offsets}

    def __len__(self) -> int:
        return len(self.utf8)

    def __getitem__(self, index: int) -> str:
        return self.utf8[index].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _BLOCK):
            yield from self.between(start, start + _BLOCK)

    def between(self, start: int, stop: int) -> list[str]:
        offsets = self.utf8.offsets[start : stop + 1]
        data = self.utf8.values[offsets[0] : offsets[-1]].tobytes()
        return [data[first:end].decode() for first, end in pairwise((offsets - offsets[0]).tolist())]

    def take(self, indices: np.ndarray) -> "Texts":
        return Texts(take_many(self.utf8, indices))

    def prefixes(self, indices: np.ndarray) -> np.ndarray:
        """The first eight bytes of these texts, as numbers that sort as they do."""
        starts, ends = self.utf8.offsets[indices], self.utf8.offsets[indices + 1]
        prefixes = np.zeros((len(indices), 8), np.uint8)
        for column in range(8):
            is_there = starts + column < ends
            prefixes[is_there, column] = self.utf8.values[starts[is_there] + column]
        return prefixes.view(">u8").ravel().astype(np.uint64)

    def followed_by(self, other: "Texts") -> "Texts":
        return Texts(Ragged.concatenate([self.utf8, other.utf8]))

    def with_changes(self, changes: Mapping[int, str]) -> "Texts":
        if not changes:
            return self
        indices = sorted(changes)
        return Texts(spliced(self.utf8, np.array(indices), Texts.of(map(changes.__getitem__, indices)).utf8))


class TextsWriter:
    def __init__(self) -> None:
        self._data, self._offsets = bytearray(), array("q", [0])

    def append(self, utf8: bytes) -> None:
        self._data += utf8
        self._offsets.append(len(self._data))

    def finish(self) -> Texts:
        return Texts(Ragged(np.frombuffer(self._data, np.uint8), np.asarray(self._offsets)))
