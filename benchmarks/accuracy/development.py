"""Scores the development sets of news in one run, from encoder outputs that are kept in the work folder.

With --ablate, each group of the scorer's features is then set to zero in turn, to show what it is worth.
"""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from benchmarks.accuracy.measures import (
    Answer,
    Answers,
    best_candidate,
    calibration_error,
    f1,
    precision,
    recall,
)
from benchmarks.sets.lists import GoldText
from benchmarks.sets.news import DEVELOPMENT, read_set
from spacy_el.commands.loading import load_pipeline
from spacy_el.kb.records import NIL
from spacy_el.linking.features.definitions import FEATURES
from spacy_el.linking.inference import link_documents
from spacy_el.linking.results import Link, LinkSettings
from spacy_el.pipeline.documents import plain_document
from spacy_el.readers.redirects import Reconciler
from spacy_el.storage.store import digest

# A feature is in a group if its name holds one of these words.
FEATURE_GROUPS = {
    "counts": ("prior", "count"),
    "popularity": ("popularity",),
    "title": ("title", "rest_", "qualifier"),
    "gloss": ("gloss_",),
    "longer names": ("longer_name", "inherited", "named_elsewhere"),
    "contexts": ("similarity",),
    "co-occurrence": ("cooccurrence",),
}
COLUMNS = ("best candidate", "link", "calibration error", "end-to-end F1", "precision", "recall")


class CachedEncoder:
    """Stands in for a frozen encoder. It keeps one file for each batch."""

    def __init__(self, network, folder: Path) -> None:
        weights = [tensor.numpy() for tensor in network.encoder.state_dict().values()]
        self.network, self.folder = network, folder / digest(*weights)
        self.folder.mkdir(parents=True, exist_ok=True)

    def __call__(self, texts, pieces) -> torch.Tensor:
        windows = [
            (window.start, window.end, window.lead.tolist()) for text in texts for window in text.windows
        ]
        path = self.folder / f"{digest(*(text.ids for text in texts), repr(windows))}.npy"
        if not path.is_file():
            np.save(path, self.network.encode(pieces)[0].numpy().astype(np.float16))
        return torch.from_numpy(np.load(path).astype(np.float32))


@dataclass(frozen=True)
class LabelledSet:
    """`is_complete` says that every name is marked. An empty answer is NIL."""

    name: str
    texts: Sequence[GoldText]
    is_complete: bool = True


def news_set(name: str, options: argparse.Namespace) -> LabelledSet:
    """Of the current events, only anchors that begin with a capital count."""
    same = Reconciler(kb=load_pipeline(options.model, kb=options.kb)[1].kb)
    is_complete = name != "current-events-dev"
    texts = [
        GoldText(
            text.text,
            {
                (one.start, one.end): frozenset([same(one.entity)]) - {NIL}
                for one in text.mentions
                if one.entity and (is_complete or text.text[one.start].isupper())
            },
        )
        for text in read_set(options.data, name)
    ]
    return LabelledSet(name, texts, is_complete)


def link_set(labelled: LabelledSet, options: argparse.Namespace):
    """The component, and the links of each text's gold spans and of its detected names."""
    nlp, component = load_pipeline(options.model, kb=options.kb)
    linker, docs = component._linker, [nlp.make_doc(gold.text) for gold in labelled.texts]
    linker.network.eval()
    encode, settings = CachedEncoder(linker.network, options.work / "encoded"), LinkSettings(top_k=1)
    documents = [
        plain_document(doc, list(gold.answers)) for doc, gold in zip(docs, labelled.texts, strict=True)
    ]
    given = [links.given for links in link_documents(linker, documents, settings, encode)]
    documents = [plain_document(doc, detect=True) for doc in docs] * labelled.is_complete
    return component, given, [links.detected for links in link_documents(linker, documents, settings, encode)]


def answers_of(links_of_texts: Sequence[Sequence[Link]]) -> Answers:
    return [
        {
            (link.start, link.end): Answer(link.entity, link.score, *dict(link.candidates[:1]))
            for link in links
        }
        for links in links_of_texts
    ]


def figures(labelled: LabelledSet, options: argparse.Namespace) -> list[float]:
    component, given_links, detected_links = link_set(labelled, options)
    texts, given = labelled.texts, answers_of(given_links)
    found = [
        best_candidate(texts, given),
        recall(texts, given),
        calibration_error(texts, given, component.has_entity),
    ]
    if labelled.is_complete:
        found += [measure(texts, answers_of(detected_links)) for measure in (f1, precision, recall)]
    return found


@contextmanager
def without(words: Sequence[str]) -> Iterator[None]:
    kept = dict(FEATURES)
    chosen = [name for name in FEATURES if any(word in name for word in words)]
    FEATURES.update(dict.fromkeys(chosen, lambda features: np.zeros(len(features.pairs.entity))))
    yield
    FEATURES.update(kept)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="where encodings are kept")
    parser.add_argument("--sets", nargs="+", choices=DEVELOPMENT, default=DEVELOPMENT)
    parser.add_argument("--model")
    parser.add_argument("--kb", type=Path)
    parser.add_argument("--ablate", action="store_true")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    options.work.mkdir(parents=True, exist_ok=True)
    sets = [news_set(name, options) for name in options.sets]
    print("| in % | without |", " | ".join(COLUMNS), "|")
    for group, words in ({"": ()} | (FEATURE_GROUPS if options.ablate else {})).items():
        with without(words):
            for labelled in sets:
                cells = [f"{figure:.1f}" for figure in figures(labelled, options)]
                print("|", " | ".join([labelled.name, group, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
