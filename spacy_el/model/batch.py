"""The tensors that go into the network. The pieces of all texts in a batch are numbered as one sequence."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from spacy_el.text.layout import PieceBatch
from spacy_el.text.tensors import Tensors


@dataclass(frozen=True)
class EncoderOutput:
    """Each has one entry for each piece. `states` are the encoder's outputs, `encoded`, with word shape."""

    encoded: Tensor
    text_ids: Tensor
    cases: Tensor
    states: Tensor
    tag_logits: Tensor
    tag_hidden: Tensor


class Spans(NamedTuple):
    """firsts, lasts: (n_spans,) pieces of the `output`"""

    output: EncoderOutput
    firsts: Tensor
    lasts: Tensor


@dataclass(frozen=True)
class EntityBatch(Tensors):
    """What the network knows of some entities.

    rows: (n_entities,) in the table. Those beyond it, or negative, have no learned row.
    title_pieces: (n_title_pieces,), title_offsets: (n_entities + 1,); likewise for descriptions
    contexts: (n_entities, context_width)
    added_rows: (n_entities, entity_width) in the paper's model, the rows of entities added after training
    """

    rows: Tensor
    title_pieces: Tensor | None = None
    title_offsets: Tensor | None = None
    contexts: Tensor | None = None
    added_rows: Tensor | None = None
    description_pieces: Tensor | None = None
    description_offsets: Tensor | None = None


@dataclass(frozen=True)
class SharedCandidates(Tensors):
    """Candidates that all mentions of a batch compete over, without duplicates.

    mentions, gold: (n_linked,) the mentions that have an entity, and its position in `entities`
    """

    entities: EntityBatch
    mentions: Tensor
    gold: Tensor


@dataclass(frozen=True)
class CandidateLists(Tensors):
    """The candidates of each name. The mentions of one text that are spelled alike share a name.

    positions: (n_names, n_slots) in `entities`, or -1 for an empty slot
    features: (n_names, n_slots, n_features)
    longer_names: (n_names,) the name that each is short for, or -1
    longer_slots: (n_names, n_slots) the same entity's slot under that name, or -1
    name_ids, text_ids: (n_mentions,), in the order of the text
    topics: (n_texts, context_width) the counted vector of each text
    gold: (n_mentions,) a slot, `n_slots` for NIL, or IGNORE
    """

    entities: EntityBatch
    positions: Tensor
    features: Tensor
    longer_names: Tensor
    longer_slots: Tensor
    name_ids: Tensor
    text_ids: Tensor
    topics: Tensor
    gold: Tensor | None = None


@dataclass(frozen=True)
class MaskedPieces(Tensors):
    """positions, ids: (n_masked,) the pieces chosen for noise, and what they were."""

    positions: Tensor
    ids: Tensor


@dataclass(frozen=True)
class Batch(Tensors):
    """One training step's input. Each part that is not None adds its loss.

    tags: (n_pieces,)
    first_pieces, last_pieces, types: (n_mentions,)
    """

    pieces: PieceBatch
    tags: Tensor
    first_pieces: Tensor
    last_pieces: Tensor
    types: Tensor | None = None
    shared: SharedCandidates | None = None
    lists: CandidateLists | None = None
    masked: MaskedPieces | None = None
    # (n_mentions,) knowledge-base rows or IGNORE, for a softmax over the whole table.
    gold_rows: Tensor | None = None
    # The architecture's `nil_shift` corrects for Wikipedia's links, so pretraining on them leaves it out.
    shifts_nil: bool = True
