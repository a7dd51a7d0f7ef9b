"""What the user chooses about a conversion."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.kb.language_tags import asked_language

HUGGING_FACE_PREFIX = "hf:"


@dataclass(frozen=True)
class ConversionSettings:
    """The number of workers is not among them, because it does not change the output."""

    # A spaCy pipeline, or "hf:" and a Hugging Face model.
    ner: str | None = None
    ner_share: float = 1.0
    # Whether the dump has every page of its wiki. None leaves that to the evidence.
    whole: bool | None = None
    allow_truncated: bool = False
    min_links: int = 0
    max_entities: int | None = None
    entities: Path | None = None
    # None is `ner_share`.
    ner_share_jsonl: float | None = None
    # Of JSONL without a dump. None is the dump's, or English.
    language: str | None = None
    # Where `ner` runs. It is left out of the repr, which names the work folder, so a run may go on elsewhere.
    gpu_id: int = field(default=-1, repr=False)

    def __post_init__(self) -> None:
        if not 0 <= self.ner_share <= 1:
            raise UserError(f"--ner-share is {self.ner_share}. Give a share between 0 and 1.")
        if not 0 <= (self.ner_share_jsonl or 0) <= 1:
            raise UserError(f"--ner-share-jsonl is {self.ner_share_jsonl}. Give a share between 0 and 1.")
        if self.ner is None and (self.ner_share != 1 or self.ner_share_jsonl is not None):
            raise UserError("--ner-share has no effect without a recogniser. Name one with --ner.")
        if self.gpu_id >= 0 and not (self.ner or "").startswith(HUGGING_FACE_PREFIX):
            raise UserError(
                "Only a recogniser from Hugging Face uses --gpu-id. Name one with --ner hf:MODEL."
            )
        asked_language(self.language)

    def for_jsonl(self) -> "ConversionSettings":
        return self if self.ner_share_jsonl is None else replace(self, ner_share=self.ner_share_jsonl)
