"""The paper's model at full size on one GPU: pretrained on DATA's Wikipedia text, then fine-tuned on AIDA.

Further arguments override configs/paper.cfg: the budget is --training.max_steps. After a kill, the same
command goes on from the last checkpoint or finished run.
"""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import spacy

from benchmarks.paper.cpu import CORPUS, LEARNING, convert, schedule
from benchmarks.paper.runs import CONFIGS, LINKER, Aida, remembered
from spacy_el.commands.pretraining import pretrain
from spacy_el.commands.pretraining_config import parse_overrides, read_recipe
from spacy_el.errors import UserError
from spacy_el.workers import n_cores

SOURCES = (
    "wikipedia-sample",
    "recent/enwiki-2023-pages-articles.xml.bz2",
    "recent/current-events-train.jsonl.xz",
)
# The paper's batch and rate suit a million steps. Minutes need small steps at a higher rate.
SHORT_RUN = {
    "training.max_steps": 5000,
    "training.eval_frequency": 50_000,
    "training.accumulate_gradient": 1,
    "training.optimizer.learn_rate": 5e-4,
    "pretrain.texts_per_batch": 256,
    "pretrain.n_validation_chunks": 200,
    f"{LEARNING}.table_optimizer": "low_memory",
    f"{LEARNING}.table_rate_scale": 40.0,
}
N_STEPS, TABLE_RATE, RATES = 500, 3e-3, (1e-5, 3e-5, 1e-4)


def tuned(aida, output, gpu_id, learn_rate, is_end_to_end):
    """Fine-tune the pretrained pipeline, and score both splits."""
    settings = schedule(N_STEPS, learn_rate, TABLE_RATE / learn_rate) | {
        "training.batcher.size": 4000,
        "system.gpu_id": gpu_id,
        "paths.weights": str(output / "pretraining/model-last"),
    }
    if is_end_to_end:
        name, config, score = "end-to-end", "aida_end_to_end.cfg", aida.score_end_to_end
        settings[f"{LEARNING}.full_softmax"] = False
    else:
        name, config, score = f"given-spans-{learn_rate}", "aida.cfg", aida.score_given_spans
        settings["paths.train"] = str(aida.with_candidates("train"))

    def run():
        aida.fine_tune(config, settings, output / name)
        nlp = spacy.load(output / name)
        nlp.get_pipe(LINKER).use_gpu(gpu_id)
        return {split: score(nlp, split) for split in ("testa", "testb")}

    return remembered(output / f"{name}.json", run)


def run_benchmark(data, output, gpu_id, overrides):
    aida, wikipedia = Aida(data / "aida", CORPUS / "aida"), CORPUS / "paper-gpu"
    if not (aida.corpus / "testb.spacy").exists():
        convert("aida", aida.source, aida.corpus)
    for split in ("train", "testa", "testb"):
        aida.with_candidates(split)
    if not (wikipedia / "manifest.json").exists():
        first, *others = (data / name for name in SOURCES)
        options = f"--min-links 2 --ner hf:dslim/bert-base-NER --gpu-id {gpu_id} --workers {n_cores()}"
        convert("wikipedia", first, wikipedia, *others, *options.split())
    recipe = read_recipe(CONFIGS / "paper.cfg", {"paths.corpus": str(wikipedia), **SHORT_RUN, **overrides})
    if stopped_by := pretrain(recipe, output / "pretraining", gpu_id=gpu_id, resume=True):
        sys.exit(128 + stopped_by)

    # A fine-tuning is bound by its process, so all share the card.
    with ProcessPoolExecutor(len(RATES) + 1, multiprocessing.get_context("spawn")) as pool:
        start = partial(pool.submit, tuned, aida, output, gpu_id)
        given_spans, end_to_end = {rate: start(rate, False) for rate in RATES}, start(RATES[-1], True)
    rate = max(RATES, key=lambda rate: given_spans[rate].result()["testa"]["accuracy"])
    print(f"\nThe best rate on testa is {rate}.\n| in % | testa | testb |")
    for scores in (given_spans[rate].result(), end_to_end.result()):
        for name in scores["testa"]:
            print(f"| {name} | {100 * scores['testa'][name]:.1f} | {100 * scores['testb'][name]:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument(
        "--output", type=Path, default=Path("training/paper-gpu"), help="default: %(default)s"
    )
    parser.add_argument("--gpu-id", type=int, default=0)
    options, rest = parser.parse_known_args()
    try:
        run_benchmark(options.data, options.output, options.gpu_id, parse_overrides(rest))
    except UserError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
