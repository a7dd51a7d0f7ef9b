"""What the studies share: a run of the real training step, and accuracy on the entities that it knows."""

import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

from spacy_el.commands.pretraining import prepare_run
from spacy_el.commands.pretraining_config import read_recipe
from spacy_el.linking.linker import Linker
from spacy_el.text.tags import IGNORE
from spacy_el.training.cluster import Cluster, choose_device
from spacy_el.training.pretrain.context_batches import ContextBatches, context_ranges
from spacy_el.training.pretrain.prefetching import load_batches
from spacy_el.training.pretrain.run_folder import RunFolder
from spacy_el.training.settings import Learning, Plan

CONFIGS = Path(__file__).parents[2] / "configs"
ARCHITECTURE = "components.entity_linker_pt.model.architecture."
LEARNING = "components.entity_linker_pt.model.learning."
_TEXTS_PER_BATCH = 64


def new_run(config, overrides, gpu_id=-1):
    """The recipe and its run, set up as `spacy-el pretrain` does."""
    torch.set_flush_denormal(True)
    recipe = read_recipe(config, overrides)
    folder = RunFolder(Path(tempfile.gettempdir()))
    return recipe, prepare_run(recipe, folder, Cluster(device=choose_device(gpu_id)))


def train(config, overrides, gpu_id=-1):
    """The recipe, the finished run and its CPU seconds. It skips only checkpoints and validation."""
    recipe, run = new_run(config, overrides, gpu_id)
    trainer, plan = run.trainer, recipe.plan
    indices = trainer.batch_indices(plan.max_steps)
    started = time.process_time()
    with closing(
        load_batches(run.batch_source(), indices, trainer.cluster.device, plan.n_workers)
    ) as batches:
        while trainer.step < plan.max_steps:
            trainer.take_step(batches)
            if trainer.step % plan.eval_frequency == 0:
                losses = ", ".join(f"{name} {loss:.3f}" for name, loss in trainer.summary()["losses"].items())
                print(
                    f"step {trainer.step}: {losses} ({time.process_time() - started:.0f} CPU s)", flush=True
                )
                trainer.tally.clear()
    return recipe, run, time.process_time() - started


@torch.no_grad()
def held_out_accuracy(run, pieces_around_links, max_contexts):
    """On held-out links to entities that have a row, in contexts of that many pieces (0 is whole chunks).

    "all" chooses among every row, "aliases" among the rows that share the link's text, and "commonest" takes
    the most used of those. The alias counts include the held-out articles, which favours the last two.
    """
    network, corpus, kb = run.trainer.network.eval(), run.corpus, run.catalog.kb
    n_rows = len(network.table)
    learning = Learning(noise=0.0, full_softmax=True)
    source = ContextBatches(corpus, Linker(network, run.catalog), learning, run.trainer.plan, network.device)
    plan = Plan(pieces_around_links=pieces_around_links)
    starts, ends, articles, _ = context_ranges(corpus, corpus.held_out, source.linker, plan)
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(starts))[:max_contexts]
    counts, judged = Counter(), set()
    for part in np.array_split(chosen, -(-len(chosen) // _TEXTS_PER_BATCH)):
        batch = source.assemble(starts[part], ends[part], articles[part], rng)
        pieces = np.concatenate([np.arange(*ends) for ends in zip(starts[part], ends[part], strict=True)])
        mentions = np.searchsorted(corpus.parts["first_pieces"], pieces[batch.first_pieces.numpy()])
        gold_rows = batch.gold_rows.tolist()
        batch = batch.to(network.device)
        reading = network(batch.pieces)
        spans = network.span_vectors(reading, batch.first_pieces, batch.last_pieces)
        for mention, gold, span in zip(mentions.tolist(), gold_rows, spans, strict=True):
            # Contexts around neighbouring links overlap.
            if gold == IGNORE or mention in judged:
                continue
            judged.add(mention)
            scores = (network.table.weight @ span).cpu().numpy()
            alias, offsets = corpus.parts["aliases"][mention], kb.parts["alias_offsets"]
            senses = kb.parts["alias_rows"][offsets[alias] : offsets[alias + 1]]
            senses = senses[senses < n_rows]
            counts["all"] += int(scores.argmax() == gold)
            if len(senses):
                counts["aliases"] += int(senses[scores[senses].argmax()] == gold)
                counts["commonest"] += int(senses[0] == gold)
    shares = {name: counts[name] / len(judged) for name in ("all", "aliases", "commonest")}
    return {**shares, "n_links": len(judged)}
