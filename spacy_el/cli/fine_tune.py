"""`spacy-el fine-tune`."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spacy_el.cli.pipeline_options import (
    ColumnsOption,
    EncodingOption,
    ForceOption,
    GpuOption,
    LanguageOption,
)
from spacy_el.commands.outputs import protect_inputs
from spacy_el.errors import UserError

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

_PROBLEMS_SHOWN = 3


def fine_tune(
    train: Annotated[
        Path,
        typer.Argument(
            metavar="TRAIN",
            help="JSONL, Label Studio, Prodigy, doccano, brat, PubTator, .spacy, or the table of `match`.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The pipeline to write.")],
    dev: Annotated[
        Path | None,
        typer.Option("--dev", metavar="DEV", help="Texts to score on.", show_default="a part of TRAIN"),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="PIPELINE", help="The pipeline to start from.", show_default="shipped weights"),
    ] = None,
    kb: Annotated[
        Path | None,
        typer.Option(
            metavar="LIST", help="A list or a folder from `kb build`, in place of the model's entities."
        ),
    ] = None,
    columns: ColumnsOption = None,
    column: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The names in a table of matches.", show_default="most like match_name"
        ),
    ] = None,
    gpu_id: GpuOption = -1,
    language: LanguageOption = None,
    encoding: EncodingOption = None,
    force: ForceOption = False,
) -> None:
    """Fine-tune a linker on your annotated texts, and write it as a spaCy pipeline."""
    from spacy_el.commands.export import replacing_pipeline
    from spacy_el.commands.matching import built_kb

    # The output may be the model too, so it is loaded, and let go of, while other writers are kept out.
    with replacing_pipeline(output) as folder, built_kb(kb, columns, model, language) as built:
        objection = _tune_into(folder, output, train, dev, column, model, kb, built, gpu_id, language, force)
    if not objection:
        typer.echo(f"Saved {output}. Try it with: spacy-el link FILE --model {shlex.quote(str(output))}")
    elif force:
        typer.echo(f"Warning: {objection}\nSaved {output}, as --force asks.")
    else:
        raise UserError(
            f"{objection}\nIt is saved as {output}, where it replaced nothing. Mend the cause first."
        )


def _tune_into(
    folder: Path,
    output: Path,
    train: Path,
    dev: Path | None,
    column: str | None,
    model: str | None,
    source: Path | None,
    kb: Path | None,
    gpu_id: int,
    language: str | None,
    force: bool,
) -> str | None:
    """Returns what speaks against the result. If that is to replace a pipeline, it is set aside instead."""
    from spacy_el.commands import fine_tuning
    from spacy_el.commands.export import pipeline_parts, set_aside
    from spacy_el.commands.loading import load_pipeline
    from spacy_el.commands.replacing import Taught, pipeline_losses
    from spacy_el.pipeline.thinc_model import shim_of

    nlp, linker = load_pipeline(model, kb, gpu_id, language=language)
    protect_inputs(pipeline_parts(output, nlp), [train, dev, source])
    references = read_annotated(train, nlp, column)
    dev_references = None if dev is None else read_annotated(dev, nlp, column)
    if not force:
        fine_tuning.refuse_mistyped_ids(nlp, linker, references, train)
    is_guarded, replaced = not force and (output / "config.cfg").is_file(), None
    is_in_place = model is not None and kb is None and Path(model).resolve() == output.resolve()
    if is_guarded:
        with suppress(UserError):
            replaced = (nlp, linker) if is_in_place else load_pipeline(str(output), gpu_id=gpu_id)
    inherited = Taught.of(shim_of(linker.model).loaded())
    objection = fine_tuning.fine_tune(nlp, linker, references, dev_references, typer.echo, replaced)
    if is_guarded and not is_in_place and not objection:
        lost = ", and ".join(pipeline_losses(output, nlp, shim_of(linker.model).loaded(), inherited))
        objection = (
            lost and f"Replacing {output} would {lost}. To build on it, give it as --model, without --kb."
        )
    if is_guarded and objection:
        raise UserError(
            f"{objection}\n{output} is unchanged, and the result is saved as {set_aside(nlp, output)}. "
            f"To replace {output} all the same, pass --force."
        )
    nlp.to_disk(folder)
    return objection


def read_annotated(path: Path, nlp: "Language", column: str | None = None) -> list["Doc"]:
    """Read gold documents, and print what was repaired or left out."""
    from spacy_el.convert.gold_files import read_gold
    from spacy_el.readers.problems import Problems

    references = read_gold(path, nlp, problems := Problems(), column)
    for line in problems.lines(_PROBLEMS_SHOWN):
        typer.echo(line, err=True)
    if not any(reference.ents for reference in references):
        raise UserError(f"{path} has no annotated mentions. Check the path, and the fields of its records.")
    return references
