"""The small classifier that gives each entity a kind, from its title, its description and its contexts.

It ships with the package and is not part of a pipeline's weights. `scripts/train_kinds.py` makes it.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor

from spacy_el.text.tensors import Tensors

# Stored profiles and weights number the kinds in this order.
KINDS = (
    *("person", "company", "team", "band", "organization", "country", "region", "settlement"),
    *("landform", "facility", "event", "work", "product", "organism", "other"),
)
# They go by their first word, and two of one kind seldom share a name.
BRAND_KINDS = [KINDS.index("company"), KINDS.index("product")]
PLACE_KINDS = [KINDS.index(kind) for kind in ("country", "region", "settlement", "landform")]
TERM_KINDS = [KINDS.index("organism"), KINDS.index("other")]
KIND_FEATURES = tuple(f"kind_{kind}" for kind in KINDS)
# CoNLL's type of each kind.
LABEL_OF_KIND = dict(zip(KINDS, ["PER", *["ORG"] * 4, *["LOC"] * 5, *["MISC"] * 5], strict=True))
WEIGHTS_PATH = Path(__file__).with_name("kinds.safetensors")
# The pieces beside a link that are read, by their distance from it.
SIDE_STEPS = (-2, -1, 1, 2)
N_SIDE_PIECES = len(SIDE_STEPS)
N_POOLS, N_COUNTS = 8 + N_SIDE_PIECES, 2
# A description names the kind early: "Italian city in Apulia".
_DESCRIPTION_REACH = 4.0


@dataclass(frozen=True)
class KindBatch(Tensors):
    """title_pieces: (n_title_pieces,), title_lengths: (n_entities,); likewise for descriptions

    name_lengths: (n_entities,) how many of the title's pieces come before its qualifier
    side_pieces: (n_all_links, N_SIDE_PIECES), n_links, n_lowercase_links: (n_entities,) of a sample of links
    contexts: (n_entities, context_width) unit or zero vectors
    """

    title_pieces: Tensor
    title_lengths: Tensor
    name_lengths: Tensor
    description_pieces: Tensor
    description_lengths: Tensor
    side_pieces: Tensor
    n_links: Tensor
    n_lowercase_links: Tensor
    contexts: Tensor


@dataclass(frozen=True)
class KindClassifier:
    """It reads the pieces of one tokenizer and the contexts of one topic space, which these identify."""

    weights: dict[str, Tensor]
    tokenizer: str
    topic_space: str

    @property
    def context_width(self) -> int:
        return self.weights["contexts"].shape[1]

    def __call__(self, batch: KindBatch, dropout: float = 0.0) -> Tensor:
        """(n_entities, n_kinds) logits"""
        weights = self.weights
        pooled = F.dropout(_pool(weights["pieces"], batch), dropout, dropout > 0)
        counts = torch.stack(
            [batch.n_links.log1p(), 4 * batch.n_lowercase_links / (batch.n_links + 1)], dim=1
        )
        hidden = F.linear(torch.cat([pooled, counts], dim=1), weights["hidden"], weights["hidden_bias"])
        hidden = F.gelu(hidden + F.linear(batch.contexts, weights["contexts"]))
        return F.linear(F.dropout(hidden, dropout, dropout > 0), weights["output"], weights["output_bias"])


def _pool(table: Tensor, batch: KindBatch) -> Tensor:
    """(n_entities, N_POOLS * width): means over the title, the description and each side of the links."""
    owners, places = _places(batch.title_lengths)
    to_end = batch.name_lengths[owners] - 1 - places
    of_title = [to_end >= 0, places == 0, to_end == 0, to_end < 0, (to_end >= 0) / (1 + to_end.abs())]
    _, places = _places(batch.description_lengths)
    of_description = [places >= 0, torch.exp(-places / _DESCRIPTION_REACH)]
    pools = [_mean(table, batch.title_pieces, batch.title_lengths, shares) for shares in of_title]
    pieces, lengths = batch.description_pieces, batch.description_lengths
    pools += [_mean(table, pieces, lengths, shares) for shares in of_description]
    pools.append(F.embedding_bag(pieces, table, lengths.cumsum(dim=0) - lengths, mode="max"))
    offsets, trust = batch.n_links.cumsum(dim=0) - batch.n_links, batch.n_links.log1p()[:, None]
    pools += [trust * F.embedding_bag(side.contiguous(), table, offsets) for side in batch.side_pieces.T]
    return torch.cat(pools, dim=1)


def _places(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """For each piece: whose it is, and its position there."""
    owners = torch.repeat_interleave(lengths)
    return owners, torch.arange(len(owners)) - (lengths.cumsum(dim=0) - lengths)[owners]


def _mean(table: Tensor, pieces: Tensor, lengths: Tensor, shares: Tensor) -> Tensor:
    """Dividing by the root of the total leaves a trace of the length."""
    owners, shares = torch.repeat_interleave(lengths), shares.float()
    totals = torch.zeros(len(lengths)).index_add(0, owners, shares)
    shares = shares / totals.clamp(min=1).sqrt()[owners]
    return F.embedding_bag(
        pieces, table, lengths.cumsum(dim=0) - lengths, mode="sum", per_sample_weights=shares
    )


@cache
def shipped_classifier() -> KindClassifier:
    with safe_open(WEIGHTS_PATH, "pt") as file:
        weights, meta = {name: file.get_tensor(name).float() for name in file.keys()}, file.metadata()  # noqa: SIM118
    weights["pieces"] *= weights.pop("piece_scales")
    return KindClassifier(weights, meta["tokenizer"], meta["topic_space"])
