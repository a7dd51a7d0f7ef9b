"""The whole network. The architecture switches its parts on; with none of the extras it is the paper's."""

from collections.abc import Sequence
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from spacy_el.model.architecture import Architecture
from spacy_el.model.batch import CandidateLists, EncoderOutput, EntityBatch
from spacy_el.model.encoders.bert import Encoder, new_encoder
from spacy_el.model.heads import (
    N_SURROUNDINGS,
    ConvolutionalTagger,
    MlpTagger,
    PieceHead,
    case_context,
    endpoints,
    mlp,
    surroundings,
)
from spacy_el.model.ranker import EXCLUDED, Ranker, candidate_dots
from spacy_el.model.table import EntityTable
from spacy_el.text.layout import PieceBatch
from spacy_el.text.pieces import STARTS_LINE, PieceTokenizer

_SHAPE_WIDTH = 32


class Network(nn.Module):
    def __init__(
        self,
        architecture: Architecture,
        encoder: Encoder,
        tokenizer: PieceTokenizer,
        table: EntityTable,
        labels: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.architecture = architecture
        self.encoder = encoder
        self.tokenizer = tokenizer
        self.table = table
        self.trains_encoder = False
        # That of its pretraining. The first linker to hold it fills it in.
        self.language = ""
        width, entity_width, dropout = encoder.width, architecture.entity_width, architecture.dropout

        self.shapes = nn.Embedding(STARTS_LINE, _SHAPE_WIDTH) if architecture.word_shape else None
        self.cases = (
            nn.Linear(2, _SHAPE_WIDTH, bias=False)
            if architecture.case_context and architecture.word_shape
            else None
        )
        if self.cases is not None:
            nn.init.zeros_(self.cases.weight)
        state_width = width + _SHAPE_WIDTH * architecture.word_shape
        self.dropout = nn.Dropout(dropout)
        self.tagger = (
            MlpTagger(state_width)
            if architecture.mention_head == "mlp"
            else ConvolutionalTagger(state_width, dropout)
        )
        self.span_head = mlp(
            2 * state_width + N_SURROUNDINGS * width * architecture.span_context, width, entity_width
        )
        self.labels: tuple[str, ...] = ()
        self.type_head: nn.Linear | None = None
        self.set_labels(labels)

        self.title_projection = nn.Linear(width, entity_width) if architecture.title_vectors else None
        self.description_projection = (
            nn.Linear(width, entity_width, bias=False) if architecture.description_vectors else None
        )
        context_width = architecture.context_width
        self.context_projection = (
            nn.Linear(context_width, entity_width, bias=False) if context_width else None
        )
        self.ranker = Ranker(architecture) if architecture.features else None
        n_kinds = len(architecture.kind_columns)
        self.kind_head = nn.Linear(entity_width + 2 * self.tagger.hidden_width, n_kinds) if n_kinds else None
        self.piece_head = PieceHead(*encoder.piece_embeddings.shape) if architecture.masked_lm else None

    @classmethod
    def create(cls, architecture: Architecture, n_entities: int, labels: Sequence[str] = ()) -> Self:
        encoder, tokenizer = new_encoder(architecture)
        table = new_table(architecture, n_entities)
        return cls(architecture, encoder, PieceTokenizer(tokenizer), table, labels)

    @property
    def device(self) -> torch.device:
        return self.encoder.piece_embeddings.device

    def set_labels(self, labels: Sequence[str]) -> None:
        """Give the type head these classes, keeping what it has learned of those it had."""
        old_labels, old_head = self.labels, self.type_head
        self.labels = tuple(labels) if self.architecture.entity_types else ()
        self.type_head = None
        if self.labels:
            device = self.tagger.output.weight.device
            self.type_head = head = nn.Linear(2 * self.tagger.hidden_width, len(self.labels), device=device)
            with torch.no_grad():
                for index, label in enumerate(self.labels):
                    if old_head is not None and label in old_labels:
                        head.weight[index] = old_head.weight[old_labels.index(label)]
                        head.bias[index] = old_head.bias[old_labels.index(label)]

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = rate

    def set_trainable(self, *, encoder: bool, table: bool, tagger: bool = True) -> None:
        self.trains_encoder = encoder
        self.encoder.requires_grad_(encoder)
        # Title and context vectors come from these embeddings, and would go stale.
        if self.architecture.needs_profiles:
            self.encoder.piece_embeddings.requires_grad_(False)
        self.table.trainable = table
        for part in (self.shapes, self.cases, self.tagger, self.type_head):
            if part is not None:
                part.requires_grad_(tagger)

    def forward(self, pieces: PieceBatch, encoded: Tensor | None = None) -> EncoderOutput:
        """Reads a batch. `encoded`, (n_pieces, width), stands in for the network's own encoder."""
        return self.read(self.encode(pieces)[0] if encoded is None else encoded, pieces)

    def encode(self, pieces: PieceBatch) -> tuple[Tensor, Tensor]:
        """The outputs of the linking layer and of the last layer, each (n_pieces, width)."""
        if self.encoder.training != (training := self.training and self.trains_encoder):
            self.encoder.train(training)
        with torch.set_grad_enabled(training and torch.is_grad_enabled()):
            return self.encoder(pieces)

    def read(self, encoded: Tensor, pieces: PieceBatch) -> EncoderOutput:
        states, cases = self.dropout(encoded), case_context(pieces)
        if self.shapes is not None:
            shapes = self.shapes(pieces.shapes)
            if self.cases is not None:
                shapes = shapes + 2 * self.cases(cases)
            states = torch.cat([states, shapes], dim=1)
        return EncoderOutput(
            encoded, pieces.text_ids, pieces.shapes, cases, states, *self.tagger(states, pieces)
        )

    def span_vectors(self, output: EncoderOutput, first_pieces: Tensor, last_pieces: Tensor) -> Tensor:
        """(n_mentions, entity_width)"""
        spans = endpoints(output.states, first_pieces, last_pieces)
        if self.architecture.span_context:
            around = surroundings(output.encoded, output.text_ids, first_pieces, last_pieces)
            spans = torch.cat([spans, self.dropout(around)], dim=1)
        return self.span_head(spans)

    def type_logits(self, output: EncoderOutput, first_pieces: Tensor, last_pieces: Tensor) -> Tensor:
        """(n_mentions, n_labels)"""
        spans = endpoints(output.tag_hidden, first_pieces, last_pieces)
        return spans[:, :0] if self.type_head is None else self.type_head(spans)

    def kind_logits(
        self, output: EncoderOutput, first_pieces: Tensor, last_pieces: Tensor, spans: Tensor
    ) -> Tensor:
        """(n_mentions, n_kinds) which kind of entity the text leads one to expect. spans: its span vectors"""
        if self.kind_head is None:
            return spans[:, :0]
        return self.kind_head(
            torch.cat([spans, endpoints(output.tag_hidden, first_pieces, last_pieces)], dim=1)
        )

    def entity_vectors(self, entities: EntityBatch) -> Tensor:
        """(n_entities, entity_width): learned row + projections of title, description and contexts."""
        vectors = self.table.lookup(entities.rows)
        if entities.added_rows is not None:
            vectors = vectors + entities.added_rows
        if self.title_projection is not None:
            vectors = vectors + self.title_projection(
                self.piece_means(entities.title_pieces, entities.title_offsets)
            )
        if self.description_projection is not None and entities.description_offsets is not None:
            means = self.piece_means(entities.description_pieces, entities.description_offsets)
            vectors = vectors + self.description_projection(means)
        if self.context_projection is not None:
            assert entities.contexts is not None
            vectors = vectors + self.context_projection(_with_unit_entries(entities.contexts))
        return vectors

    def piece_means(self, pieces: Tensor | None, offsets: Tensor | None) -> Tensor:
        assert pieces is not None
        means = F.embedding_bag(pieces, self.encoder.piece_embeddings, offsets, include_last_offset=True)
        return _with_unit_entries(means)

    def ranking_rounds(self, spans: Tensor, kind_logits: Tensor, lists: CandidateLists) -> list[Tensor]:
        # One more vector, which the empty slots point at.
        entities = F.pad(self.entity_vectors(lists.entities), (0, 0, 0, 1))
        if self.ranker is not None:
            return self.ranker(spans, kind_logits, entities, lists)
        positions = lists.positions[lists.name_ids]
        dots = candidate_dots(spans, entities, positions).float()
        if not self.architecture.needs_profiles:
            # An entity without a learned row has nothing to be scored by, and comes after all that have one.
            has_vector = entities.any(dim=1)[positions]
            dots = dots.masked_fill(~has_vector, EXCLUDED / 4)
        # Without a scorer, NIL wins only where there is no candidate.
        return [F.pad(dots.masked_fill(positions < 0, EXCLUDED), (0, 1), value=EXCLUDED / 2)]


def new_table(architecture: Architecture, n_entities: int) -> EntityTable:
    n_rows = n_entities if architecture.learned_rows < 0 else min(architecture.learned_rows, n_entities)
    # Beside counted vectors a row is a correction, and starts at nothing.
    deviation = 0.0 if architecture.needs_profiles else 0.02
    return EntityTable.create(n_rows, architecture.entity_width, deviation=deviation)


def _with_unit_entries(vectors: Tensor) -> Tensor:
    """Scale each vector so that its entries have a mean square of about 1/4. Zero vectors stay zero."""
    return F.normalize(vectors.float(), dim=1) * (vectors.shape[1] ** 0.5 / 2)
