import errno
import json
import signal

import pytest
import spacy
import torch

from spacy_el.training.pretrain import checkpoints
from tests.cli.in_process import spacy_el
from tests.training.processes import run_alone
from tests.training.tiny_runs import LEARNING, checkpoint_tensors, exported_linker

BACKWARD = "spacy_el.training.pretrain.trainer.training_losses"


@pytest.fixture(scope="module")
def undisturbed(arguments, tmp_path_factory):
    output = tmp_path_factory.mktemp("undisturbed")
    assert not spacy_el("pretrain", *arguments(), "-o", output).failed
    return output


def saved_step(output):
    return json.loads((output / "checkpoint" / "meta.json").read_text())["step"]


def results(output):
    records = map(json.loads, (output / "metrics.jsonl").read_text().splitlines())
    return [(record["step"], record["losses"], record["scores"]) for record in records]


def assert_resumes_to(expected, command, output):
    finished = spacy_el(*command, "--resume")
    assert not finished.failed, finished.err
    torch.testing.assert_close(checkpoint_tensors(output), checkpoint_tensors(expected), rtol=0, atol=0)
    assert results(output) == results(expected)
    assert {entry.name for entry in output.iterdir()} == {entry.name for entry in expected.iterdir()}
    for name in ("model-best", "model-last"):
        weights = [exported_linker(folder / name).network.state_dict() for folder in (output, expected)]
        torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize(
    "function, nth_call, step",
    [
        pytest.param(BACKWARD, 10, 3, id="within a step"),
        pytest.param("spacy_el.training.pretrain.checkpoints.save_tensors", 4, 3, id="within a checkpoint"),
        pytest.param("spacy_el.linking.linker.save_network", 2, 6, id="within the last export"),
    ],
)
def test_a_killed_run_resumes_to_the_same_weights(arguments, undisturbed, tmp_path, function, nth_call, step):
    command = ["pretrain", *arguments(), "-o", tmp_path]
    assert run_alone(command, (signal.SIGKILL, function, nth_call)) == -signal.SIGKILL
    assert saved_step(tmp_path) == step
    assert spacy.load(tmp_path / "model-last").pipe_names == ["entity_linker_pt"]
    assert_resumes_to(undisturbed, command, tmp_path)


@pytest.mark.parametrize("number, n_workers", [(signal.SIGINT, 0), (signal.SIGTERM, 1)])
def test_a_signal_saves_the_last_whole_step(arguments, undisturbed, tmp_path, number, n_workers):
    command = ["pretrain", *arguments({"pretrain.n_workers": n_workers}), "-o", tmp_path]
    # The ninth micro-batch is the first of step 5.
    assert run_alone(command, (number, BACKWARD, 9)) == 128 + number
    assert saved_step(tmp_path) == 4
    assert_resumes_to(undisturbed, ["pretrain", *arguments(), "-o", tmp_path], tmp_path)


def test_the_small_recipe_resumes_too(arguments, tmp_path):
    settings = arguments({LEARNING + "table_optimizer": "low_memory"}, "small.cfg")
    assert not spacy_el("pretrain", *settings, "-o", tmp_path / "whole").failed
    command = ["pretrain", *settings, "-o", tmp_path / "killed"]
    assert run_alone(command, (signal.SIGKILL, BACKWARD, 9)) == -signal.SIGKILL
    assert_resumes_to(tmp_path / "whole", command, tmp_path / "killed")


def test_a_full_disk_leaves_the_last_checkpoint(arguments, undisturbed, tmp_path, monkeypatch):
    def fill_up(path, kind, version, meta, write=checkpoints.write_meta):
        if meta["step"] == 6:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, kind, version, meta)

    command = ["pretrain", *arguments(), "-o", tmp_path]
    with monkeypatch.context() as patched:
        patched.setattr(checkpoints, "write_meta", fill_up)
        finished = spacy_el(*command)
    assert finished.failed and "No space left" in finished.err and "--resume" in finished.err
    assert saved_step(tmp_path) == 3
    assert not list(tmp_path.glob(".*.partial"))
    assert_resumes_to(undisturbed, command, tmp_path)


def test_resuming_names_each_changed_setting(arguments, undisturbed):
    changes = {LEARNING + "noise": 0.3, "training.max_steps": 9, "training.eval_frequency": 2}
    finished = spacy_el("pretrain", *arguments(changes), "-o", undisturbed, "--resume")
    assert finished.failed
    assert "noise was 0.15 and is now 0.3" in finished.err
    assert "max_steps was 6 and is now 9" in finished.err
    assert "eval_frequency" not in finished.err


def test_resuming_a_finished_run_changes_nothing(arguments, undisturbed):
    before = (undisturbed / "metrics.jsonl").read_bytes()
    assert not spacy_el("pretrain", *arguments(), "-o", undisturbed, "--resume").failed
    assert (undisturbed / "metrics.jsonl").read_bytes() == before


def test_a_truncated_checkpoint_is_named(arguments, undisturbed, tmp_path):
    (tmp_path / "checkpoint").mkdir()
    for file in (undisturbed / "checkpoint").iterdir():
        data = file.read_bytes()
        (tmp_path / "checkpoint" / file.name).write_bytes(data[:-40] if file.name == "table.npy" else data)
    finished = spacy_el("pretrain", *arguments(), "-o", tmp_path, "--resume")
    assert finished.failed and "table.npy is missing, truncated or damaged" in finished.err
