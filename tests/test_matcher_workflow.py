"""The workflow that makes the judges of a user's names, on a made-up Wikipedia and one made-up field."""

import json
import lzma
import random
from itertools import product

import numpy as np
import pytest

from scripts import train_matcher
from scripts.matcher import fitting, judges
from scripts.matcher.entities import Known
from scripts.matcher.lists import ListDrawer
from scripts.matcher.texts import Corpus, Paragraph
from spacy_el.model.matcher import Judges, shipped_judges

STEMS = [
    "".join(parts) for parts in product(["Quen", "Vex", "Zor", "Mar", "Bel", "Tor"], "aeiou", ["ford", "ton"])
]
KINDS = ("settlement", "person", "company", "university", "software", "film")


def toy_lists():
    rng, corpus = random.Random(0), Corpus()
    kinds = {f"{stem},_{region}": "settlement" for stem in STEMS for region in ("Ohio", "Texas")}
    kinds |= {f"{stem}_{kind.title()}": kind for stem in STEMS for kind in KINDS[1:]}
    kinds |= {f"Port_{stem}": "settlement" for stem in STEMS}
    kinds |= {"Ohio": "state", "Texas": "state", "Mercury_(planet)": "planet", "Mercury_Records": "company"}
    entities = {key: Known(kind, f"A {kind}", views=rng.randint(1, 999)) for key, kind in kinds.items()}
    towns = [key for key in kinds if "," in key]
    for number in range(120):
        text, links = "", []
        for key in (*rng.sample(towns, 2), rng.choice(list(kinds)), list(kinds)[-1 - number % 2]):
            text += rng.choice(["They left ", "and then we saw ", "which is near "])
            anchor = "Mercury" if "Mercury" in key else key.partition(",")[0].replace("_", " ")
            links.append((len(text), len(text + anchor), key))
            text += f"{anchor} that day, "
            corpus.anchors[anchor][key] += 1
            entities[key].n_links += 1
            entities[key].paragraphs.append(number)
        corpus.paragraphs.append(Paragraph(text, links, {}))
    lists = ListDrawer(corpus, entities)
    lists.trades = ["Group"]
    return lists


@pytest.fixture
def workflow(tmp_path, monkeypatch):
    texts = [
        {"text": f"{stem} shares rose.", "mentions": [{"start": 0, "end": len(stem), "entity": stem}]}
        for stem in STEMS
    ]
    (folder := tmp_path / "fields/companies").mkdir(parents=True)
    entities = [{"id": stem, "name": f"{stem} Ltd."} for stem in STEMS]
    for name, records in {"entities": entities, "train": texts, "dev": texts}.items():
        (folder / f"{name}.jsonl.xz").write_bytes(lzma.compress("\n".join(map(json.dumps, records)).encode()))
    monkeypatch.setattr(judges, "fit", lambda *args, **sizes: fitting.fit(*args, n_steps=30, batch_size=16))
    found = train_matcher.Workflow(tmp_path, tmp_path / "work", ["companies"], share=0)
    found.lists = toy_lists()
    return found


def test_it_gives_all_judges_and_the_same_ones_again(workflow, tmp_path):
    workflow.judges().save(tmp_path / "judges.safetensors")
    first = Judges.load(tmp_path / "judges.safetensors")
    assert [judge.features for judge in first] == [judge.features for judge in shipped_judges()]
    assert all(np.isfinite(layer).all() for judge in first for layer in judge.layers)
    # From what the work folder has kept.
    again = train_matcher.Workflow(tmp_path / "gone", workflow.work, workflow.sets)
    for judge, other in zip(first, again.judges(), strict=True):
        np.testing.assert_array_equal(judge.layers[0], other.layers[0])
    assert not np.array_equal(again.judges(["companies"]).matcher.layers[0], first.matcher.layers[0])
