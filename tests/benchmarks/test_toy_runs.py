"""Runs each benchmark on toy data and tiny weights, so that none rots. Their figures mean nothing here."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
import spacy
import torch

from benchmarks.paper import ablations, cpu
from benchmarks.speed import training
from spacy_el.pipeline import shim
from spacy_el.pipeline.weights import load_weights
from tests.benchmarks.toy_data import write_data
from tests.cli.in_process import spacy_el

ROOT = Path(__file__).parents[2]
MODEL = "--components.entity_linker_pt.model.architecture"
TINY = f"{MODEL}.encoder {{encoder}} {MODEL}.width 32 {MODEL}.n_layers 1"
# The arguments of each, and the last line of its figures.
RUNS = {
    "accuracy.news": ("{data}", r"current-events-dev \| \d"),
    "accuracy.rough_text": ("{data}", r"in lower case: \d+ links"),
    "accuracy.behind_spacy": ("{data} --spacy-pipeline {data}/recogniser", r"recogniser's spans \| \d"),
    "accuracy.kinds": ("{data}", r"all lists \| \d"),
    "accuracy.unknown_names": ("{data} testa", r"testa"),
    "accuracy.namesakes": ("", r"commonest sense: \d+ of 82"),
    "accuracy.surnames": ("{data}", r"in the knowledge base \| [1-9]"),
    "accuracy.development": ("{data} --work . --sets testa --ablate", r"testa \| co-occurrence \| \d"),
    "accuracy.fields": (
        "{data} --work . --sets companies courts --systems peers present --draws 1 --model {model}",
        r"(?s)after 100 labels.*mean of 1: names\*\* \| \d",
    ),
    "accuracy.additions": (
        "{data} --work . --sets companies --additions label --model {model}",
        r"companies \| \d[^|]*\| [+-]\d",
    ),
    "accuracy.matching": ("{data} --work . --sets firms courts", r"(?s)India.*courts.*TF-IDF \| \d"),
    "accuracy.lists": ("{data}/own-kb --sets gsc --model {model}", r"PhraseMatcher \|.*100"),
    "accuracy.languages": ("{data} --work . --model {model}", r"fr-leads-dev \| \d"),
    "accuracy.conversion": ("{data}/wikipedia-sample/dump.xml", r"all.*100"),
    "accuracy.aida": (
        "{data} --kb {data}/kb --testa-only --paths.weights {model} --training.max_steps 2",
        r"calibration error +\d",
    ),
    "speed.news": ("{testa} --peers", r"the linker \| \d"),
    "speed.sentence": ("{testa} {model} {model}", r"100% .*\n.*% of the first"),
    "speed.editing": ("{model} --sizes 2 20 --turns 2", r"Many take \d"),
    "speed.matching": ("{data} --names 4 --entries 4", r"\| 4 \| 4 \| \d"),
    "speed.processes": ("{testa} {model}", r"two [\d,]+: \d"),
    "speed.server": ("{testa} --model {model} --n-texts 3", r"unlike nlp.pipe's: 0"),
    "speed.fairness": ("{testa} --model {model} --kinds 'one mark' --n-texts 5", r"one mark \| \d"),
    "speed.conversion": ("{data}/wikipedia-sample/dump.xml --whole", r"times the peer's time"),
    "speed.kb": ("{data} --share 0.000002 --base {model}", r"padded.* loads and links"),
    "speed.training": (f"{{data}}/corpus {TINY} {MODEL}.n_heads 2", r"Waiting for data: \d"),
    "paper.ablations": (
        f"{{data}}/corpus -o . --aida {{data}}/docbins --training.max_steps 2 {MODEL}.encoder {{encoder}}",
        r"no noise \| lead \| +\d",
    ),
    "paper.cpu": (f"{{data}} --testa-only --training.max_steps 2 {TINY}", r"end to end \| given spans \| \d"),
}
# Its config is for the real MiniLM. tests/pipeline trains a tiny shared encoder.
# The worker is run by `accuracy.fields`.
# Two need a GPU, and the joins need the starter's own articles.
NOT_RUN = {"accuracy.joins", "accuracy.shared_encoder", "accuracy.fields_worker", "paper.gpu", "speed.gpu"}


@pytest.fixture(scope="module")
def data(tmp_path_factory, trained_path):
    write_data(folder := tmp_path_factory.mktemp("data"))
    recogniser = spacy.blank("en")
    recogniser.add_pipe("ner").add_label("GPE")
    recogniser.initialize()
    recogniser.to_disk(folder / "recogniser")
    for arguments in (
        ("convert", "aida", folder / "aida", "-o", folder / "docbins"),
        ("convert", "wikipedia", folder / "wikipedia-sample", "-o", folder / "corpus"),
        ("kb", "build", folder / "corpus/kb", "-o", folder / "kb", "--model", trained_path),
    ):
        finished = spacy_el(*arguments)
        assert not finished.failed, finished.err
    return folder


@pytest.fixture
def small(monkeypatch, tmp_path, trained_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "configs").symlink_to(ROOT / "configs")
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")
    monkeypatch.setattr(shim, "load_starter", lambda language, name: load_weights(str(trained_path), name))
    monkeypatch.setattr(training, "N_INPUT_CONTEXTS", 64)
    monkeypatch.setattr(ablations, "CELLS", {name: ablations.CELLS[name] for name in ablations.AIDA_CONTEXTS})
    for schedule in (cpu.ALONE, cpu.GIVEN_SPANS, cpu.END_TO_END):
        monkeypatch.setitem(schedule, "training.max_steps", 2)
        monkeypatch.setitem(schedule, "training.optimizer.learn_rate.warmup_steps", 1)
    yield
    torch.set_flush_denormal(False)


@pytest.mark.parametrize("name", RUNS)
def test_it_runs_to_its_last_figure(name, data, small, trained_path, encoder, monkeypatch, capfd):
    arguments, last_figure = RUNS[name]
    places = {"data": data, "model": trained_path, "encoder": encoder, "testa": data / "docbins/testa.spacy"}
    monkeypatch.setattr("sys.argv", [name, *shlex.split(arguments.format(**places))])
    import_module(f"benchmarks.{name}").main()
    assert re.search(last_figure, printed := capfd.readouterr().out), printed


def test_every_benchmark_is_listed():
    files = [
        path for path in ROOT.glob("benchmarks/*/*.py") if "__main__" in path.read_text(encoding="utf-8")
    ]
    names = {f"{path.parent.name}.{path.stem}" for path in files if path.parent.name != "sets"}
    assert names == {*RUNS, *NOT_RUN}
