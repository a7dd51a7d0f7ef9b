"""BERT's layers. Their parameters have the names and the order that published checkpoints use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from spacy_el.model.kernels import attend, compilable

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    **dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh"), partial(F.gelu, approximate="tanh")),
    "relu": F.relu,
    **dict.fromkeys(("silu", "swish"), F.silu),
}
_DEVIATION = 0.02


@dataclass(frozen=True)
class BertSettings:
    """Named as in a published config.json."""

    vocab_size: int = 30522
    hidden_size: int = 768
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    hidden_act: str = "gelu"
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    layer_norm_eps: float = 1e-12
    pad_token_id: int | None = 0


class BertEmbeddings(nn.Module):
    def __init__(self, config: BertSettings, dropout: float) -> None:
        super().__init__()
        width = config.hidden_size
        self.word_embeddings = nn.Embedding(config.vocab_size, width, config.pad_token_id)
        self.position_embeddings = nn.Embedding(config.max_position_embeddings, width)
        self.token_type_embeddings = nn.Embedding(config.type_vocab_size, width)
        self.LayerNorm = nn.LayerNorm(width, config.layer_norm_eps)
        self.dropout = nn.Dropout(dropout)

    def forward(self, ids: Tensor, positions: Tensor) -> Tensor:
        """The embeddings without dropout."""
        words = self.word_embeddings(ids) + self.token_type_embeddings.weight[0]
        return self.LayerNorm(words + self.position_embeddings(positions))


class ResidualProjection(nn.Module):
    def __init__(self, input_width: int, config: BertSettings, dropout: float) -> None:
        super().__init__()
        self.dense = nn.Linear(input_width, config.hidden_size)
        self.LayerNorm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.dropout = nn.Dropout(dropout)

    def forward(self, inputs: Tensor, residual: Tensor) -> Tensor:
        return self.LayerNorm(self.dropout(self.dense(inputs)) + residual)


class BertLayer(nn.Module):
    """It has no dropout on the attention weights, which would rule out the fused kernel on CPUs."""

    def __init__(self, config: BertSettings, dropout: float) -> None:
        super().__init__()
        self.config = config
        width = config.hidden_size
        projections = nn.ModuleDict({name: nn.Linear(width, width) for name in ("query", "key", "value")})
        self.attention = nn.ModuleDict(
            {"self": projections, "output": ResidualProjection(width, config, dropout)}
        )
        self.intermediate = nn.ModuleDict({"dense": nn.Linear(width, config.intermediate_size)})
        self.output = ResidualProjection(config.intermediate_size, config, dropout)

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        """states: (n_windows, length, width); mask: (n_windows, length)"""
        projections = list(self.attention["self"].children())
        weight, bias = (
            torch.cat([getattr(part, name) for part in projections]) for name in ("weight", "bias")
        )
        attended = attend(F.linear(states, weight, bias), self.config.num_attention_heads, mask)
        rows = self._after_attention(attended, states.flatten(0, 1).to(attended.dtype))
        return rows.view_as(states)

    @compilable
    def _after_attention(self, attended: Tensor, states: Tensor) -> Tensor:
        states = self.attention["output"](attended, states)
        hidden = ACTIVATIONS[self.config.hidden_act](self.intermediate["dense"](states))
        # In mixed precision a layer norm gives float32, which the next layer would read twice as slowly.
        return self.output(hidden, states).to(attended.dtype)


class Bert(nn.Module):
    def __init__(self, config: BertSettings, n_layers: int, dropout: float) -> None:
        super().__init__()
        self.config = config
        self.embeddings = BertEmbeddings(config, dropout)
        self.layers = [BertLayer(config, dropout) for _ in range(n_layers)]
        self.encoder = nn.ModuleDict({"layer": nn.ModuleList(self.layers)})
        self.apply(_initialise)

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> list[Tensor]:
        """The embeddings and then each layer's outputs, all (n_windows, length, width).

        ids, mask: (n_windows, length); padding is False
        """
        embedded = self.embeddings(ids, torch.arange(ids.shape[1], device=ids.device))
        states = [self.embeddings.dropout(embedded)]
        for layer in self.layers:
            states.append(layer(states[-1], mask))
        return states


def _initialise(module: nn.Module) -> None:
    if isinstance(module, nn.Linear | nn.Embedding):
        nn.init.normal_(module.weight, std=_DEVIATION)
    if isinstance(module, nn.Linear):
        nn.init.zeros_(module.bias)
    if isinstance(module, nn.Embedding) and module.padding_idx is not None:
        nn.init.zeros_(module.weight[module.padding_idx])
