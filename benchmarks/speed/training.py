"""Training with configs/paper.cfg against a bare forward and backward pass, and the input pipeline alone.

    OMP_NUM_THREADS=1 python -m benchmarks.speed.training CORPUS [--gpu-id N] [config overrides]

On a CPU it counts CPU seconds, so that the figures are per core; on a GPU, seconds on the clock.
"""

import argparse
import time
from contextlib import closing

import numpy as np
import torch

from benchmarks.paper.study import CONFIGS, new_run
from benchmarks.speed.gpu import peak_flops
from spacy_el.commands.pretraining_config import parse_overrides
from spacy_el.training.pretrain.prefetching import load_batches
from spacy_el.training.step import mixed_precision

N_INPUT_CONTEXTS = 6400
# Steps that are not timed: they allocate the optimiser's state, and on a GPU they compile.
N_FIRST_STEPS = {"cpu": 1, "cuda": 4}


def input_rate(run):
    """Contexts a CPU second, and the mean number of candidates in a batch."""
    source = run.batch_source()
    source.batch(0)
    size, started = run.trainer.plan.texts_per_batch, time.process_time()
    batches = (source.batch(index + 1) for index in range(N_INPUT_CONTEXTS // size))
    n_shared = [len(batch.shared.entities.rows) for batch in batches]
    return len(n_shared) * size / (time.process_time() - started), np.mean(n_shared)


def bare_pass(trainer, shapes):
    """The encoder alone, on calls of the same shapes with no mask. Every position counts as a piece."""
    bert, device = trainer.network.encoder.bert, trainer.cluster.device
    for shape in shapes:
        ids = torch.randint(bert.config.vocab_size, shape, device=device)
        with mixed_precision(device):
            states = bert(ids)[-1]
        states.backward(torch.randn_like(states))
    bert.zero_grad()
    return sum(shape.numel() for shape in shapes)


def noting_shapes(batches, shapes):
    for batch in batches:
        shapes.extend(group.ids.shape for group in batch.pieces.groups)
        yield batch


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("corpus")
    parser.add_argument("--gpu-id", type=int, default=-1)
    options, extra = parser.parse_known_args()
    on_gpu = options.gpu_id >= 0
    settings = {"training.max_steps": 10}
    if not on_gpu:
        settings |= {"training.accumulate_gradient": 1, "pretrain.texts_per_batch": 32}
    overrides = {**settings, "paths.corpus": options.corpus, **parse_overrides(extra)}
    recipe, run = new_run(CONFIGS / "paper.cfg", overrides, options.gpu_id)
    trainer, plan = run.trainer, recipe.plan

    rate, n_shared = input_rate(run)
    print(
        f"Input alone: {rate:,.0f} contexts a CPU second, with {recipe.learning.n_candidates} candidates "
        f"each ({n_shared:,.0f} distinct in a batch of {plan.texts_per_batch})",
        flush=True,
    )

    def now():
        if on_gpu:
            torch.cuda.synchronize(trainer.cluster.device)
        return time.perf_counter() if on_gpu else time.process_time()

    indices, shapes = trainer.batch_indices(plan.max_steps), []
    training_seconds = bare_seconds = bare_pieces = 0
    with closing(load_batches(run.batch_source(), indices, trainer.cluster.device, plan.n_workers)) as loaded:
        batches = noting_shapes(loaded, shapes)
        for _ in range(N_FIRST_STEPS[trainer.cluster.device.type]):
            trainer.take_step(batches)
        trainer.tally.clear()
        while trainer.step < plan.max_steps:
            shapes.clear()
            started = now()
            trainer.take_step(batches)
            between = now()
            bare_pieces += bare_pass(trainer, shapes)
            training_seconds, bare_seconds = (
                training_seconds + between - started,
                bare_seconds + now() - between,
            )

    summary = trainer.summary()
    training, bare = summary["pieces"] / training_seconds, bare_pieces / bare_seconds
    n_weights = sum(value.numel() for value in trainer.network.encoder.bert.encoder.parameters())
    print(
        f"Training: {training:,.0f} pieces/s, without padding ({6 * n_weights * training / 1e12:.3f} TFLOP/s)"
    )
    print(f"Bare encoder: {bare:,.0f} pieces/s. Training reaches {training / bare:.1%} of it.")
    if on_gpu:
        peak = peak_flops(trainer.cluster.device)
        print(f"{torch.cuda.get_device_name(options.gpu_id)}: {peak / 1e12:.0f} TFLOP/s in large products.")
        print(f"The layers' weights alone take {6 * n_weights * training / peak:.1%} of that.")
        print(f"Memory: {torch.cuda.max_memory_allocated(options.gpu_id) / 1e9:.1f} GB")
    print(f"Waiting for data: {summary['waiting_share']:.2%} of the step")


if __name__ == "__main__":
    main()
