"""Lays windows out in padded groups of similar length. A batch's pieces are numbered as one sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from spacy_el.text.pieces import STARTS_LINE, PieceTokenizer
from spacy_el.text.tensors import Tensors
from spacy_el.text.windows import WindowedText


class GroupSizes(NamedTuple):
    """A window joins a group if it fills `min_fill` of the longest one's length, less `slack` pieces."""

    max_pieces: int
    min_fill: float
    slack: int


# On a CPU small calls stay in the cache. On a GPU a further call costs more than padding does.
_CPU_GROUPS, _GPU_GROUPS = GroupSizes(1536, 0.85, 4), GroupSizes(2**18, 0.5, 32)


@dataclass(frozen=True)
class WindowGroup(Tensors):
    """One encoder call.

    ids: (n_windows, length)
    mask: (n_windows, length), or None where nothing is padded
    sources, targets: (n_pieces,) where each piece stands in the flattened `ids`, and in the batch
    """

    ids: Tensor
    mask: Tensor | None
    sources: Tensor
    targets: Tensor


@dataclass(frozen=True)
class PieceBatch(Tensors):
    """shapes, text_ids: (n_pieces,)"""

    groups: tuple[WindowGroup, ...]
    shapes: Tensor
    text_ids: Tensor

    def in_order(self, outputs: Sequence[Tensor]) -> Tensor:
        """From the outputs of each group to those of the batch's pieces."""
        if len(self.groups) == 1 == len(self.groups[0].ids):
            return outputs[0]
        rows, targets = torch.cat(list(outputs)), torch.cat([group.targets for group in self.groups])
        return torch.empty_like(rows).index_copy_(0, targets, rows)


def lay_out(
    texts: Sequence[WindowedText], tokenizer: PieceTokenizer, device: torch.device | None = None
) -> PieceBatch:
    """In groups that suit the `device` that will read them. The tensors themselves are on the CPU."""
    sizes = _GPU_GROUPS if device is not None and device.type == "cuda" else _CPU_GROUPS
    lengths = [len(text.ids) for text in texts]
    offsets = np.cumsum([0, *lengths]).tolist()
    cls, sep = np.array([tokenizer.cls_id]), np.array([tokenizer.sep_id])
    rows = []
    for text, offset in zip(texts, offsets, strict=False):
        for window in text.windows:
            before = [cls, window.lead, sep] if len(window.lead) else [cls]
            ids = np.concatenate([*before, text.ids[window.start : window.end], sep])
            rows.append((ids, np.arange(offset + window.start, offset + window.end)))
    rows.sort(key=lambda row: -len(row[0]))

    groups = []
    start = 0
    while start < len(rows):
        longest = len(rows[start][0])
        end = start + 1
        limit = min(len(rows), start + sizes.max_pieces // longest)
        while end < limit and len(rows[end][0]) >= sizes.min_fill * longest - sizes.slack:
            end += 1
        groups.append(_group(rows[start:end], tokenizer.pad_id))
        start = end
    shapes = np.concatenate([np.zeros(0, np.uint8), *(text.shapes for text in texts)]) & (STARTS_LINE - 1)
    text_ids = np.repeat(np.arange(len(texts)), lengths)
    return PieceBatch(tuple(groups), torch.from_numpy(shapes.astype(np.int64)), torch.from_numpy(text_ids))


def _group(rows: Sequence[tuple[np.ndarray, np.ndarray]], pad_id: int) -> WindowGroup:
    longest = len(rows[0][0])
    ids = np.full((len(rows), longest), pad_id, dtype=np.int64)
    sources = []
    for index, (row, targets) in enumerate(rows):
        ids[index, : len(row)] = row
        body_end = index * longest + len(row) - 1
        sources.append(np.arange(body_end - len(targets), body_end))
    lengths = np.array([len(row) for row, _ in rows])
    return WindowGroup(
        torch.from_numpy(ids),
        None if lengths[-1] == longest else torch.from_numpy(np.arange(longest) < lengths[:, None]),
        torch.from_numpy(np.concatenate(sources)),
        torch.from_numpy(np.concatenate([targets for _, targets in rows])),
    )
