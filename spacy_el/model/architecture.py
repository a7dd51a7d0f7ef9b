"""Which parts a model has. The defaults are the paper's."""

from dataclasses import dataclass
from typing import Any, Self

from spacy_el.compat import upgrade
from spacy_el.model.checked_settings import Settings
from spacy_el.model.kinds import KIND_FEATURES

CONTEXT_MODES = ("lead", "title", "none")
MENTION_HEADS = ("mlp", "convolutional")
STUDENT_HEAD_WIDTH = 64


@dataclass(frozen=True, kw_only=True)
class Architecture(Settings):
    subject = "model"

    # A BERT model on the Hugging Face hub or in a folder. It always supplies the word pieces.
    encoder: str = "google-bert/bert-base-uncased"
    # Take the first `n_layers` of its weights too. Its own sizes then replace the three below.
    warm_start: bool = False
    width: int = 768
    n_heads: int = 12
    feed_forward_width: int = 3072
    n_layers: int = 4
    # Above 0, a small transformer of this width and `n_layers` reads text in place of the published layers.
    student_width: int = 0
    # The layer that the heads read; 0 is the last.
    linking_layer: int = 0
    # Add the masked-language-model loss, at the last layer.
    masked_lm: bool = False
    # In pretraining. `spacy train` uses its own [training] dropout.
    dropout: float = 0.1

    # The length of a window, and the most of a document's start that later windows repeat.
    max_pieces: int = 256
    lead_pieces: int = 96
    # Fill windows with as many lines as fit. The paper gives each line, in AIDA a sentence, its own.
    pack_lines: bool = False

    # Tell the heads of case and sentence starts, which uncased pieces lose.
    word_shape: bool = False
    # Tell the heads how many capitals the sentence has, and whether the text has any.
    case_context: bool = False
    # "convolutional" runs two convolutions over words, and tags each mention's end as well as its start.
    mention_head: str = "mlp"
    # Predict `ent.label_` where the data has types.
    entity_types: bool = False
    # The span vector also reads the mean of the span, of the pieces on either side and of the whole text.
    span_context: bool = False

    entity_width: int = 256
    # How many of the most linked entities have a learned row; -1 is all.
    learned_rows: int = -1
    # Add the mean static embedding of the title's pieces, and of the description's, to an entity's vector.
    title_vectors: bool = False
    description_vectors: bool = False
    # The width of the counted context vectors; 0 is none.
    context_width: int = 0
    # The inputs of the candidate scorer. Without any, the score is the dot product and there is no NIL.
    features: tuple[str, ...] = ()
    # Score twice, the second time knowing what the other mentions probably are.
    joint_ranking: bool = False
    scorer_width: int = 64
    # The scorer also reads each feature's distance from the best among the name's candidates.
    compare_rivals: bool = False
    # Added to NIL's logit for a name of several words: news has more unknown ones than Wikipedia has.
    nil_shift: float = 0.0
    # The senses taken from the alias table, or from a search among all entities.
    max_candidates: int = 30
    # Propose by surname too, and weigh candidates by popularity: for knowledge bases with few counts.
    wide_candidates: bool = False

    # Without `warm_start`: take the published encoder's piece embeddings alone, reduced to `width`.
    warm_embeddings: bool = False
    # Propose for one word the firms and teams that have it in their names, and who is in the news.
    short_names: bool = False
    # Put words in lower case before they are cut into pieces, as an uncased encoder's tokenizer does.
    lowercase: bool = False
    # Propose titles, and find a document's longer names, by their stems in the knowledge base's language.
    stems: bool = False

    def __post_init__(self) -> None:
        for name in (
            "width",
            "n_heads",
            "feed_forward_width",
            "entity_width",
            "scorer_width",
            "max_candidates",
        ):
            self._require(name, getattr(self, name) > 0, "above 0")
        self._require("n_layers", self.n_layers >= 0, "0 or more")
        self._require("context_width", self.context_width >= 0, "0 or more")
        is_whole_heads = self.student_width >= 0 and self.student_width % STUDENT_HEAD_WIDTH == 0
        self._require("student_width", is_whole_heads, f"0, or a multiple of {STUDENT_HEAD_WIDTH}")
        fits_student = self.warm_start and self.n_layers > 0 and not self.linking_layer
        self._require(
            "student_width",
            fits_student or not self.student_width,
            "0 without warm_start or layers, or with linking_layer",
        )
        self._require("learned_rows", self.learned_rows >= -1, "a number of entities, or -1 for all")
        self._require("n_heads", self.warm_start or self.width % self.n_heads == 0, "a divisor of width")
        self._require("linking_layer", 0 <= self.linking_layer <= self.n_layers, "at most n_layers")
        self._require("dropout", 0 <= self.dropout < 1, "at least 0 and below 1")
        self._require("max_pieces", 32 <= self.max_pieces <= 512, "from 32 to 512")
        self._require("lead_pieces", 0 <= self.lead_pieces <= self.max_pieces // 2, "at most max_pieces / 2")
        self._require("mention_head", self.mention_head in MENTION_HEADS, " or ".join(MENTION_HEADS))
        self._require(
            "warm_embeddings", not (self.warm_embeddings and self.warm_start), "false with warm_start"
        )
        self._require("lowercase", self.stems or not self.lowercase, "false without stems")
        counted = self.title_vectors or self.context_width > 0
        self._require("warm_start", self.warm_start or not counted, "true for title and context vectors")
        self._require(
            "learned_rows", self.learned_rows != 0 or counted, "above 0 without other entity vectors"
        )
        self._require(
            "nil_shift", "name_length" in self.features or not self.nil_shift, "0 without name_length"
        )
        self._require("context_width", self.context_width > 0 or not self.features, "above 0 with features")
        n_kinds = len(set(KIND_FEATURES) & set(self.features))
        self._require("features", n_kinds in (0, len(KIND_FEATURES)), 'with all "kind_" features or none')

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        upgrade("architecture", values := dict(values), {})
        return super().from_dict(values)

    @property
    def n_bert_layers(self) -> int:
        """A student reads only the BERT's embeddings."""
        return 0 if self.student_width else self.n_layers

    @property
    def kind_columns(self) -> list[int]:
        """Where the features that give a candidate's kind stand, in the order of KINDS. There may be none."""
        return [self.features.index(name) for name in KIND_FEATURES if name in self.features]

    @property
    def needs_profiles(self) -> bool:
        """Whether entities are described by anything but their learned rows."""
        return self.title_vectors or self.context_width > 0
