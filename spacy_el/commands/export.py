"""Writes whole pipelines."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from spacy.language import Language

from spacy_el.errors import UserError
from spacy_el.linking.linker import Linker
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.storage.folders import replacing_folder


@contextmanager
def replacing_pipeline(path: Path) -> Iterator[Path]:
    """Yield a folder for `nlp.to_disk`, which itself overwrites files in place. On success it becomes `path`.

    Only a pipeline or an empty folder is replaced, and files of other names are kept. Other writers are
    kept out, so load within the block whatever may come from `path`.
    """
    replaced: set[str] = set()
    with replacing_folder(path, keep=lambda name: name not in replaced) as scratch:
        names = {entry.name for entry in path.glob("[!.]*")}
        if names and not names >= {"config.cfg", "meta.json", "vocab"}:
            raise UserError(f"{path} exists and is not a pipeline. Give a new or empty folder.")
        yield scratch
        replaced |= names & {entry.name for entry in scratch.iterdir()}
        # A pipeline that was loaded from `path` maps its files, and Windows cannot move those.
        gc.collect()


def pipeline_parts(path: Path, nlp: Language) -> list[Path]:
    """What saving `nlp` there replaces. The user's other files in the folder are kept."""
    return [path / name for name in ("config.cfg", "meta.json", "tokenizer", "vocab", *nlp.component_names)]


def export_pipeline(nlp: Language, linker: Linker, path: Path, scores: Mapping[str, float]) -> None:
    """Write a pretrained linker as a normal spaCy pipeline, into the one component of `nlp`."""
    ((_, component),) = nlp.components
    assert isinstance(component, EntityLinkerPT)
    # Not `hold`, which would move a network that is still training.
    shim_of(component.model).linker = linker
    nlp.meta.update(name="entity_linker", description="Links names to entities.", performance=dict(scores))
    nlp.to_disk(path)
    # It may hold a gathered copy of the whole table.
    shim_of(component.model).linker = None
