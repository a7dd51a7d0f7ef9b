"""Reads a spaCy config into the plain settings of a pretraining run."""

import configparser
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import srsly
from catalogue import RegistryError
from spacy.language import DEFAULT_CONFIG, Language
from spacy.schemas import ConfigSchemaTraining
from spacy.util import load_config, load_model_from_config, registry
from thinc.api import Config, ConfigValidationError

from spacy_el.compat import upgrade
from spacy_el.convert.corpus_folder import read_manifest
from spacy_el.errors import UserError
from spacy_el.linking.archive import read_archive
from spacy_el.linking.linker import Linker
from spacy_el.model.architecture import Architecture
from spacy_el.pipeline import FACTORY
from spacy_el.pipeline.weights import load_weights
from spacy_el.training.settings import Learning, Plan

_BLOCK = "pretrain"
_TRAINING_KEYS = ("seed", "max_steps", "eval_frequency", "accumulate_gradient")
_OPTIMIZER_KEYS = ("learn_rate", "grad_clip")
_BLOCK_KEYS = tuple(key for key in Plan().to_dict() if key not in (*_TRAINING_KEYS, *_OPTIMIZER_KEYS))
# What the optimiser always uses.
_FIXED_ADAM = {
    "@optimizers": "Adam.v1",
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "L2": 0,
    "use_averages": False,
}


@dataclass(frozen=True)
class PretrainingConfig:
    """`nlp` is the config's pipeline, without weights; `component` is the name of its linker."""

    config: Config
    nlp: Language
    component: str
    corpus: Path
    # Stands in for the corpus's own knowledge base.
    kb: Path | None
    # The weights to go on from. Their architecture replaces the config's.
    start: Linker | None
    architecture: Architecture
    learning: Learning
    plan: Plan
    logger: Any
    score_weights: dict[str, float | None]


def parse_overrides(arguments: Sequence[str]) -> dict[str, Any]:
    """`--a.b 1 --a.c=x --a.d` as `spacy train` reads it, but with errors that can be caught."""
    overrides: dict[str, Any] = {}
    pending = list(arguments)
    while pending:
        option, equals, text = pending.pop(0).partition("=")
        if not option.startswith("--") or "." not in option:
            raise UserError(
                f'"{option}" is neither an option nor a config override. See --help; an override looks like '
                "--training.max_steps 100."
            )
        if not equals:
            text = pending.pop(0) if pending and not pending[0].startswith("--") else "true"
        try:
            overrides[option[2:]] = srsly.json_loads(text)
        except ValueError:
            overrides[option[2:]] = text
    return overrides


def read_recipe(path: Path, overrides: Mapping[str, Any]) -> PretrainingConfig:
    if not path.is_file():
        raise UserError(f"The config {path} is not a file. Check the path; configs/small.cfg is an example.")
    with _config_errors(path):
        # A config need not list the optional paths.
        _check_overrides(
            Config({"paths": {"kb": None, "weights": None}}).merge(load_config(path)), overrides, path
        )
        config = load_config(path, overrides=dict(overrides))
        values = config.interpolate()
    if not (corpus := values.get("paths", {}).get("corpus")):
        raise UserError(
            f"{path} names no corpus. Pass --paths.corpus DIR, a folder from `spacy-el convert wikipedia`."
        )
    # The wiki's language, or "xx" where spaCy has no tokenizer for it.
    config.setdefault("nlp", {})["lang"] = read_manifest(Path(str(corpus)))["tokeniser"]

    component = _linker_name(values, path)
    model = values["components"][component].get("model", {})
    blocks = [model.get(name) for name in ("architecture", "learning")]
    if not all(isinstance(block, Mapping) for block in blocks) or model.get("tok2vec"):
        raise UserError(
            f"{path}: [components.{component}.model] needs the blocks architecture and learning, and cannot "
            "be pretrained with a shared tok2vec. Start from configs/small.cfg or configs/paper.cfg."
        )
    architecture, learning = Architecture.from_dict(blocks[0]), Learning.from_dict(blocks[1])
    start = None
    if weights := values["paths"].get("weights"):
        is_packed = Path(weights := str(weights)).is_file()
        language = config["nlp"]["lang"]
        start = (
            read_archive(Path(weights), weights) if is_packed else load_weights(weights, component, language)
        )
        # The shift corrects the old run for news, and the new one is calibrated on its own corpus.
        architecture = start.network.architecture = replace(start.network.architecture, nil_shift=0.0)
        config["components"][component]["model"]["architecture"] = architecture.to_dict()
    learning.check_against(architecture)
    with _config_errors(path):
        nlp = load_model_from_config(config, auto_fill=True)
        filled = nlp.config.interpolate()["training"]
        plan = _plan(filled, values, path)
        plan.check_against(architecture)
        training = registry.resolve(filled, schema=ConfigSchemaTraining)
    return PretrainingConfig(
        config,
        nlp,
        component,
        Path(str(corpus)),
        Path(str(kb)) if (kb := values["paths"].get("kb")) else None,
        start,
        architecture,
        learning,
        plan,
        training["logger"],
        training["score_weights"],
    )


