"""The model of Févry et al. 2020. Its candidates are drawn in `training/negatives.py`."""

import torch.nn.functional as F
from torch import Tensor

from spacy_el.model.architecture import Architecture
from spacy_el.model.batch import Batch, CandidateLists, EncoderOutput, EntityBatch, Spans
from spacy_el.model.encoders.bert import Encoder
from spacy_el.model.heads import MlpTagger, PieceHead, endpoints, mlp
from spacy_el.model.losses import full_softmax_loss, mean_cross_entropy, shared_softmax_loss
from spacy_el.model.network import Network
from spacy_el.model.ranker import EXCLUDED, candidate_dots
from spacy_el.model.table import EntityTable
from spacy_el.text.pieces import PieceTokenizer


class PaperNetwork(Network):
    """A transformer, two MLPs and a table of entities. It reads no priors, names or descriptions."""

    def __init__(
        self, architecture: Architecture, encoder: Encoder, tokenizer: PieceTokenizer, table: EntityTable
    ) -> None:
        super().__init__(architecture, encoder, tokenizer, table)
        # Mention detection: each piece is tagged B, I or O.
        self.tagger = MlpTagger(encoder.width)
        self.span_head = mlp(2 * encoder.width, encoder.width, architecture.entity_width)
        # For the paper's study of a masked-language-model loss, which its final model does without.
        self.piece_head = PieceHead(*encoder.piece_embeddings.shape) if architecture.masked_lm else None

    def span_vectors(self, output: EncoderOutput, firsts: Tensor, lasts: Tensor) -> Tensor:
        """The encoder's outputs at the span's first and last piece, through an MLP into entity space."""
        return self.span_head(endpoints(output.states, firsts, lasts))

    def entity_vectors(self, entities: EntityBatch) -> Tensor:
        """One learned vector for each entity."""
        vectors = self.table.lookup(entities.rows)
        return vectors if entities.added_rows is None else vectors + entities.added_rows

    def candidate_logits(self, spans: Spans, vectors: Tensor, lists: CandidateLists) -> Tensor:
        """The score is the dot product. NIL wins only where there is no candidate."""
        # One more vector, which the empty slots point at.
        entities = F.pad(self.entity_vectors(lists.entities), (0, 0, 0, 1))
        positions = lists.positions[lists.name_ids]
        dots = candidate_dots(vectors, entities, positions).float()
        # An entity without a learned row has nothing to be scored by, and comes after all that have one.
        dots = dots.masked_fill(~entities.any(dim=1)[positions], EXCLUDED / 4)
        return F.pad(dots.masked_fill(positions < 0, EXCLUDED), (0, 1), value=EXCLUDED / 2)

    def losses(self, batch: Batch, encoded: Tensor | None = None) -> dict[str, Tensor]:
        """All mentions are scored from one forward pass. One without an entity adds no linking loss."""
        encoded, last_layer = self.encode(batch.pieces) if encoded is None else (encoded, encoded)
        output = self(batch.pieces, encoded)
        losses = {"mentions": mean_cross_entropy(output.tag_logits, batch.tags)}
        spans = Spans(output, batch.first_pieces, batch.last_pieces)
        vectors = self.span_vectors(*spans)
        # In pretraining: a softmax over the candidates of the whole batch, or over all entities.
        if (shared := batch.shared) is not None:
            candidates = self.entity_vectors(shared.entities)
            losses["linking"] = shared_softmax_loss(vectors[shared.mentions], candidates, shared.gold)
        elif batch.gold_rows is not None:
            losses["linking"] = full_softmax_loss(self.table, vectors, batch.gold_rows)
        # In fine-tuning with an alias table: a softmax over each name's own candidates.
        if (lists := batch.lists) is not None and lists.gold is not None:
            losses["ranking"] = mean_cross_entropy(self.candidate_logits(spans, vectors, lists), lists.gold)
        if batch.masked is not None and self.piece_head is not None:
            logits = self.piece_head(last_layer[batch.masked.positions], self.encoder.piece_embeddings)
            losses["masked_lm"] = mean_cross_entropy(logits, batch.masked.ids)
        return losses
