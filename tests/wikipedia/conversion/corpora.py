"""Converts small dumps, and reads the result back through spaCy."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.readers.annotated import ARTICLE_KEY, LINKS_KEY
from spacy_el.storage.store import read_meta
from spacy_el.wikipedia.conversion.conversion_settings import ConversionSettings
from spacy_el.wikipedia.conversion.stages import convert_wikipedia
from tests.dumps import write_dump


@dataclass(frozen=True)
class Corpus:
    manifest: dict[str, Any]
    kb: KnowledgeBase
    docs: list[Doc]

    def doc(self, article: str) -> Doc:
        return next(doc for doc in self.docs if doc.user_data[ARTICLE_KEY] == article)

    def entities(self) -> list[str]:
        return [self.kb.key(row) for row in range(len(self.kb))]

    def senses(self, name: str) -> dict[str, int]:
        senses = self.kb.senses(name)
        return dict(zip(map(self.kb.key, senses.rows), senses.counts.tolist(), strict=True))


def read_corpus(path: Path) -> Corpus:
    manifest, vocab = read_meta(path / "manifest.json", "corpus", 1), Vocab()
    docs = [doc for name in manifest["shards"] for doc in DocBin().from_disk(path / name).get_docs(vocab)]
    return Corpus(manifest, KnowledgeBase.open(path / "kb"), docs)


def converted(folder: Path, pages: Sequence[str], language: str = "en", **settings: Any) -> Corpus:
    convert_wikipedia(
        [write_dump(folder / "dump.xml", pages, language)], folder / "corpus", ConversionSettings(**settings)
    )
    return read_corpus(folder / "corpus")


def mentions(doc: Doc) -> list[tuple[str, str]]:
    return [(ent.text, ent.kb_id_) for ent in doc.ents]


def links(doc: Doc) -> list[tuple[str, str]]:
    return [(span.text, span.kb_id_) for span in doc.spans[LINKS_KEY]]


def unknown(doc: Doc) -> str:
    return " ".join(token.text for token in doc if not token.ent_iob)


def contents(path: Path) -> dict[Path, bytes]:
    return {file.relative_to(path): file.read_bytes() for file in path.rglob("*") if file.is_file()}
