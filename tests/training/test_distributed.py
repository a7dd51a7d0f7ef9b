"""Several processes on loopback against one process, on the same batches and candidates."""

import json
import signal
from functools import partial

import pytest
import torch

from spacy_el.errors import UserError
from spacy_el.training.cluster import Cluster
from tests.cli.in_process import spacy_el
from tests.training.processes import fail_in_second_process, run_together
from tests.training.tiny_runs import LEARNING, checkpoint_tensors, exported_linker, new_run

RECIPES = {
    "sampled candidates": ({}, "paper.cfg"),
    "full softmax": ({LEARNING + "table_optimizer": "low_memory"}, "paper_width64.cfg"),
    "small recipe": ({}, "small.cfg"),
}


def assert_same_training(found, expected):
    tensors, wanted = checkpoint_tensors(found), checkpoint_tensors(expected)
    assert tensors.keys() == wanted.keys()
    for name, tensor in wanted.items():
        # A gradient that is zero in theory, like that of attention's key bias, is rounding error that Adam
        # magnifies. Such a weight has no effect on any output.
        if name + "/exp_avg_sq" not in wanted or wanted[name + "/exp_avg_sq"].max() > 1e-16:
            torch.testing.assert_close(
                tensors[name], tensor, rtol=1e-3, atol=2e-5, msg=lambda m, n=name: f"{n}: {m}"
            )
    records, wanted_records = (
        list(map(json.loads, (output / "metrics.jsonl").read_text().splitlines()))
        for output in (found, expected)
    )
    for record, wanted_record in zip(records, wanted_records, strict=True):
        for key in ("losses", "gradient_norm", "pieces"):
            assert record[key] == pytest.approx(wanted_record[key], rel=1e-4)


@pytest.mark.parametrize("recipe", RECIPES)
def test_two_processes_match_one(arguments, tmp_path, recipe):
    command = ["pretrain", *arguments(*RECIPES[recipe]), "-o"]
    assert not spacy_el(*command, tmp_path / "one").failed
    assert run_together([*command, tmp_path / "two"], 2) == [0, 0]
    assert_same_training(tmp_path / "two", tmp_path / "one")
    exported = exported_linker(tmp_path / "two" / "model-last")
    assert torch.equal(exported.network.table.weight, checkpoint_tensors(tmp_path / "two")["table.npy"])


def test_a_signal_to_one_stops_all_and_another_number_resumes(arguments, tmp_path):
    command = ["pretrain", *arguments({"training.accumulate_gradient": 6, "training.max_steps": 3}), "-o"]
    assert not spacy_el(*command, tmp_path / "one").failed
    stop = signal.SIGTERM, "spacy_el.training.pretrain.trainer.training_losses", 3
    assert run_together([*command, tmp_path / "many"], 3, stop) == [128 + signal.SIGTERM] * 3
    assert run_together([*command, tmp_path / "many", "--resume"], 2) == [0, 0]
    assert_same_training(tmp_path / "many", tmp_path / "one")


def test_an_error_in_one_process_is_printed_and_ends_all(arguments, tmp_path):
    errors = tmp_path / "errors.txt"
    codes = run_together(
        ["pretrain", *arguments(), "-o", tmp_path / "run"], 2, prepare=partial(fail_in_second_process, errors)
    )
    assert codes == [1, 1]
    assert "Error: The second process failed." in errors.read_text()


def test_micro_batches_must_divide_among_the_processes(arguments, tmp_path):
    with pytest.raises(UserError, match="multiple of 3"):
        new_run(arguments(), tmp_path, Cluster(rank=0, size=3))