def _plan(training: Mapping[str, Any], written: Mapping[str, Any], path: Path) -> Plan:
    """`training` has spaCy's defaults filled in, and `written` is the whole config without them."""
    optimizer = written.get("training", {}).get("optimizer", {})
    block = dict(written.get(_BLOCK, {}))
    upgrade("pretrain block", block, {})
    _check_keys("training", written.get("training", {}), list(DEFAULT_CONFIG["training"]))
    _check_keys("training.optimizer", optimizer, list(DEFAULT_CONFIG["training"]["optimizer"]))
    _check_keys(_BLOCK, block, _BLOCK_KEYS)
    for key, fixed in _FIXED_ADAM.items():
        if optimizer.get(key, fixed) != fixed:
            raise UserError(
                f"{path}: training.optimizer.{key} is {optimizer[key]!r}, but pretraining always uses "
                f"{fixed!r}. Remove the setting."
            )
    if isinstance(training["optimizer"].get("learn_rate"), Mapping):
        raise UserError(
            f"{path}: training.optimizer.learn_rate is a schedule. Give the peak rate as a number: warm-up "
            f"and decay follow training.max_steps and {_BLOCK}.warmup_share."
        )
    return Plan.from_dict(
        {key: training[key] for key in _TRAINING_KEYS}
        | {key: training["optimizer"][key] for key in _OPTIMIZER_KEYS if key in training["optimizer"]}
        | block
    )


def _check_keys(name: str, block: Mapping[str, Any], known: Sequence[str]) -> None:
    if unknown := [key for key in block if key not in known]:
        raise UserError(f'[{name}] has no setting "{unknown[0]}". Its settings are: {", ".join(known)}.')


def _linker_name(config: Mapping[str, Any], path: Path) -> str:
    components = config.get("components", {})
    names = [name for name, block in components.items() if block.get("factory") == FACTORY]
    if len(names) != 1 or config.get("nlp", {}).get("pipeline") != names:
        raise UserError(
            f'{path} must have a pipeline of one component, with factory = "{FACTORY}". '
            "Start from configs/small.cfg or configs/paper.cfg, and add other components after pretraining."
        )
    if components[names[0]].get("weights"):
        raise UserError(
            f"{path} sets weights, which is for fine-tuning with `spacy train`. "
            "Remove the setting. To go on pretraining from them, pass --paths.weights."
        )
    return names[0]


def _check_overrides(config: Mapping[str, Any], overrides: Mapping[str, Any], path: Path) -> None:
    """spaCy accepts a misspelt path or system setting in silence. Other blocks are checked when read."""
    for name in overrides:
        *sections, key = name.split(".")
        block: Any = config
        for section in sections:
            block = block.get(section) if isinstance(block, Mapping) else None
        if not isinstance(block, Mapping) or (sections[0] in ("paths", "system") and key not in block):
            close = get_close_matches(name, list(_setting_names(config)), n=1)
            advice = f"Did you mean --{close[0]}?" if close else "Check it against the file."
            raise UserError(f"--{name} is not a setting of {path}. {advice}")


def _setting_names(block: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in block.items():
        yield from _setting_names(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [prefix + key]


@contextmanager
def _config_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (
        ConfigValidationError,
        RegistryError,
        configparser.Error,
        ImportError,
        TypeError,
        ValueError,
    ) as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        # The last line of a validation error is the whole block.
        cause = " ".join(" ".join(line.split()) for line in lines if not line.startswith("{"))
        raise UserError(f"{path}, with its overrides, is not a valid config: {cause}") from None
