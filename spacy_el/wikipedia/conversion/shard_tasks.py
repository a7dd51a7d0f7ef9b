"""The second pass, as tasks for workers. Only the processes that run them import spaCy."""

from dataclasses import dataclass
from pathlib import Path

from spacy_el.convert.corpus_folder import SHARDS_FOLDER
from spacy_el.storage.store import resume_stage
from spacy_el.wikipedia.conversion.conversion_settings import ConversionSettings
from spacy_el.wikipedia.conversion.extraction import PageBatch, load_json, save_json
from spacy_el.wikipedia.conversion.targets import LinkTargets

TARGETS_FOLDER = "targets"


def prepare_process(language: str, settings: ConversionSettings) -> str:
    """Load what writing a shard needs. Returns the language whose tokeniser is used."""
    from spacy_el.wikipedia.conversion.recognisers import load_recogniser
    from spacy_el.wikipedia.conversion.shards import shared_tokeniser

    if settings.ner:
        load_recogniser(settings.ner, settings.gpu_id)
    return shared_tokeniser(language).language


@dataclass(frozen=True)
class ShardTask:
    """The work on one batch. Called again, it keeps a finished shard."""

    batch: PageBatch
    left_out: set[int]
    staged: Path
    number: int
    language: str
    settings: ConversionSettings

    @property
    def name(self) -> str:
        return f"{SHARDS_FOLDER}/{self.number:05d}.spacy"

    def __call__(self) -> dict[str, int]:
        report = self.staged / f"{self.number}.report"
        return resume_stage(lambda: load_json(report), lambda: save_json(report, self._write()))

    def _write(self) -> dict[str, int]:
        from spacy_el.wikipedia.conversion.shards import write_shard

        articles, targets = self.batch.articles(self.left_out), LinkTargets.open(self.staged / TARGETS_FOLDER)
        return write_shard(articles, self.staged / self.name, targets, self.language, self.settings)
