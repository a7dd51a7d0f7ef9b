"""The workflow that makes the judges of a user's names, on a made-up Wikipedia and one made-up field."""

import bz2
import gzip
import json
import lzma
import random
import sys
from itertools import product

import numpy as np
import pytest
import torch

from scripts import train_matcher
from scripts.matcher import fitting, judges
from scripts.matcher.usage import count_usage
from spacy_el.gazetteer.usage import Usage
from spacy_el.kb.build import build_kb
from spacy_el.kb.records import Entity
from spacy_el.model.matcher import Judges, shipped_judges
from tests import dumps

STEMS = [
    "".join(parts) for parts in product(["Quen", "Vex", "Zor", "Mar", "Bel", "Tor"], "aeiou", ["ford", "ton"])
]
KINDS = ("person", "company", "university", "software", "film")
CLASSES = {
    **{f"{stem}, {region}": "settlement" for stem in STEMS for region in ("Ohio", "Texas")},
    **{f"{stem} {kind.title()}": kind for stem in STEMS for kind in KINDS},
    **{f"Port {stem}": "settlement" for stem in STEMS},
    "Ohio": "state",
    "Texas": "state",
    "Mercury (planet)": "planet",
    "Mercury Records": "company",
}


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((lzma if path.suffix == ".xz" else bz2).compress("\n".join(lines).encode()))


def write_wikipedia(data):
    rng, titles, pages = random.Random(0), list(CLASSES), []
    towns = [title for title in titles if "," in title]
    for number in range(120):
        text = ""
        for title in (*rng.sample(towns, 2), rng.choice(titles), titles[-1 - number % 2]):
            anchor = "Mercury" if "Mercury" in title else title.partition(",")[0]
            text += rng.choice(["They left", "and then we saw", "which is near"])
            text += f" [[{title}|{anchor}]] that day, "
        pages.append(dumps.page(f"Story {number}", text, page_id=number + 1))
    write_lines(data / "wikipedia-sample/toy.xml.bz2", [dumps.header(), *pages, dumps.FOOTER])
    write_lines(data / "recent/current-events-train.jsonl.xz", [json.dumps({"text": "No.", "mentions": []})])
    tables = {
        "classes.tsv.xz": [f"{title}\tA {kind}\t{kind}\t" for title, kind in CLASSES.items()],
        "titles-1.tsv.xz": [f"{title}\t{rng.randint(1, 999)}\t" for title in titles],
        "descriptions.tsv.bz2": [],
        "aliases-2009-1.tsv.xz": ["oh.\tohio"],
    }
    for name, rows in tables.items():
        write_lines(data / "wikipedia-tables" / name, ["heading", *rows])


def write_field(data):
    texts = [
        {"text": f"{stem} shares rose.", "mentions": [{"start": 0, "end": len(stem), "entity": stem}]}
        for stem in STEMS
    ]
    entities = [{"id": stem, "name": f"{stem} Ltd."} for stem in STEMS]
    for name, records in {"entities": entities, "train": texts, "dev": texts}.items():
        write_lines(data / f"fields/companies/{name}.jsonl.xz", map(json.dumps, records))


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Runs the script at toy size, and gives the judges that it wrote."""
    # Counting the starter's names takes long.
    kb = build_kb([Entity("Ohio")])
    changes = {
        "SETS": ["companies"],
        "_N_NAMED_LISTS": 1,
        "_N_WORLDS": dict.fromkeys(train_matcher._N_WORLDS, 1),
        "WEIGHTS_PATH": tmp_path / "judges.safetensors",
        "TABLE_PATH": tmp_path / "usage.json.gz",
        "count_usage": lambda corpus, entities, _, tables: count_usage(corpus, entities, kb, tables),
    }
    for name, value in changes.items():
        monkeypatch.setattr(train_matcher, name, value)
    monkeypatch.setattr(judges, "fit", lambda *args, **sizes: fitting.fit(*args, n_steps=30, batch_size=16))

    def train(data):
        monkeypatch.setattr(sys, "argv", ["train_matcher", str(data), "--work", str(tmp_path / "work")])
        train_matcher.main()
        return Judges.load(tmp_path / "judges.safetensors")

    n_threads = torch.get_num_threads()
    yield train
    torch.set_flush_denormal(False)
    torch.set_num_threads(n_threads)


def test_it_gives_the_usage_and_all_judges_and_the_same_ones_again(train, tmp_path):
    write_wikipedia(tmp_path)
    write_field(tmp_path)
    first = train(tmp_path)
    assert [judge.features for judge in first] == [judge.features for judge in shipped_judges()]
    assert all(np.isfinite(layer).all() for judge in first for layer in judge.layers)
    usage = Usage(**json.loads(gzip.decompress((tmp_path / "usage.json.gz").read_bytes())))
    assert usage.of_word("near").before_link > 0.5 > usage.of_word("that").before_link
    # From what the work folder has kept.
    for judge, other in zip(first, train(tmp_path / "gone"), strict=True):
        np.testing.assert_array_equal(judge.layers[0], other.layers[0])
    unseen = Judges.load(tmp_path / "work/without/companies.safetensors")
    assert not np.array_equal(unseen.matcher.layers[0], first.matcher.layers[0])
