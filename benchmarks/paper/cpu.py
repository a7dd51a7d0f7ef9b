"""The paper's own model on a CPU, with and without pretraining: what `make benchmark-paper` runs.

DATA holds aida/ and wikipedia-sample/. Further arguments override configs/paper_cpu.cfg: the budget is
--training.max_steps. After a kill, the same command goes on from the last checkpoint or finished run.
"""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path

import spacy
import torch

from benchmarks.paper.report import write_report
from benchmarks.paper.runs import CONFIGS, LINKER, Aida, pretrain_in_stages, remembered
from spacy_el.commands.pretraining_config import parse_overrides, read_recipe
from spacy_el.errors import UserError

CORPUS = Path("corpus")
LEARNING = f"components.{LINKER}.model.learning"


def schedule(n_steps, learn_rate, table_rate_scale):
    """Overrides for the paper's AIDA configs, whose rate of 1e-6 suits a converged model."""
    return {
        "training.max_steps": n_steps,
        "training.batcher.size": 2000,
        "training.optimizer.learn_rate.initial_rate": learn_rate,
        "training.optimizer.learn_rate.warmup_steps": n_steps // 10,
        f"{LEARNING}.table_optimizer": "low_memory",
        f"{LEARNING}.table_rate_scale": table_rate_scale,
    }


ALONE = schedule(330, 1e-3, 20.0)
GIVEN_SPANS = schedule(220, 4e-4, 8.0)
# With sampled candidates, as in this model's pretraining.
END_TO_END = schedule(330, 1e-3, 10.0) | {f"{LEARNING}.full_softmax": False}


def convert(kind, source, output, *options):
    command = [sys.executable, "-m", "spacy_el", "convert", kind, source, "-o", output, *options]
    if status := subprocess.run(command).returncode:
        sys.exit(status)


def measure(folder, fine_tune, score, splits):
    """Fine-tune into `folder` and score the result, unless an earlier call has done so."""
    run = remembered(folder.with_suffix(".json"), partial(fine_tune, folder))
    for split in splits:
        path = folder.with_name(f"{folder.name}-{split}.json")
        run[split] = remembered(path, lambda split=split: score(spacy.load(folder), split))
    return run


def run_benchmark(data, output, overrides, splits):
    aida, wikipedia = Aida(data / "aida", CORPUS / "aida"), CORPUS / "paper"
    if not (aida.corpus / "testb.spacy").exists():
        convert("aida", aida.source, aida.corpus)
    if not (wikipedia / "manifest.json").exists():
        convert("wikipedia", data / "wikipedia-sample", wikipedia, "--min-links", "5")
    recipe = read_recipe(CONFIGS / "paper_cpu.cfg", {"paths.corpus": str(wikipedia), **overrides})
    # This comes first, because it refuses a folder that holds a run with other settings.
    stages = pretrain_in_stages(recipe, output)

    torch.set_flush_denormal(True)
    given = {"paths.train": str(aida.with_candidates("train"))}
    train = partial(aida.fine_tune, "aida.cfg", ALONE | given, architecture=recipe.architecture.to_dict())
    alone = measure(output / "alone", train, aida.score_given_spans, splits)
    for stage in reversed(stages):
        train = partial(
            aida.fine_tune, "aida.cfg", GIVEN_SPANS | given | {"paths.weights": stage["pipeline"]}
        )
        scored = splits if stage is stages[-1] else splits[:1]
        stage["tuned"] = measure(output / f"tuned-{stage['step']}", train, aida.score_given_spans, scored)
    weights = {"paths.weights": stages[-1]["pipeline"]}
    train = partial(aida.fine_tune, "aida_end_to_end.cfg", END_TO_END | weights)
    end_to_end = measure(output / "end-to-end", train, aida.score_end_to_end, splits)
    write_report(alone, stages, end_to_end, splits, output)


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--output", type=Path, default=Path("training/paper"), help="default: %(default)s")
    parser.add_argument(
        "--testa-only", action="store_true", help="leave testb unread, while choosing settings"
    )
    options, rest = parser.parse_known_args()
    splits = ["testa"] if options.testa_only else ["testa", "testb"]
    for name in ("aida/PPRforNED.tar.xz", "aida/scoring-redirects.tsv", "wikipedia-sample"):
        if not (options.data / name).exists():
            sys.exit(f"Error: {options.data / name} is missing. docs/research/benchmarks.md describes DATA.")
    try:
        run_benchmark(options.data, options.output, parse_overrides(rest), splits)
    except UserError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
