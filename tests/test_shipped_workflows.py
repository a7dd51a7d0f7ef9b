"""The commands of project.yml that make the shipped weights, on the toy world and in this process."""

import bz2
import json
import lzma
import runpy
import shlex
import subprocess
import sys
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import pytest
import spacy
import torch
from safetensors.torch import load_file
from weasel.util import load_project_config

from benchmarks.sets import restyled
from spacy_el.catalog import join_scores
from spacy_el.linking.archive import read_archive, write_archive
from spacy_el.model.kinds import KINDS
from spacy_el.pipeline import weights
from spacy_el.training import small_recipe
from tests import world
from tests.cli.in_process import spacy_el
from tests.training.tiny_runs import convert_world
from tests.wiki_tables import write_tables

pytestmark = pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="the students need torch 2.9")

ROOT, NAME = Path(__file__).parents[1], "entity_linker_pt"
KEYS = [key for key in world.ENTITIES if key != "NIL"]
SIZES = {"n_layers": 1, "entity_width": 32, "context_width": 24}
SETTINGS = {"workers": 1, "student_steps": 2, "student_batch_pieces": 200}


def run_here(command):
    """Stands in for `subprocess.run`, as each new process would take seconds to import torch."""
    _, program, *arguments = map(str, command)
    if [program, *arguments[:1]] == ["-m", "spacy_el"]:
        finished = spacy_el(*arguments[1:])
        assert not finished.failed, finished.err
    else:
        if program == "-m":
            program = arguments.pop(0).replace(".", "/") + ".py"
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", [program, *arguments])
            try:
                runpy.run_path(str(ROOT / program), run_name="__main__")
            except SystemExit as stop:
                assert not stop.code
    return subprocess.CompletedProcess(command, 0)


@pytest.fixture
def run(script, encoder, trained_path, tmp_path, monkeypatch):
    """Works in a folder with a dump, tables, development texts and a recogniser, and with a toy starter."""
    monkeypatch.chdir(tmp_path)
    convert_world(tmp_path, 40).rename("converted")
    write_tables(tmp_path / "tables", articles=dict.fromkeys(KEYS, (100, 0, "")), redirects={})
    mention = {"start": 0, "end": 12, "entity": "Paris_Hilton"}
    Path("dev.jsonl").write_text(json.dumps({"text": "Paris Hilton is an actress.", "mentions": [mention]}))
    (nlp := spacy.blank("en")).add_pipe("entity_ruler").add_patterns(
        [{"label": label, "pattern": names[0]} for names, label, _ in world.ENTITIES.values()]
    )
    nlp.to_disk("recogniser")
    config = spacy.util.load_config(ROOT / "configs/small.cfg")
    config["components"][NAME]["model"]["architecture"] |= {"encoder": encoder, **SIZES}
    config["pretrain"]["n_validation_chunks"] = 4
    for folder in ("configs", "spacy_el/starter", "spacy_el/model"):
        Path(folder).mkdir(parents=True)
    config.to_disk("configs/small.cfg", interpolate=False)
    Path("project.yml").write_bytes((ROOT / "project.yml").read_bytes())
    write_archive(weights.load_weights(str(trained_path), NAME), tmp_path / "released.zip")
    monkeypatch.setattr(weights, "STARTER_FILE", tmp_path / "released.zip")
    monkeypatch.setattr(small_recipe, "SMALL_ARCHITECTURE", replace(small_recipe.SMALL_ARCHITECTURE, **SIZES))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    real_run = subprocess.run
    monkeypatch.setattr(
        subprocess,
        "run",
        lambda command, **more: run_here(command) if not more else real_run(command, **more),
    )

    def run(*names, **variables):
        overrides = {f"vars.{name}": value for name, value in (SETTINGS | variables).items()}
        project = load_project_config(tmp_path, overrides=overrides)
        scripts = {command["name"]: command["script"] for command in project["commands"]}
        for name in names:
            for step in project["workflows"].get(name, [name]):
                for line in scripts[step]:
                    run_here(shlex.split(line))

    yield run
    torch.set_flush_denormal(False)


def test_the_starter_and_the_kinds(run, capsys):
    Path("assets/wikipedia-tables").mkdir(parents=True)
    classes = "".join(f"{key}\tA city\tcity\t\n" for key in ["title", *KEYS])
    Path("assets/wikipedia-tables/classes.tsv.xz").write_bytes(lzma.compress(classes.encode()))
    Path("assets/wikipedia-tables/descriptions.tsv.bz2").write_bytes(bz2.compress(b"title\n"))
    run(
        "starter",
        "kinds",
        dump="enwiki-world.xml",
        starter_tables="tables",
        starter_dev="dev.jsonl",
        starter_ner="recogniser",
        starter_ner_share=1.0,
        starter_steps=2,
        starter_heads_steps=2,
    )
    starter = read_archive(Path("spacy_el/starter/en.zip"), "the starter")
    assert Path("spacy_el/starter/en.entities.zip").is_file() and starter.network.encoder.student is not None
    assert min(map(starter.catalog.row, KEYS)) >= 0
    assert f"and the temperature {starter.temperature}" in capsys.readouterr().out
    assert len(load_file("spacy_el/model/kinds.safetensors")["output"]) == len(KINDS)


def test_the_joins(run, monkeypatch, capsys):
    classes = dict(zip(KEYS, cycle(["person", "company", "city", "film"]), strict=False))
    (tables := Path("assets/wikipedia-tables")).mkdir(parents=True)
    rows = "".join(f"{key}\tA {name}\t{name}\t\n" for key, name in {"title": "class", **classes}.items())
    (tables / "classes.tsv.xz").write_bytes(lzma.compress(rows.encode()))
    (tables / "descriptions.tsv.bz2").write_bytes(bz2.compress(b"title\n"))
    # The toy world has too few entities to split, and none is famous.
    monkeypatch.setattr(restyled, "PARTS", ("train",))
    monkeypatch.setattr(restyled, "MIN_FAMOUS_LINKS", 0)
    run("joins", joins_lists=10)
    trained, shipped = load_file("spacy_el/model/joins.safetensors"), load_file(join_scores.WEIGHTS_PATH)
    for name, weight in shipped.items():
        assert trained[name].shape == weight.shape and trained[name].isfinite().all()
    # A coin's loss is 0.69.
    assert float(capsys.readouterr().out.split()[-1]) < 0.4


def test_the_multilingual_weights_and_their_student(run, encoder, capsys):
    run(
        "multilingual",
        "multilingual-student",
        multilingual_sources="tables=enwiki-world.xml",
        multilingual_dev="tables=dev.jsonl",
        multilingual_encoder=encoder,
        multilingual_ner="recogniser",
        multilingual_steps=2,
        multilingual_student_corpora="converted",
        multilingual_student_steps=2,
    )
    assert capsys.readouterr().out.count("NIL's shift is") == 2
    for name, has_student in (("multilingual", False), ("multilingual-student", True)):
        linker = read_archive(Path(f"spacy_el/starter/{name}.zip"), name)
        assert not len(linker.catalog) and (linker.network.encoder.student is not None) == has_student
