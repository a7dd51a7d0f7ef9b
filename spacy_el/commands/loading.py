"""Loads the pipeline that a command names, and finds its linker."""

import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import spacy
from spacy.language import Language

from spacy_el.convert.tokenizing import language_class
from spacy_el.errors import UserError
from spacy_el.pipeline import FACTORY
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.pipeline.languages import language_of
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.pipeline.weights import MULTILINGUAL, STARTER
from spacy_el.storage.folders import recover_folder


def load_pipeline(
    name: str | None,
    kb: Path | str | None = None,
    gpu_id: int = -1,
    precision: str | None = None,
    language: str | None = None,
) -> tuple[Language, EntityLinkerPT]:
    """`name` is a folder or an installed pipeline; or it names shipped weights; None is the default ones.

    Of two linkers, the last is returned. `kb` replaces its entities, and `precision` its setting, in memory.
    `language` is by default that of `kb`, or English.
    """
    is_shipped = name is None or (name in (STARTER, MULTILINGUAL) and not Path(name, "config.cfg").is_file())
    if is_shipped:
        language = language or language_of(kb) or "en"
        nlp = language_class(language)()
        # spaCy may lack the language, and the linker still stems by it.
        shim_of(nlp.add_pipe(FACTORY).model).language = language  # type: ignore[attr-defined]
    else:
        nlp = _load(str(name))
        if language and nlp.lang not in (language, language_class(language).lang):
            raise UserError(
                f'--language is {language}, but the pipeline {name} is for "{nlp.lang}". Leave the option '
                "out: a saved pipeline keeps its tokenizer."
            )
    linkers = [component for _, component in nlp.pipeline if isinstance(component, EntityLinkerPT)]
    if not linkers:
        raise UserError(
            f'The pipeline {name} has no "{FACTORY}" component (it has {nlp.pipe_names}). '
            "Give one that `spacy-el pretrain` or `spacy train` wrote."
        )
    shim = shim_of(linkers[-1].model)
    shim.options = replace(shim.options, precision=precision or shim.options.precision)
    if gpu_id != -1:
        for linker in linkers:
            linker.use_gpu(gpu_id)
    if not is_shipped:
        if kb:
            shim.hold(shim.attached(shim.loaded(), kb))
    elif name or kb:
        shim.hold(shim.configured(kb, name))
    return nlp, linkers[-1]


def warn_if_nothing_is_detected(nlp: Language, linker: EntityLinkerPT) -> None:
    """Say why plain text will get no links in `doc.ents`, where the settings alone show it."""
    mode = linker.options.mentions
    if mode == "spans" or (mode == "ents" and nlp.pipeline[0][1] is linker):
        print(
            f'The linker has mentions = "{mode}", so it links nothing in doc.ents end to end.',
            file=sys.stderr,
        )


def _load(name: str) -> Language:
    path = recover_folder(Path(name))
    if (path / "config.cfg").is_file():
        source: Path | str = path
    elif (path / "model-best").is_dir():
        raise UserError(f"{name} holds pipelines, but is not one. Give {path / 'model-best'}.")
    elif _is_installed_pipeline(name):
        source = name
    else:
        raise UserError(f"{name} is neither a pipeline's folder nor an installed pipeline. Check the name.")
    try:
        return spacy.load(source)
    except UserError:
        raise
    except (OSError, ValueError, ImportError, AttributeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise UserError(
            f"{name} cannot be loaded as a pipeline ({cause}). Copy or install it again."
        ) from None


def _is_installed_pipeline(name: str) -> bool:
    # spaCy would import any package of that name, and call its `load`.
    spec = find_spec(name) if name.isidentifier() else None
    return bool(spec and spec.origin and Path(spec.origin).with_name("meta.json").is_file())
