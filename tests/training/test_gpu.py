import json
from unittest.mock import patch

import pytest
import spacy
import torch

from spacy_el.errors import UserError
from spacy_el.training.cluster import Cluster
from tests.cli.in_process import spacy_el
from tests.training.processes import run_together
from tests.training.tiny_runs import ARCHITECTURE, checkpoint_tensors, new_run

pytestmark = pytest.mark.usefixtures("gpu")
CONFIGS = ["paper.cfg", "paper_width64.cfg", "small.cfg"]
NO_DROPOUT = {ARCHITECTURE + "dropout": 0.0}
# The stand-in for a GPU is slow.
SHORT = {"training.max_steps": 2, "training.eval_frequency": 2, "pretrain.n_validation_chunks": 2}


def losses(output):
    return [json.loads(line)["losses"] for line in (output / "metrics.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    ("config", "changes"),
    [*((config, {}) for config in CONFIGS), ("paper.cfg", {ARCHITECTURE + "masked_lm": True})],
)
def test_the_losses_match_the_cpus(gpu, arguments, tmp_path, config, changes):
    found = []
    for device in (torch.device("cpu"), gpu):
        run = new_run(arguments(NO_DROPOUT | changes, config), tmp_path, Cluster(device=device))
        batch = run.batch_source().batch(0).to(device)
        found.append({name: loss.item() for name, loss in run.trainer.network.losses(batch).items()})
    assert found[1] == pytest.approx(found[0], rel=1e-3)


@pytest.mark.parametrize("config", CONFIGS)
def test_a_run_follows_the_cpus_and_its_pipeline_loads_there(arguments, tmp_path, config):
    for gpu_id in (-1, 0):
        finished = spacy_el(
            "pretrain",
            *arguments(NO_DROPOUT | SHORT, config),
            "-o",
            tmp_path / f"run{gpu_id}",
            "--gpu-id",
            gpu_id,
        )
        assert not finished.failed, finished.err
    # bfloat16 has about three digits.
    assert losses(tmp_path / "run0")[-1] == pytest.approx(losses(tmp_path / "run-1")[-1], rel=0.05)
    nlp = spacy.load(tmp_path / "run0" / "model-last")
    ((link,),) = nlp.get_pipe("entity_linker_pt").link_spans([nlp.make_doc("The city Oslo.")], [[(9, 13)]])
    assert "Oslo" in dict(link.candidates)


@pytest.mark.parametrize("config", ["paper.cfg", "small.cfg"])
def test_an_interrupted_run_resumes_there(arguments, tmp_path, config):
    command = ["pretrain", *arguments(SHORT | {"training.eval_frequency": 1}, config), "--gpu-id", 0, "-o"]
    assert not spacy_el(*command, tmp_path / "whole").failed
    # The checkpoint of step 1 is written before its validation.
    with patch("spacy_el.training.pretrain.run.validate", side_effect=UserError("Stopped.")):
        assert "Stopped." in spacy_el(*command, tmp_path / "resumed").err
    assert "from step 1" in spacy_el(*command, tmp_path / "resumed", "--resume").out
    assert losses(tmp_path / "resumed")[-1] == pytest.approx(losses(tmp_path / "whole")[-1], rel=0.01)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA GPUs")
def test_two_gpus_match_one(arguments, tmp_path):
    command = ["pretrain", *arguments(), "--gpu-id", 0, "-o"]
    assert not spacy_el(*command, tmp_path / "one").failed
    assert run_together([*command, tmp_path / "two"], 2) == [0, 0]
    assert losses(tmp_path / "two")[-1] == pytest.approx(losses(tmp_path / "one")[-1], rel=0.01)
    tables = [checkpoint_tensors(tmp_path / name)["table.npy"] for name in ("one", "two")]
    torch.testing.assert_close(*tables, rtol=0, atol=2e-3)
