"""Writes `version_2.tar.xz`. It must run in a checkout of commit a7ddb9d, whose formats it records:

PYTHONPATH=CHECKOUT python write_version_2.py OUTPUT.tar.xz
"""

import json
import os
import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import spacy
from write_version_1 import TEXTS, results, write_runs

from tests import world
from tests.cli.in_process import spacy_el
from tests.samples import tiny_encoder
from tests.wiki_tables import write_tables

LIST = """id,name,aliases,description,label,popularity
c:1,Quenlor Systems,Quenlor,a maker of anvils,ORG,20
c:2,Acme Hotel,,a hotel of fame,ORG,
c:3,Paris,,a cowboy band,ORG,3
"""
LIST_TEXTS = [
    "Quenlor Systems has a museum near the Acme Hotel in Oslo.",
    "Quenlor beat Paris in texas county.",
]


def coarse(nlp):
    """Coarse weights compress to a tenth."""
    for weight in nlp.get_pipe("entity_linker_pt").model.shims[0].linker.network.parameters():
        weight.data = (weight.data * 16).round() / 16
    return nlp


def with_kb(kb):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_linker_pt", config={"weights": "small", "kb": kb})
    return nlp


def write_pipelines():
    small = coarse(world.train(world.small_model("encoder"), world.marked_texts(15), n_epochs=16))
    small.to_disk("small")
    Path("list.csv").write_text(LIST)
    for name, source in (("list-kb", "list.csv"), ("tables-kb", write_tables(Path("tables")))):
        assert not spacy_el("kb", "build", source, "-o", name, "--model", "small").failed
    shutil.rmtree("tables")
    marked = ["[Quenlor|c:1|ORG] has a museum.", "The [Acme Hotel|c:2|ORG] has fame."] * 4
    tuned = world.train({}, marked, n_epochs=2, learn_rate=1e-3, weights="small", kb="list-kb")
    coarse(tuned).to_disk("tuned")
    linker = small.get_pipe("entity_linker_pt")
    linker.add_entity("c:1", name="Quenlor Systems", aliases=["Quenlor"], description="a maker of anvils")
    linker.add_entity("c:2", name="Acme Hotel", description="a hotel of fame", label="ORG")
    linker.remove_entity("Rome")
    small.to_disk("edited")
    pipelines = {name: spacy.load(name) for name in ("small", "tuned", "edited")}
    pipelines |= {name: with_kb(name) for name in ("list-kb", "tables-kb")}
    return {name: [results(doc) for doc in nlp.pipe(TEXTS + LIST_TEXTS)] for name, nlp in pipelines.items()}


if __name__ == "__main__":
    output = Path(sys.argv[1]).resolve()
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        tiny_encoder(Path("encoder"))
        expected = {"texts": TEXTS + LIST_TEXTS, "links": write_pipelines()}
        expected["runs"] = write_runs("spacy_el.training.step.compute_losses")
        Path("expected.json").write_text(json.dumps(expected))
        with tarfile.open(output, "w:xz") as archive:
            for name in sorted(os.listdir()):
                archive.add(name)
