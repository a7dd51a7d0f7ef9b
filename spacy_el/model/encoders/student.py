"""The student: a small transformer that reads a BERT's piece embeddings, and stands in for its layers."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from spacy_el.model.architecture import STUDENT_HEAD_WIDTH
from spacy_el.model.kernels import attend, compilable
from spacy_el.text.layout import PieceBatch, WindowGroup

_FEED_FORWARD_RATIO = 3
# On either side. Attention alone is slow to learn which pieces make up a word.
_N_NEIGHBOURS = 2
_KERNEL_SIZE = 2 * _N_NEIGHBOURS + 1


class StudentLayer(nn.Module):
    """A pre-norm layer with ReLU, which costs a CPU less than GELU."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.n_heads = width // STUDENT_HEAD_WIDTH
        self.attention_norm = nn.LayerNorm(width)
        self.queries_keys_values = nn.Linear(width, 3 * width)
        self.attention_output = nn.Linear(width, width)
        self.feed_forward_norm = nn.LayerNorm(width)
        self.widen = nn.Linear(width, _FEED_FORWARD_RATIO * width)
        self.narrow = nn.Linear(_FEED_FORWARD_RATIO * width, width)

    def forward(
        self, states: Tensor, length: int, mask: Tensor | None, wanted: Tensor | None = None
    ) -> Tensor:
        """states: (n_windows * length, width); mask: (n_windows, length); wanted: the rows to give"""
        attended = attend(
            self._before_attention(states).view(-1, length, 3 * states.shape[1]), self.n_heads, mask
        )
        if wanted is not None:
            attended, states = attended.index_select(0, wanted), states.index_select(0, wanted)
        return self._after_attention(attended, states)

    @compilable
    def _before_attention(self, states: Tensor) -> Tensor:
        return self.queries_keys_values(self.attention_norm(states))

    @compilable
    def _after_attention(self, attended: Tensor, states: Tensor) -> Tensor:
        states = states + self.attention_output(attended)
        return states + self.narrow(self.widen(self.feed_forward_norm(states)).relu_())


class Student(nn.Module):
    """It works at `width`, and its inputs and outputs have the BERT's `outer_width`."""

    def __init__(self, *, outer_width: int, width: int, n_layers: int, max_pieces: int) -> None:
        super().__init__()
        self.input = nn.Linear(outer_width, width)
        self.neighbours = nn.Linear(_KERNEL_SIZE * width, width)
        self.positions = nn.Parameter(torch.empty(max_pieces, width))
        nn.init.normal_(self.positions, std=0.02)
        self.layers = nn.ModuleList(StudentLayer(width) for _ in range(n_layers))
        self.output_norm = nn.LayerNorm(width)
        self.output = nn.Linear(width, outer_width)
        # Much of a state is its own piece, which need not pass through the narrow layers.
        self.skip = nn.Linear(outer_width, outer_width, bias=False)

    def forward(self, embeddings: Tensor, pieces: PieceBatch) -> Tensor:
        """(n_pieces, outer_width). embeddings: (n_ids, outer_width)"""
        # Pieces repeat, so what needs no context is computed once for each distinct one.
        ids, places = torch.cat([group.ids.flatten() for group in pieces.groups]).unique(return_inverse=True)
        normalised = F.layer_norm(embeddings[ids], embeddings.shape[1:])
        shares = self._shares(self.input(normalised))
        states, own_places = [], []
        sizes = [group.ids.numel() for group in pieces.groups]
        for group, of_group in zip(pieces.groups, places.split(sizes), strict=True):
            states.append(self._read(shares, of_group.view_as(group.ids), group))
            own_places.append(of_group[group.sources])
        # States are put in order while they are narrow, since wide copies cost more than widening does.
        outputs = self.skip(normalised).float().index_select(0, pieces.in_order(own_places))
        return outputs.add_(self.output(self.output_norm(pieces.in_order(states))))

    def _shares(self, inputs: Tensor) -> Tensor:
        """(_KERNEL_SIZE, n_distinct + 1, width) what a piece adds to the states near it; padding last."""
        shares = (inputs @ self.neighbours.weight.unflatten(1, (_KERNEL_SIZE, -1)).permute(1, 2, 0)).float()
        shares[_N_NEIGHBOURS] += inputs + self.neighbours.bias
        return F.pad(shares, (0, 0, 0, 1))

    def _read(self, shares: Tensor, places: Tensor, group: WindowGroup) -> Tensor:
        """(len(group.sources), width). places: (n_windows, length) each piece's among the `shares`"""
        length, n_places, mask = places.shape[1], shares.shape[1], group.mask
        if mask is not None:
            places = places.where(mask, n_places - 1)
        around = F.pad(places, (_N_NEIGHBOURS, _N_NEIGHBOURS), value=n_places - 1).unfold(1, _KERNEL_SIZE, 1)
        around = around + n_places * torch.arange(_KERNEL_SIZE, device=places.device)
        sums = F.embedding_bag(around.flatten(0, 1), shares.flatten(0, 1), mode="sum")
        states = (sums.unflatten(0, places.shape) + self.positions[:length]).flatten(0, 1)
        *earlier, last = self.layers
        for layer in earlier:
            states = layer(states, length, mask)
        return last(states, length, mask, group.sources)
