"""`spacy-el fine-tune`."""

from pathlib import Path
from typing import Annotated

import typer

from spacy_el.cli.pipeline_options import GpuOption, KbOption
from spacy_el.errors import UserError

_PROBLEMS_SHOWN = 3


def fine_tune(
    train: Annotated[
        Path, typer.Argument(metavar="TRAIN", help="Annotated texts: JSONL, PubTator, or .spacy files.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The pipeline to write.")],
    dev: Annotated[
        Path | None,
        typer.Option("--dev", metavar="DEV", help="Texts to score on.", show_default="a part of TRAIN"),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="PIPELINE", help="The pipeline to start from.", show_default="starter"),
    ] = None,
    kb: KbOption = None,
    gpu_id: GpuOption = -1,
) -> None:
    """Fine-tune a linker on your annotated texts, and write it as a spaCy pipeline."""
    from spacy_el.commands.export import replacing_pipeline

    # The output may be the model too, so it is loaded, and let go of, while other writers are kept out.
    with replacing_pipeline(output) as folder:
        _tune_into(folder, train, dev, model, kb, gpu_id)
    typer.echo(f"Saved {output}. Try it with: spacy-el link FILE --model {output}")


def _tune_into(
    folder: Path, train: Path, dev: Path | None, model: str | None, kb: Path | None, gpu_id: int
) -> None:
    from spacy_el.commands import fine_tuning
    from spacy_el.commands.loading import load_pipeline
    from spacy_el.convert.gold_files import read_gold
    from spacy_el.readers.problems import Problems

    nlp, linker = load_pipeline(model, kb, gpu_id)
    problems = Problems()
    docs = {path: read_gold(path, nlp, problems) for path in (train, dev) if path is not None}
    for line in problems.lines(_PROBLEMS_SHOWN):
        typer.echo(line, err=True)
    for path, references in docs.items():
        if not any(reference.ents for reference in references):
            raise UserError(
                f"{path} has no annotated mentions. Check the path, and the fields of its records."
            )
    fine_tuning.fine_tune(nlp, linker, docs[train], None if dev is None else docs[dev], typer.echo)
    nlp.to_disk(folder)
