"""Cuts texts into windows, the stretches that the encoder reads at once.

Those of spacy-transformers overlap, and leave no place for the paper's noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from spacy_el.text.pieces import (
    CASE_BITS,
    CONTINUES_WORD,
    LOWER,
    STARTS_LINE,
    STARTS_SENTENCE,
)

_NO_LEAD = np.zeros(0, dtype=np.int32)


class WindowSizes(Protocol):
    """The settings of an architecture that decide how it cuts text."""

    @property
    def max_pieces(self) -> int: ...
    @property
    def lead_pieces(self) -> int: ...
    @property
    def pack_lines(self) -> bool: ...


@dataclass(frozen=True)
class Window:
    """Pieces `start` to `end` of a text, read after `lead`."""

    start: int
    end: int
    lead: np.ndarray


@dataclass(frozen=True)
class WindowedText:
    """ids, shapes: (n_pieces,). The windows cover each piece once."""

    ids: np.ndarray
    shapes: np.ndarray
    windows: Sequence[Window]


def cut_points(
    shapes: np.ndarray, first_size: int, size: int, uncuttable: np.ndarray | None = None
) -> list[int]:
    """Offsets from 0 to the end, at most `size` apart, placed where a name is least likely to be cut.

    uncuttable: (n_pieces,) pieces that should not start a part
    """
    points = [0]
    limit = first_size
    if len(shapes) > limit:
        starts_word = (shapes & CONTINUES_WORD) == 0
        lower = (shapes & CASE_BITS) == LOWER
        quality = starts_word * (1 + (lower & np.roll(lower, 1)))
        quality[(shapes & STARTS_SENTENCE) != 0] = 3
        quality[(shapes & STARTS_LINE) != 0] = 4
        if uncuttable is not None:
            quality[uncuttable] = -1
        while len(shapes) - points[-1] > limit:
            # Leave no stub: a last part of a few pieces has too little context.
            reach = min(limit, len(shapes) - points[-1] - size // 4)
            earliest, latest = points[-1] + max(reach * 2 // 3, 1), points[-1] + reach
            points.append(latest - int(quality[earliest : latest + 1][::-1].argmax()))
            limit = size
    return [*points, len(shapes)] if len(shapes) else points


def lead_of(ids: np.ndarray, shapes: np.ndarray, context: str, max_pieces: int) -> np.ndarray:
    """The title (the first line or sentence), or it and the next two sentences, or nothing."""
    n_sentences = {"none": 0, "title": 1, "lead": 3}[context]
    starts = np.flatnonzero(shapes[:max_pieces] & STARTS_SENTENCE)
    return ids[: starts[n_sentences] if len(starts) > n_sentences else max_pieces if n_sentences else 0]


def cut_windows(shapes: np.ndarray, lead: np.ndarray, sizes: WindowSizes, *, at_start: bool) -> list[Window]:
    """`at_start` says that the text begins its document, so that its first window needs no lead."""
    room = sizes.max_pieces - 2
    room_after_lead = room - len(lead) - bool(len(lead))
    if not sizes.pack_lines:
        lines = pairwise([*np.union1d(np.flatnonzero(shapes & STARTS_LINE), [0]).tolist(), len(shapes)])
        return [
            Window(offset + start, offset + end, lead)
            for offset, stop in lines
            for start, end in pairwise(cut_points(shapes[offset:stop], room_after_lead, room_after_lead))
        ]
    points = cut_points(shapes, room if at_start else room_after_lead, room_after_lead)
    return [
        Window(start, end, _NO_LEAD if at_start and not start else lead) for start, end in pairwise(points)
    ]
