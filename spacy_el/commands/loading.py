"""Loads the pipeline that a command names, and finds its linker."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import spacy
from spacy.language import Language

from spacy_el.errors import UserError
from spacy_el.pipeline import FACTORY
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.pipeline.shim import with_kb
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.storage.folders import recover_folder

STARTER = "starter"


def load_pipeline(
    name: str | None, kb: Path | str | None = None, gpu_id: int = -1, precision: str | None = None
) -> tuple[Language, EntityLinkerPT]:
    """`name` is a folder or an installed pipeline; None or "starter" is the starter.

    Of two linkers, the last is returned. `kb` replaces its entities, and `precision` its setting, in memory.
    """
    if name is None or (name == STARTER and not Path(name, "config.cfg").is_file()):
        nlp = spacy.blank("en")
        nlp.add_pipe(FACTORY)
    else:
        nlp = _load(name)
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
    if kb:
        shim.hold(with_kb(shim.loaded(), kb))
    return nlp, linkers[-1]


def detection_warning(nlp: Language, linker: EntityLinkerPT) -> str | None:
    """Why plain text will get no links in `doc.ents`, where the settings alone show it."""
    mode = linker.options.mentions
    if mode == "spans" or (mode == "ents" and nlp.pipeline[0][1] is linker):
        return f'The linker has mentions = "{mode}", so it links nothing in doc.ents end to end.'
    return None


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
