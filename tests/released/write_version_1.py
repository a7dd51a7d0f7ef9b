"""Writes `version_1.tar.xz`. It must run in a checkout of commit 00de8c7, whose formats it records:

PYTHONPATH=CHECKOUT python write_version_1.py OUTPUT.tar.xz
"""

import json
import os
import shutil
import signal
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import spacy
from spacy.tokens import DocBin

from tests import world
from tests.cli.in_process import spacy_el
from tests.samples import tiny_encoder
from tests.training.processes import run_alone
from tests.training.tiny_runs import ARCHITECTURE, arguments, convert_world

TEXTS = [
    "Paris has the louvre museum near the seine. Mercury is a planet in orbit.",
    "The cowboy visited Paris and a ranch in texas county.",
    "Paris Hilton is an heiress. Acme has a hotel in Oslo near the fjord harbour.",
    "Rome is a city with the forum in italy.",
]


def results(doc):
    return [[e.start_char, e.end_char, e.label_, e.kb_id_, e._.el_score, e._.el_url] for e in doc.ents]


def write_pipelines():
    small = world.train(world.small_model("encoder"), world.marked_texts(15), n_epochs=16)
    paper = world.train(world.paper_model("encoder"), world.marked_texts(15), n_epochs=16)
    for nlp in (small, paper):
        # Coarse weights compress to a tenth.
        for weight in nlp.get_pipe("entity_linker_pt").model.shims[0].linker.network.parameters():
            weight.data = (weight.data * 16).round() / 16
    small.to_disk("small")
    paper.to_disk("paper")
    Path("small.bytes").write_bytes(small.get_pipe("entity_linker_pt").to_bytes())
    DocBin(docs=spacy.load("small").pipe(TEXTS), store_user_data=True).to_disk("linked.spacy")
    linker = small.get_pipe("entity_linker_pt")
    linker.add_entity("my:acme", name="Acme", aliases=["Acme Hotel"], description="a hotel of fame")
    linker.remove_entity("Rome")
    linker.restrict_to(set(world.ENTITIES) - {"Paris,_Texas"} | {"my:acme"})
    small.to_disk("edited")
    return {
        name: [results(doc) for doc in spacy.load(name).pipe(TEXTS)] for name in ("small", "paper", "edited")
    }


def write_runs(losses_function):
    convert_world(Path(), n_articles=30)
    runs = {}
    smaller = {
        ARCHITECTURE + "mention_head": "mlp",
        ARCHITECTURE + "n_layers": 1,
        ARCHITECTURE + "span_context": False,
    }
    for recipe in ("small", "paper"):
        config, *overrides = arguments("corpus", "encoder", smaller, f"{recipe}.cfg")
        shutil.copy(config, f"{recipe}.cfg")
        command = ["pretrain", f"{recipe}.cfg", *overrides]
        run_alone([*command, "-o", f"run-{recipe}"], (signal.SIGTERM, losses_function, 5))
        assert not spacy_el(*command, "-o", "whole").failed
        last = json.loads(Path("whole/metrics.jsonl").read_text().splitlines()[-1])
        runs[recipe] = {"command": command, "losses": last["losses"]}
        shutil.rmtree("whole")
    return runs


if __name__ == "__main__":
    output = Path(sys.argv[1]).resolve()
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        tiny_encoder(Path("encoder"))
        expected = {"texts": TEXTS, "links": write_pipelines()}
        expected["runs"] = write_runs("spacy_el.training.trainer.compute_losses")
        Path("expected.json").write_text(json.dumps(expected))
        with tarfile.open(output, "w:xz") as archive:
            for name in sorted(os.listdir()):
                archive.add(name)
