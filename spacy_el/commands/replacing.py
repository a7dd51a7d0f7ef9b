"""Refuses to put an emptier thing in the place of a knowledge base or a pipeline."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from spacy.language import Language

from spacy_el.catalog.moving import moved_edits
from spacy_el.catalog.statements import Statement
from spacy_el.commands.export import set_aside
from spacy_el.commands.loading import load_pipeline
from spacy_el.errors import UserError
from spacy_el.kb.comparing import losses
from spacy_el.linking.linker import Linker
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.training.finetune.history import History


def refuse_losses(subject: str, found: Iterable[str], remedy: str) -> None:
    """`found` are phrases such as "drop 3 aliases"."""
    if phrases := list(found):
        raise UserError(f"{subject} would {', and '.join(phrases)}. {remedy} If you mean it, add --force.")


def refuse_emptier_pipeline(output: Path, nlp: Language, linker: Linker) -> None:
    """For a pipeline that was not made from the one in `output`. A refused one is saved beside that."""
    if (output / "config.cfg").is_file() and (found := list(pipeline_losses(output, nlp, linker))):
        remedy = f"It is unchanged, and the result is saved as {set_aside(nlp, output)}."
        refuse_losses(f"Replacing {output}", found, f"{remedy} To change {output}, give it as the pipeline.")


class Taught(NamedTuple):
    """The entities and the identities of the texts that fine-tuning gave a linker."""

    entities: frozenset[str] = frozenset()
    texts: frozenset[str] = frozenset()

    @classmethod
    def of(cls, linker: Linker) -> Self:
        return cls(linker.fine_tuned_entities, frozenset(History.of(linker.catalog.kb).articles))


_NOTHING = Taught()


def pipeline_losses(output: Path, nlp: Language, new: Linker, inherited: Taught = _NOTHING) -> Iterator[str]:
    """What the pipeline in `output` has, and `nlp` lacks. `inherited` were taught before `nlp`'s last run."""
    try:
        old_nlp, component = load_pipeline(str(output))
    except UserError:
        yield "destroy a pipeline that has no linker, or cannot be read"
        return
    old = shim_of(component.model).loaded()
    if components := [name for name in old_nlp.component_names if name not in nlp.component_names]:
        yield f"drop its component {components[0]!r}"
    # A text that was mended counts as another, so a few may go if as many come.
    old_texts, new_texts = Taught.of(old).texts, Taught.of(new).texts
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
