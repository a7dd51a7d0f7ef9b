"""Refuses to put an emptier or worse pipeline in the place of another."""

import os
from collections.abc import Callable, Iterator
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple, Self

from spacy.language import Language

from spacy_el.catalog.moving import moved_edits
from spacy_el.catalog.statements import Statement
from spacy_el.commands.export import replacing_pipeline
from spacy_el.commands.loading import load_pipeline
from spacy_el.errors import UserError
from spacy_el.kb.comparing import losses, refuse_losses
from spacy_el.linking.linker import Linker
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.training.finetune.history import History

Pipeline = tuple[Language, EntityLinkerPT]


class _Taught(NamedTuple):
    """The entities and the identities of the texts that fine-tuning gave a linker."""

    entities: frozenset[str] = frozenset()
    texts: frozenset[str] = frozenset()

    @classmethod
    def of(cls, linker: Linker) -> Self:
        return cls(linker.fine_tuned_entities, frozenset(History.of(linker.catalog.kb).articles))


def refuse_emptier_pipeline(output: Path, result: Pipeline) -> None:
    """For a pipeline that was not made from the one in `output`. A refused one is saved beside that."""
    if (output / "config.cfg").is_file() and (
        found := list(_losses(_pipeline_in(output), result, _Taught()))
    ):
        remedy = f"It is unchanged, and the result is saved as {_set_aside(result[0], output)}."
        refuse_losses(f"Replacing {output}", found, f"{remedy} To change {output}, give it as the pipeline.")


def tune_to_replace(
    output: Path,
    start: Pipeline,
    tune: Callable[[Pipeline | None], str | None],
    is_in_place: bool,
    gpu_id: int,
) -> None:
    """Tune `start`, and refuse the result unless it may replace the pipeline in `output`.

    `tune` is given that pipeline, and returns what speaks against the result.
    """
    replaced = start if is_in_place else _pipeline_in(output, gpu_id)
    inherited = _Taught.of(shim_of(start[1].model).loaded())
    objection = tune(replaced)
    if not (objection or is_in_place) and (lost := ", and ".join(_losses(replaced, start, inherited))):
        objection = f"Replacing {output} would {lost}. To build on it, give it as --model, without --kb."
    if objection:
        raise UserError(
            f"{objection}\n{output} is unchanged, and the result is saved as {_set_aside(start[0], output)}. "
            f"To replace {output} all the same, pass --force."
        )


def _pipeline_in(folder: Path, gpu_id: int = -1) -> Pipeline | None:
    try:
        return load_pipeline(str(folder), gpu_id=gpu_id)
    except UserError:
        return None


def _set_aside(nlp: Language, path: Path) -> Path:
    """Save a pipeline that may not replace the one at `path` beside it, under a name that is free."""
    stem = f"{path.name}-rejected"
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    aside = next(free for name in names if not os.path.lexists(free := path.parent / name))
    with replacing_pipeline(aside) as folder:
        nlp.to_disk(folder)
    return aside


def _losses(replaced: Pipeline | None, result: Pipeline, inherited: _Taught) -> Iterator[str]:
    """What `replaced` has, and `result` lacks. `inherited` were taught before the result's last run."""
    if replaced is None:
        yield "destroy a pipeline that has no linker, or cannot be read"
        return
    (old_nlp, old), (nlp, new) = ((nlp, shim_of(pipe.model).loaded()) for nlp, pipe in (replaced, result))
    if components := [name for name in old_nlp.component_names if name not in nlp.component_names]:
        yield f"drop its component {components[0]!r}"
    # A text that was mended counts as another, so a few may go if as many come.
    old_texts, new_texts = _Taught.of(old).texts, _Taught.of(new).texts
    n_dropped = len(old_texts - new_texts)
    untaught = sorted(old.fine_tuned_entities - new.fine_tuned_entities)
    if 2 * len(untaught) > len(old.fine_tuned_entities - inherited.entities):
        yield f"drop what fine-tuning taught it about entities ({len(untaught):,}, such as {untaught[0]!r})"
    elif len(new_texts) < len(old_texts) or 2 * n_dropped > len(old_texts - inherited.texts):
        yield f"drop texts that fine-tuning taught it ({n_dropped:,})"
    # An update may have given an entity a new id.
    before, after = moved_edits(old.catalog.edits, new.catalog.kb), new.catalog.edits
    if lost := [key for key, stated in before.statements.items() if not _includes(after.about(key), stated)]:
        yield f"drop edits ({len(lost):,}, such as those of {lost[0]!r})"
    if before.allowed is not None and after.allowed is None:
        yield "lift its restriction"
    yield from losses(old.catalog.kb, new.catalog.kb)


def _includes(new: Statement, old: Statement) -> bool:
    """A field may have a new value."""
    old_fields, new_fields = (statement.fields or () for statement in (old, new))
    return (
        len(new_fields) >= len(old_fields)
        and all(after or not before for before, after in zip(old_fields, new_fields, strict=False))
        and set(old.aliases) <= set(new.aliases)
        and set(old.hidden_aliases) <= set(new.hidden_aliases)
        and old.merged_into in ("", new.merged_into)
        and old.is_removed <= new.is_removed
    )
