"""project.yml, through the real `spacy project run`."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import spacy

from spacy_el.commands import pretraining_config
from spacy_el.commands.pretraining_config import parse_overrides, read_recipe
from tests.readers.small_sets import write_tac

ROOT = Path(__file__).parents[1]


@pytest.fixture
def run(tmp_path):
    shutil.copy(ROOT / "project.yml", tmp_path)
    for folder in ("scripts", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)

    def run(workflow, **variables):
        options = [str(part) for name, value in variables.items() for part in (f"--vars.{name}", value)]
        command = [sys.executable, "-m", "spacy", "project", "run", workflow, tmp_path, *options]
        return subprocess.run(command, capture_output=True, text=True, timeout=240)

    return run


def test_overrides_reach_the_training(run, tmp_path, trained_path):
    write_tac(tmp_path / "assets" / "tac")
    result = run("tac", pipeline=trained_path, tac_folds=2, overrides="training.max_steps=2 system.seed=7")
    assert result.returncode == 0, result.stdout + result.stderr
    config = spacy.util.load_config(tmp_path / "training/tac/model-last/config.cfg")
    assert (config["training"]["max_steps"], config["system"]["seed"]) == (2, 7)
    assert (tmp_path / "metrics" / "tac.html").is_file()


def test_the_default_steps_follow_the_corpus_or_the_run_that_is_resumed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    default_steps = runpy.run_path(ROOT / "scripts" / "pretrain.py")["default_steps"]
    for n_tokens, expected in ((100, 50), (500_000, 210), (64_000_000, 2400)):
        (tmp_path / "manifest.json").write_text(json.dumps({"text": {"tokens": n_tokens}}))
        assert default_steps(tmp_path, tmp_path, True) == expected
    (tmp_path / "checkpoint").mkdir()
    (tmp_path / "checkpoint" / "meta.json").write_text('{"settings": {"max_steps": 1000}}')
    assert [default_steps(tmp_path, tmp_path, resumes) for resumes in (True, False)] == [1000, 2400]


def test_a_run_of_an_earlier_release_resumes_with_its_own_settings(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    stored_options = runpy.run_path(ROOT / "scripts" / "pretrain.py")["stored_options"]
    config = ROOT / "configs" / "small.cfg"
    monkeypatch.setattr(pretraining_config, "read_manifest", lambda path: {"tokeniser": "xx"})

    def settings(*options):
        recipe = read_recipe(config, parse_overrides(["--paths.corpus=corpus", *options]))
        blocks = recipe.architecture.to_dict() | recipe.learning.to_dict() | recipe.plan.to_dict()
        return json.loads(json.dumps(blocks))

    assert stored_options(config, tmp_path, []) == []
    earlier = settings() | {"features": ["prior"], "noise": 0.1, "learn_rate": 0.5, "seed": 3, "max_steps": 9}
    # That release had no such setting, and did what its default does.
    del earlier["short_names"]
    (tmp_path / "checkpoint").mkdir()
    (tmp_path / "checkpoint" / "meta.json").write_text(json.dumps({"settings": earlier}))
    assert settings(*stored_options(config, tmp_path, [])) == earlier | {"short_names": False}
    assert "goes on with its own settings: short_names = false" in capsys.readouterr().out
    assert "--training.seed=3" not in stored_options(config, tmp_path, ["training.seed=4"])


@pytest.mark.parametrize(
    ("workflow", "variables", "message"),
    [
        ("tac", {}, "Linguistic Data Consortium"),
        ("train", {"pretrain_overrides": "training.max_steps 2"}, "like training.max_steps=100"),
    ],
)
def test_a_mistake_stops_the_workflow_with_advice(run, workflow, variables, message):
    result = run(workflow, **variables)
    assert result.returncode and message in result.stderr
