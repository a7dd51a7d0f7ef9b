"""Trains the judges of a user's names, and writes them into the package with the table of usage.

python -m scripts.train_matcher DATA --work DIR

DATA holds wikipedia-sample/, recent/, wikipedia-tables/, fields/, own-kb/ and languages/. What is kept in the
work folder is not made again, so a run goes on where it stopped. After a change of features, delete its
`examples`. DIR/without/ gets judges that have not seen one field, or one kind of source, for the benchmark.
"""

import argparse
import gc
import pickle
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from benchmarks.sets.fields import FIELDS, SETS, UNSHIPPED_SETS, ListSet, read_set
from scripts.matcher.entities import read_entities
from scripts.matcher.examples import Examples, Recorder, linker_of
from scripts.matcher.judges import fit_chooser, fit_matcher, fit_referee, fit_spotter
from scripts.matcher.labels import Labeller
from scripts.matcher.lists import ListDrawer
from scripts.matcher.names import NamedList, drawn_lists, field_lists, near_misses
from scripts.matcher.redirects import follow_redirects
from scripts.matcher.texts import read_corpus
from scripts.matcher.usage import count_usage
from scripts.matcher.word_swaps import lookalikes, paraphrases
from scripts.matcher.worlds import World, WorldDrawer, field_worlds
from spacy_el.gazetteer.usage import TABLE_PATH
from spacy_el.kb.records import NO_ENTITY
from spacy_el.linking.linker import Linker
from spacy_el.linking.listed.spot_features import SPOT_FEATURES
from spacy_el.model.matcher import WEIGHTS_PATH, Judge, Judges
from spacy_el.pipeline import FACTORY
from spacy_el.pipeline.weights import load_starter
from spacy_el.storage.store import replacing
from spacy_el.training.finetune.match_examples import MatchExamples

_N_NAMED_LISTS, _N_PARAGRAPHS, _N_SENSES = 80, 60, 250
_DRAWN_NAMES = {
    "wikipedia": [drawn_lists, near_misses],
    "lookalikes": [lookalikes],
    "paraphrases": [paraphrases],
}
_N_WORLDS = {"wikipedia": 48, "local": 10, "tricky": 10, "senses": 4}

_Kept = TypeVar("_Kept")


@cache
def weights_for(language: str) -> Linker:
    return load_starter(language, FACTORY)


class Workflow:
    def __init__(self, data: Path, work: Path, sets: Sequence[str]) -> None:
        self.data, self.work, self.sets = data, work, sets

    def kept(self, name: str, make: Callable[[], _Kept]) -> _Kept:
        if not (path := self.work / f"{name}.pickle").is_file():
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as scratch:
                scratch.write_bytes(pickle.dumps(make()))
            print(f"Made {name}", flush=True)
        # The collector would walk millions of objects again and again.
        gc.disable()
        found = pickle.loads(path.read_bytes())
        gc.freeze()
        gc.enable()
        return found

    @cached_property
    def lists(self) -> ListDrawer:
        kb = weights_for("en").catalog.kb

        def read() -> tuple:
            corpus = read_corpus(
                self.data, cache(lambda key: key if (row := kb.row(key)) == NO_ENTITY else kb.key(row))
            )
            follow_redirects(corpus, entities := read_entities(self.data, corpus))
            return corpus, entities

        return ListDrawer(*self.kept("wikipedia", read))

    def field(self, name: str) -> ListSet:
        return read_set(name, self.data, self.work / "lists")

    def write_usage(self) -> None:
        kb, tables = weights_for("en").catalog.kb, self.data / "wikipedia-tables"
        usage = self.kept("usage", lambda: count_usage(self.lists.corpus, self.lists.entities, kb, tables))
        usage.save(TABLE_PATH)

    @cached_property
    def names(self) -> dict[str, MatchExamples]:
        def draw(source: str) -> list[NamedList]:
            if source in FIELDS:
                return list(field_lists(self.field(source)))
            draws = product(range(_N_NAMED_LISTS), _DRAWN_NAMES[source])
            return [named for seed, drawn in draws for named in drawn(self.lists, seed)]

        def record(source: str) -> MatchExamples | None:
            lists = self.kept(f"names/{source}", lambda: draw(source))
            parts = [named.examples(weights_for(named.language).word_space) for named in lists]
            if not parts:
                return None
            examples = MatchExamples.concatenate(parts)
            return replace(examples, features=examples.features.half())

        sources = (*self.sets, *_DRAWN_NAMES)
        found = {source: self.kept(f"examples/names-{source}", partial(record, source)) for source in sources}
        return {source: examples for source, examples in found.items() if examples}

    def _worlds(self, source: str) -> Iterator[World]:
        if source in FIELDS:
            if not (listed := self.field(source)).is_names:
                yield from field_worlds(listed)
            return
        drawer = WorldDrawer(self.lists)
        draw = {"wikipedia": drawer.draw, "local": drawer.draw_local, "tricky": drawer.draw_tricky}.get(
            source
        )
        for seed in range(_N_WORLDS[source]):
            yield draw(seed, _N_PARAGRAPHS) if draw else drawer.draw_senses(seed, _N_SENSES)

    @cached_property
    def texts(self) -> dict[str, dict[str, list[Examples]]]:
        """By judge and source. They are read with the matcher, which is the only judge that they need."""
        even = Judge(SPOT_FEATURES.names, [np.zeros((len(SPOT_FEATURES.names) + 1, 1), np.float32)])
        judges = cache(lambda: Judges(fit_matcher(self.names, ()), even, even, even))

        def record(source: str) -> dict[str, list[Examples]]:
            found, labeller = defaultdict(list), Labeller(self.lists.corpus, self.lists.entities)
            for world in self.kept(f"worlds/{source}", lambda: list(self._worlds(source))):
                linker = linker_of(world, weights_for(world.language), self.work / "profiles")
                linker.judges = judges()
                for judge, examples in Recorder(world, linker, labeller).record():
                    found[judge].append(examples)
            return found

        by_judge: dict[str, dict[str, list[Examples]]] = defaultdict(dict)
        for source in (*_N_WORLDS, *self.sets):
            for judge, parts in self.kept(f"examples/texts-{source}", lambda s=source: record(s)).items():
                by_judge[judge][source] = parts
        return by_judge

    def judges(self, left_out: Collection[str] = ()) -> Judges:
        texts = self.texts
        return Judges(
            fit_matcher(self.names, left_out),
            fit_spotter(texts["spotter"], left_out),
            # Only Wikipedia has enough namesakes.
            fit_chooser(texts["chooser"], {*left_out} - {"wikipedia"}),
            fit_referee(texts["referee"], {*left_out} - {"wikipedia"}),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument(
        "--without", nargs="*", metavar="FIELD", help="or wikipedia, names or texts; by default each field"
    )
    options = parser.parse_args()
    torch.set_flush_denormal(True)
    # More threads would sum in another order, and give other weights.
    torch.set_num_threads(1)
    workflow = Workflow(options.data, options.work, [name for name in SETS if name not in UNSHIPPED_SETS])
    workflow.write_usage()
    workflow.judges().save(WEIGHTS_PATH)
    (folder := options.work / "without").mkdir(exist_ok=True)
    for field in (
        dict.fromkeys(FIELDS[name] for name in workflow.sets) if options.without is None else options.without
    ):
        workflow.judges(field.split("+")).save(folder / f"{field}.safetensors")


if __name__ == "__main__":
    main()
