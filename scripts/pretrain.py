"""Runs `spacy-el pretrain`, and sizes a run of configs/small.cfg to its corpus unless the steps are given.

The configs in configs/ change between releases, so a run of one resumes with the settings it began with.

pretrain.py CONFIG OUTPUT CORPUS STEPS --resume|--overwrite ARGUMENT... [--settings SECTION.KEY=VALUE...]
"""

import json
import math
import sys
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import workflow
from confection import Config

from spacy_el.compat import upgrade
from spacy_el.model.architecture import Architecture
from spacy_el.training.settings import FREE_SETTINGS, Learning, Plan

SIZED_CONFIG = Path("configs/small.cfg")
# Ten times the text gets three times the steps: about 200 for 100 articles, and 2,400 for 27,000.
STEPS_PER_ROOT_OF_TOKENS, MIN_STEPS = 0.3, 50
# The settings of a run that a config has outside [pretrain].
PLAN_SECTIONS = {
    **dict.fromkeys(("seed", "max_steps", "accumulate_gradient"), "training"),
    **dict.fromkeys(("learn_rate", "grad_clip"), "training.optimizer"),
}


def default_steps(corpus: Path, output: Path, resumes: bool) -> int | str:
    """Empty where there is no corpus: `spacy-el pretrain` says so."""
    checkpoint, manifest = output / "checkpoint" / "meta.json", corpus / "manifest.json"
    try:
        if resumes and checkpoint.is_file():
            return json.loads(checkpoint.read_text(encoding="utf-8"))["settings"]["max_steps"]
        n_tokens = json.loads(manifest.read_text(encoding="utf-8"))["text"]["tokens"]
    except (OSError, ValueError, KeyError):
        return ""
    return max(round(round(STEPS_PER_ROOT_OF_TOKENS * math.sqrt(n_tokens)), -1), MIN_STEPS)


def stored_options(config: Path, output: Path, given: Sequence[str]) -> list[str]:
    """A setting among `given` is the user's own word: it stands, and is refused if the run had another."""
    checkpoint = output / "checkpoint" / "meta.json"
    try:
        upgrade("checkpoint", meta := json.loads(checkpoint.read_text(encoding="utf-8")), {})
        stored = meta["settings"]
        current = Config().from_disk(config)
    except (OSError, ValueError, KeyError):
        # There is nothing to resume, or `spacy-el pretrain` will say what is wrong.
        return []
    given = [argument.partition("=")[0] for argument in given]
    changes = {name: value for name, value in differences(stored, current).items() if name not in given}
    if changes:
        listed = ", ".join(
            f"{name.rpartition('.')[2]} = {json.dumps(value)}" for name, value in changes.items()
        )
        print(
            f"{config} differs from the run in {output}, which goes on with its own settings: {listed}. "
            "To start again with the config's, set --vars.existing overwrite.",
            flush=True,
        )
    return [f"--{name}={json.dumps(value)}" for name, value in changes.items()]


def differences(stored: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """The overrides that give `config` the `stored` settings. One that is not stated has its default."""
    model = f"components.{config['nlp']['pipeline'][0]}.model"
    blocks = {f"{model}.architecture": Architecture, f"{model}.learning": Learning, "pretrain": Plan}
    changes = {}
    for block, kind in blocks.items():
        for name, default in json.loads(json.dumps(kind().to_dict())).items():
            section = PLAN_SECTIONS.get(name, block) if kind is Plan else block
            written = reduce(lambda parent, key: parent.get(key, {}), section.split("."), config)
            if name not in FREE_SETTINGS and stored.get(name, default) != written.get(name, default):
                changes[f"{section}.{name}"] = stored.get(name, default)
    return changes


def main(config: str, output: str, corpus: str, steps: int | str, existing: str, *arguments: str) -> None:
    if not steps and Path(config) == SIZED_CONFIG:
        steps = default_steps(Path(corpus), Path(output), existing == "--resume")
    command = ["spacy-el", "pretrain", config, "-o", output, existing, "--paths.corpus", corpus]
    if existing == "--resume" and Path(config).parent == SIZED_CONFIG.parent:
        given = [*arguments, "training.max_steps"] if steps else arguments
        command += stored_options(Path(config), Path(output), given)
    workflow.main([*command, f"--training.max_steps={steps}", *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
