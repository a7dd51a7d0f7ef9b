"""The paper's own model on AIDA, with and without pretraining: what `make benchmark-paper` runs.

DATA holds aida/ and wikipedia-sample/. Further arguments override the pretraining config: the budget is
--training.max_steps. After a kill, the same command goes on from the last checkpoint or finished run.
"""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path

import torch

from benchmarks.paper import budgets
from benchmarks.paper.report import write_report
from benchmarks.paper.runs import CONFIGS, Aida, pretrain_in_stages, remembered
from spacy_el.commands.pretraining_config import parse_overrides, read_recipe
from spacy_el.errors import UserError

CORPUS = Path("corpus")


def convert(kind, source, output, *options):
    command = [sys.executable, "-m", "spacy_el", "convert", kind, source, "-o", output, *options]
    if status := subprocess.run(command).returncode:
        sys.exit(status)


def measure(folder, fine_tune, score, splits):
    """Fine-tune into `folder` and score the result, unless an earlier call has done so."""
    run = remembered(folder.with_suffix(".json"), partial(fine_tune, folder))
    for split in splits:
        path = folder.with_name(f"{folder.name}-{split}.json")
        run[split] = remembered(path, lambda split=split: score(folder, split))
    return run


def run_benchmark(data, output, overrides, splits, gpu_id):
    budget = budgets.CPU if gpu_id < 0 else budgets.GPU
    aida, wikipedia = Aida(data / "aida", CORPUS / "aida", gpu_id), CORPUS / "paper"
    if not (aida.corpus / "testb.spacy").exists():
        convert("aida", aida.source, aida.corpus)
    if not (wikipedia / "manifest.json").exists():
        convert("wikipedia", data / "wikipedia-sample", wikipedia, "--min-links", "5")
    settings = budget.pretraining | {"paths.corpus": str(wikipedia)} | overrides
    recipe = read_recipe(CONFIGS / budget.config, settings)
    # This comes first, because it refuses a folder that holds a run with other settings.
    stages = pretrain_in_stages(recipe, output, gpu_id)

    torch.set_flush_denormal(True)
    given = {"paths.train": str(aida.with_candidates("train"))}
    architecture = recipe.architecture.to_dict()
    train = partial(aida.fine_tune, "aida.cfg", budget.alone | given, architecture=architecture)
    alone = measure(output / "alone", train, aida.score_given_spans, splits)
    for stage in reversed(stages):
        train = partial(
            aida.fine_tune, "aida.cfg", budget.given_spans | given | {"paths.weights": stage["pipeline"]}
        )
        scored = splits if stage is stages[-1] else splits[:1]
        stage["tuned"] = measure(output / f"tuned-{stage['step']}", train, aida.score_given_spans, scored)
    weights = {"paths.weights": stages[-1]["pipeline"]}
    train = partial(aida.fine_tune, "aida_end_to_end.cfg", budget.end_to_end | weights)
    end_to_end = measure(output / "end-to-end", train, aida.score_end_to_end, splits)
    write_report(alone, stages, end_to_end, splits, output)


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--output", type=Path, default=Path("training/paper"), help="default: %(default)s")
    parser.add_argument(
        "--testa-only", action="store_true", help="leave testb unread, while choosing settings"
    )
    parser.add_argument("--gpu-id", type=int, default=-1, help="train the model at its full size there")
    options, rest = parser.parse_known_args()
    splits = ["testa"] if options.testa_only else ["testa", "testb"]
    for name in ("aida/PPRforNED.tar.xz", "aida/scoring-redirects.tsv", "wikipedia-sample"):
        if not (options.data / name).exists():
            sys.exit(f"Error: {options.data / name} is missing. docs/research/benchmarks.md describes DATA.")
    try:
        run_benchmark(options.data, options.output, parse_overrides(rest), splits, options.gpu_id)
    except UserError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
