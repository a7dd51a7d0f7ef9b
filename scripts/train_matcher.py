"""Trains the spotter and the matcher of a user's names, and writes them into the package.

DATA holds wikipedia-sample/, recent/ and wikipedia-tables/. What is kept in the work folder is not made
again, so a run goes on where it stopped. After a change of features, delete its `examples`.
"""

import argparse
import gc
import pickle
from functools import cache, partial
from pathlib import Path

import torch
from matcher.diseases import read_diseases
from matcher.entities import read_entities
from matcher.examples import Examples, Recorder
from matcher.fitting import fit, sampled
from matcher.labels import Labeller
from matcher.lists import ListDrawer
from matcher.redirects import follow_redirects
from matcher.texts import read_corpus
from matcher.tuning import RUNS, tuned
from matcher.usage import knowing_usual_titles, write_usage
from matcher.worlds import WorldDrawer
from safetensors.torch import save_file

from spacy_el.commands.loading import load_pipeline
from spacy_el.kb.records import NO_ENTITY
from spacy_el.model.matcher import WEIGHTS_PATH

_FIRST_WORLDS = [f"first {number}" for number in range(0, 48, 2)]
_LOCAL_WORLDS = [f"local {number}" for number in range(16)]
_TRICKY_WORLDS = [f"tricky {number}" for number in range(28)]
_SENSE_WORLDS = [f"senses {number}" for number in range(6)]
_N_SENSES = 250
_N_PARAGRAPHS, _N_TUNED_PARAGRAPHS, _MAX_SPANS = 70, 120, 2000
_N_EPOCHS = 5


def kept(path, make):
    if not path.is_file():
        path.with_suffix(".partial").write_bytes(pickle.dumps(make()))
        path.with_suffix(".partial").rename(path)
    return pickle.loads(path.read_bytes())


def read_wikipedia(data, kb):
    corpus = read_corpus(data, cache(lambda key: key if (row := kb.row(key)) == NO_ENTITY else kb.key(row)))
    return corpus, read_entities(data, corpus)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--worlds", type=int, default=84, help="how many lists to draw")
    parser.add_argument("--output", type=Path, default=WEIGHTS_PATH)
    parser.add_argument(
        "--with-ncbi",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="NCBI's own figure needs a matcher without",
    )
    options = parser.parse_args()
    for name in ("examples", "encoded"):
        (options.work / name).mkdir(parents=True, exist_ok=True)
    torch.set_flush_denormal(True)
    starter = load_pipeline(None)[1]._linker
    # The collector would walk the corpus's millions of objects again and again.
    gc.disable()
    corpus, entities = kept(
        options.work / "wikipedia.pickle", lambda: read_wikipedia(options.data, starter.catalog.kb)
    )
    follow_redirects(corpus, entities)
    write_usage(starter.catalog.kb)
    gc.freeze()
    gc.enable()
    worlds = WorldDrawer(starter, ListDrawer(corpus, entities), options.work / "names")
    recorder = Recorder({}, Labeller(corpus, entities), options.work / "encoded")
    examples: dict[str, list[Examples]] = {"spotter": [], "matcher": []}

    def record(name):
        # Users' names are mostly unknown to Wikipedia, so every other world does without its usual titles.
        with knowing_usual_titles(not isinstance(name, int) or name % 2 == 1):
            found = recorder.record(world := make_world(name), seed=0)
        limit = {"real": 4 * _MAX_SPANS, "tricky": _MAX_SPANS // 2}.get(world.kind, _MAX_SPANS)
        found = {judge: sampled(parts, limit) for judge, parts in found.items() if parts}
        sizes = {judge: len(one.is_known) for judge, one in found.items()}
        print(f"world {name}: {len(world.listed):,} {world.kind}; spans: {sizes}", flush=True)
        return found

    def make_world(name):
        if name == "ncbi":
            return worlds.real(*read_diseases(options.data / "own-kb"))
        if name in _LOCAL_WORLDS:
            return worlds.draw_local(name, _N_PARAGRAPHS)
        if name in _TRICKY_WORLDS:
            return worlds.draw_tricky(_TRICKY_WORLDS.index(name), _N_PARAGRAPHS)
        if name in _SENSE_WORLDS:
            return worlds.draw_senses(name, _N_SENSES)
        if name in RUNS:
            with recorder.judging():
                return tuned(
                    worlds.draw_whole(name, RUNS[name] + _N_TUNED_PARAGRAPHS), RUNS[name], recorder.labeller
                )
        if name in _FIRST_WORLDS:
            return worlds.draw(int(name.split()[1]), _N_PARAGRAPHS, with_meaning=False)
        return worlds.draw(name, _N_PARAGRAPHS, with_meaning=True)

    # A first spotter finds the mentions of the later worlds, and fine-tuning needs a first matcher.
    last_stage = [*_TRICKY_WORLDS, *_SENSE_WORLDS, *RUNS, *(["ncbi"] if options.with_ncbi else [])]
    for stage in (_FIRST_WORLDS, [*range(options.worlds), *_LOCAL_WORLDS], last_stage):
        for name in stage:
            for judge, found in kept(
                options.work / "examples" / f"{name}.pickle", partial(record, name)
            ).items():
                examples[judge] += [found] * (2 if name in _LOCAL_WORLDS else 1)
        for judge, parts in examples.items():
            if parts:
                recorder.judges[judge] = fit(judge, parts, _N_EPOCHS, starter.temperature)
        if stage is _FIRST_WORLDS:
            # The same worlds are recorded again.
            examples["spotter"].clear()
    weights = torch.nn.ModuleDict(recorder.judges).state_dict()
    save_file({name: tensor.half() for name, tensor in weights.items()}, options.output)


if __name__ == "__main__":
    main()
