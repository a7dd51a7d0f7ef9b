"""Fits NIL's shift and the temperature of packed weights to development texts, and rewrites the weights.

Give each set as a .spacy or JSONL file, and they count equally. For weights without entities give
TABLES=FILE, with a wiki's tables or a knowledge base that was built for these weights.
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import spacy

from spacy_el.commands.kb_building import BuildOptions, build_kb_folder
from spacy_el.convert.gold_files import read_gold
from spacy_el.errors import UserError
from spacy_el.kb.records import NIL
from spacy_el.linking.archive import entities_file, read_archive, write_archive
from spacy_el.linking.inference import link_documents
from spacy_el.linking.linker import Linker
from spacy_el.linking.results import Link, LinkSettings
from spacy_el.pipeline.documents import plain_document
from spacy_el.readers.annotated import LINKS_KEY
from spacy_el.readers.problems import Problems
from spacy_el.storage.store import META_FILE, replacing
from spacy_el.text.passages import Document

# Of equally good values, the first changes the weights least.
SHIFTS = sorted(np.arange(-20, 31) / 10, key=abs)
TEMPERATURES = sorted(np.arange(10, 61) / 20, key=lambda temperature: abs(temperature - 1))
TINY = 1e-12


@dataclass(frozen=True)
class Outcomes:
    """What a set's mentions get without a shift, at a temperature of 1.

    logits: (n_mentions, n_slots + 1) with the best candidate's first, and NIL's last
    is_shifted, is_best_right, has_entity, is_nil_right: (n_mentions,)
    """

    logits: np.ndarray
    is_shifted: np.ndarray
    is_best_right: np.ndarray
    has_entity: np.ndarray
    is_nil_right: np.ndarray

    def shifted(self, shift: float) -> np.ndarray:
        logits = self.logits.copy()
        logits[:, -1] += shift * self.is_shifted
        return logits

    def link_f1(self, shift: float) -> float:
        logits = self.shifted(shift)
        is_linked = logits[:, 0] >= logits[:, -1]
        return 2 * (is_linked & self.is_best_right).sum() / max(is_linked.sum() + self.has_entity.sum(), 1)

    def brier_score(self, shift: float, temperature: float) -> float:
        """The mean squared gap between each answer's score and whether it is right."""
        logits = self.shifted(shift) / temperature
        scores = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
        is_right = np.where(logits[:, 0] >= logits[:, -1], self.is_best_right, self.is_nil_right)
        return float(np.mean((scores - is_right) ** 2))


def fit(sets: Sequence[Outcomes]) -> tuple[float, float]:
    """The shift decides which names are linked, so it is fitted to F1. The temperature changes no link."""
    shift = max(SHIFTS, key=lambda shift: sum(outcomes.link_f1(shift) for outcomes in sets))
    errors = [sum(outcomes.brier_score(shift, value) for outcomes in sets) for value in TEMPERATURES]
    return float(shift), float(TEMPERATURES[np.argmin(errors)])


def calibrate(linker: Linker, sources: Sequence[str]) -> None:
    linker.temperature = 1.0
    with TemporaryDirectory() as folder:
        sets = [_outcomes(linker, source, Path(folder, str(number))) for number, source in enumerate(sources)]
    shift, linker.temperature = fit(sets)
    _set_shift(linker, shift)
    print(f"NIL's shift is {shift}, and the temperature {linker.temperature}")


def _outcomes(linker: Linker, source: str, scratch: Path) -> Outcomes:
    tables, _, path = source.rpartition("=")
    linker = _with_entities(linker, Path(tables), scratch) if tables else linker
    documents, gold = _read(Path(path), linker)
    links = _links(linker, documents, 0.0)
    logits = _logits(links)
    # Only names of several words are shifted, and a name may be looked up under another. So try it out.
    moves = _logits(_links(linker, documents, 1.0)) - logits
    return Outcomes(
        logits=logits,
        is_shifted=moves[:, -1] - moves[:, 0] > 0.5,
        is_best_right=np.array([link.candidates[0][0] if link.candidates else "" for link in links]) == gold,
        has_entity=np.array(gold) != NIL,
        is_nil_right=np.array([key == NIL or linker.catalog.row(key) < 0 for key in gold]),
    )


def _with_entities(linker: Linker, source: Path, scratch: Path) -> Linker:
    if (source / META_FILE).is_file():
        return linker.with_kb(source)
    linker.save(scratch / "weights", borrow_encoder=True)
    build_kb_folder([source], scratch / "kb", BuildOptions(model=str(scratch / "weights")), print)
    return linker.with_kb(scratch / "kb")


def _read(path: Path, linker: Linker) -> tuple[list[Document], list[str]]:
    """Only spans with a capital count, since Wikipedia's editors link common nouns too."""
    documents, gold = [], []
    for doc in read_gold(path, spacy.blank(linker.language), Problems()):
        spans = [*doc.ents, *doc.spans.get(LINKS_KEY, ())]
        names = [span for span in spans if span.kb_id_ and span.text[0].isupper()]
        documents.append(plain_document(doc, [(name.start_char, name.end_char) for name in names]))
        gold += [linker.catalog.canonical(name.kb_id_) for name in names]
    if not gold:
        raise UserError(f"{path} has no linked name with a capital to calibrate on. Give annotated texts.")
    return documents, gold


def _links(linker: Linker, documents: Sequence[Document], shift: float) -> list[Link]:
    _set_shift(linker, shift)
    return [link for links in link_documents(linker, documents, LinkSettings()) for link in links.given]


def _logits(links: Sequence[Link]) -> np.ndarray:
    scores = np.zeros((len(links), max(len(link.candidates) for link in links) + 2))
    for row, link in zip(scores, links, strict=True):
        row[: len(link.candidates)], row[-1] = [score for _, score in link.candidates], link.nil_score
    return np.log(scores + TINY)


def _set_shift(linker: Linker, shift: float) -> None:
    linker.network.architecture = replace(linker.network.architecture, nil_shift=shift)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("sets", nargs="+", metavar="[TABLES=]FILE")
    options = parser.parse_args()
    if entities_file(options.weights).is_file():
        raise UserError(f"{options.weights} has its entities beside it. Give pack_starter.py --dev instead.")
    linker = read_archive(options.weights, str(options.weights))
    calibrate(linker, options.sets)
    with replacing(options.weights) as scratch:
        write_archive(linker, scratch, compact=True)


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"Error: {error}")
