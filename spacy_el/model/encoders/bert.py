"""The encoder: a BERT that gives a vector for each piece of a batch.

Importing that of transformers takes seconds. The tests show that this one gives the same vectors.
"""

import json
import warnings
from dataclasses import fields
from typing import Any, Self

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from spacy_el.errors import UserError
from spacy_el.model.architecture import Architecture
from spacy_el.model.encoders.int8 import supports_int8
from spacy_el.model.encoders.layers import ACTIVATIONS, Bert, BertSettings
from spacy_el.model.encoders.published import encoder_file, published_weights, read_tokenizer
from spacy_el.model.encoders.student import Student
from spacy_el.model.encoders.unpadded import UnpaddedLayer, encode_unpadded
from spacy_el.text.layout import PieceBatch

PRECISIONS = ("float32", "int8")


class Encoder(nn.Module):
    """The network reads `width` and `piece_embeddings`, and calls `forward`."""

    def __init__(self, bert_settings: dict[str, Any], architecture: Architecture) -> None:
        super().__init__()
        self.bert_settings = bert_settings
        config = BertSettings(**bert_settings)
        if config.hidden_act not in ACTIVATIONS:
            raise UserError(
                f'The encoder "{architecture.encoder}" has the activation {config.hidden_act}. '
                f"Choose an encoder with one of: {', '.join(ACTIVATIONS)}."
            )
        self.width = config.hidden_size
        self.linking_layer = architecture.linking_layer
        self.bert = Bert(config, architecture.n_bert_layers, architecture.dropout)
        self.student: Student | None = None
        if architecture.student_width:
            self.student = Student(
                outer_width=self.width,
                width=architecture.student_width,
                n_layers=architecture.n_layers,
                max_pieces=architecture.max_pieces,
            )
        self.precision = "float32"
        self._unpadded: list[UnpaddedLayer] | None = None
        self.requires_grad_(True)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_unpadded": None}

    @property
    def piece_embeddings(self) -> Tensor:
        return self.bert.embeddings.word_embeddings.weight

    def set_precision(self, precision: str) -> None:
        """Choose how `forward` runs on a CPU without gradients. The weights themselves stay in float32."""
        if precision not in PRECISIONS:
            raise UserError(f'precision is {precision!r}. Set it to "float32" or "int8".')
        if precision == "int8" and not supports_int8():
            warnings.warn("This build of torch has no oneDNN, so the encoder runs in float32.", stacklevel=2)
        elif precision != self.precision:
            self.precision, self._unpadded = precision, None

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """The embeddings that a student reads stay frozen."""
        super().requires_grad_(requires_grad)
        if self.student:
            self.bert.requires_grad_(False)
        return self

    def forward(self, pieces: PieceBatch) -> tuple[Tensor, Tensor]:
        """The outputs of the linking layer and of the last layer, each (n_pieces, width)."""
        if not pieces.groups:
            return (self.piece_embeddings.new_zeros(0, self.width),) * 2
        if self.student:
            return (self.student(self.piece_embeddings, pieces),) * 2
        layers = self._unpadded_layers()
        linking, last = [], []
        for group in pieces.groups:
            if layers:
                last.append(encode_unpadded(self.bert.embeddings, layers, group))
                continue
            states = self.bert(group.ids, group.mask)
            last.append(states[-1].flatten(0, 1).index_select(0, group.sources))
            if self.linking_layer:
                linking.append(states[self.linking_layer].flatten(0, 1)[group.sources])
        last_states = pieces.in_order(last)
        return pieces.in_order(linking) if linking else last_states, last_states

    def _unpadded_layers(self) -> list[UnpaddedLayer]:
        """The fast form of the layers, or none where it does not apply."""
        layers = self.bert.layers
        is_usual = self.bert.config.hidden_act == "gelu" and not self.linking_layer
        # A rounded copy would be out of date after the next update.
        is_learning = torch.is_grad_enabled() or self.training
        if is_learning or any(layer.output.dense.weight.grad is not None for layer in layers):
            self._unpadded = None
            return []
        if not (is_usual and self.piece_embeddings.is_cpu):
            return []
        if self._unpadded is None:
            self._unpadded = [UnpaddedLayer.of(layer, int8=self.precision == "int8") for layer in layers]
        return self._unpadded


def _published_config(name: str) -> dict[str, Any]:
    config = json.loads(encoder_file(name, "config.json").read_text(encoding="utf-8"))
    if config.get("model_type") != "bert":
        raise UserError(f'The encoder "{name}" is of type {config.get("model_type")}. Choose a BERT model.')
    return config


def new_encoder(architecture: Architecture) -> tuple[Encoder, Tokenizer]:
    """A random or warm-started encoder, with its word pieces."""
    name = architecture.encoder
    tokenizer = read_tokenizer(encoder_file(name, "tokenizer.json"), lowercase=architecture.lowercase)
    if not architecture.warm_start:
        settings = {
            "vocab_size": tokenizer.get_vocab_size(),
            "hidden_size": architecture.width,
            "num_attention_heads": architecture.n_heads,
            "intermediate_size": architecture.feed_forward_width,
        }
        encoder = Encoder(settings, architecture)
        if architecture.warm_embeddings:
            _copy_principal_components(name, encoder.piece_embeddings)
        return encoder, tokenizer
    config = _published_config(name)
    if config["num_hidden_layers"] < architecture.n_bert_layers:
        raise UserError(
            f'n_layers is {architecture.n_layers}, but "{name}" has {config["num_hidden_layers"]} layers. '
            "Lower it, or choose a deeper encoder."
        )
    known = [field.name for field in fields(BertSettings)]
    encoder = Encoder({key: config[key] for key in known if key in config}, architecture)
    encoder.bert.load_state_dict(published_weights(name, encoder.bert.state_dict()))
    return encoder, tokenizer


@torch.no_grad()
def _copy_principal_components(name: str, embeddings: Tensor) -> None:
    """Overwrite `embeddings`, (n_ids, width), with the principal components of the published ones."""
    (published,) = published_weights(name, ["embeddings.word_embeddings.weight"]).values()
    n_ids, width = embeddings.shape
    if published.shape[1] < width:
        raise UserError(
            f'width is {width}, but the embeddings of "{name}" have {published.shape[1]} numbers. '
            "Lower it, choose a wider encoder, or set warm_embeddings to false."
        )
    centred = published[:n_ids] - published[:n_ids].mean(dim=0)
    # The eigenvalues ascend.
    embeddings.copy_(centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -width:])
