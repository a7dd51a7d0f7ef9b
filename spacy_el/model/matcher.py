"""The small learned judges of a user's names: one spots them in text, and one weighs their entities.

They ship with the package and are not part of a pipeline's weights. `scripts/train_matcher.py` makes them.
"""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from spacy_el.model.ranker import EXCLUDED
from spacy_el.text.tensors import Tensors

WEIGHTS_PATH = Path(__file__).with_name("matcher.safetensors")
# The judges read the vectors of this encoder, cut to so many layers. With any other they do without.
ENCODER, N_LAYERS = "sentence-transformers/all-MiniLM-L6-v2", 4
# A lead over NIL of much more than this many logits tells no more.
_MAX_MARGIN = 8.0


@dataclass(frozen=True)
class JudgeBatch(Tensors):
    """Each item is a span with a candidate. A candidate has a match for each of its names that was found.

    match_features: (n_matches, width), match_candidates: (n_matches,)
    candidate_features: (n_candidates, width), candidate_vectors: (n_candidates, width)
    span_features: (n_spans, width), span_vectors: (n_spans, width)
    item_spans, item_candidates: (n_items,), item_features: (n_items, width)
    The vectors have no columns if the encoder is not the one that the judges know.
    """

    match_features: Tensor
    match_candidates: Tensor
    candidate_features: Tensor
    candidate_vectors: Tensor
    span_features: Tensor
    span_vectors: Tensor
    item_spans: Tensor
    item_candidates: Tensor
    item_features: Tensor


class Judge(nn.Module):
    """`shapes` are those of the weights of its linear layers, by name."""

    def __init__(self, shapes: dict[str, tuple[int, int]]) -> None:
        super().__init__()
        self.layers = nn.ModuleDict({name: nn.Linear(n_in, n_out) for name, (n_out, n_in) in shapes.items()})

    def forward(self, batch: JudgeBatch) -> Tensor:
        """(n_items, n_outputs)"""
        layers = self.layers
        matches = F.relu(layers["match_2"](F.gelu(layers["match_1"](batch.match_features))))
        # An entity is as good as the best of its names.
        names = matches.new_zeros(len(batch.candidate_features), matches.shape[1])
        names = names.scatter_reduce(0, batch.match_candidates[:, None].expand_as(matches), matches, "amax")
        candidates = [names, batch.candidate_features, self._reduce("entity_vector", batch.candidate_vectors)]
        spans = [batch.span_features, self._reduce("span_vector", batch.span_vectors)]
        hidden = layers["candidate"](torch.cat(candidates, dim=1))[batch.item_candidates]
        hidden = hidden + layers["span"](torch.cat(spans, dim=1))[batch.item_spans]
        hidden = F.gelu(hidden + layers["item"](batch.item_features))
        # A linear term carries over to texts whose features lie beyond the range of training.
        direct = layers["direct"](4 * batch.candidate_features)[batch.item_candidates]
        return layers["output"](hidden + F.gelu(layers["hidden"](hidden))) + direct

    def _reduce(self, name: str, vectors: Tensor) -> Tensor:
        """Zero stands for no vector, so the layer's bias is left out."""
        return F.linear(vectors, self.layers[name].get_parameter("weight")[:, : vectors.shape[1]])


def margins(logits: Tensor, is_custom: Tensor) -> tuple[Tensor, Tensor]:
    """How the scorer rates each of a user's entities, which are where `is_custom`, (n_mentions, n_slots).

    Returns the logit of all its rivals and NIL together, (n_items,), and its margins over that and over the
    best of the user's entities, (n_items, 2).
    """
    mentions, is_custom = is_custom.nonzero()[:, 0], F.pad(is_custom, (0, 1))
    rivals = logits.masked_fill(is_custom, EXCLUDED).logsumexp(dim=1)[mentions]
    best = logits.masked_fill(~is_custom, EXCLUDED).amax(dim=1)[mentions]
    # A model without a scorer has no NIL to be measured against.
    over_rivals = (logits[is_custom] - rivals) * (rivals > EXCLUDED / 8)
    both = torch.stack([over_rivals, logits[is_custom] - best], dim=1)
    return rivals, _MAX_MARGIN * torch.tanh(both / _MAX_MARGIN)


def margin_over_rivals(outputs: Tensor, scorer_margins: Tensor) -> Tensor:
    """(n_items,) The matcher gives a logit of its own, and a weight for each of the scorer's two margins."""
    return outputs[:, 0] + (2 * outputs[:, 1:].sigmoid() * scorer_margins).sum(dim=1)


@lru_cache
def shipped_judge(name: str, device: torch.device) -> Judge:
    """The frozen "spotter" or "matcher"."""
    stored = load_file(WEIGHTS_PATH)
    prefix = f"{name}."
    weights = {key.removeprefix(prefix): one.float() for key, one in stored.items() if key.startswith(prefix)}
    # Random initial values would disturb the caller's random state.
    with torch.random.fork_rng([]):
        judge = Judge(
            {key.split(".")[1]: (len(one), one.shape[1]) for key, one in weights.items() if one.ndim > 1}
        )
    judge.load_state_dict(weights, assign=True)
    return judge.to(device).requires_grad_(False)
