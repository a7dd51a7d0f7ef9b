"""`spacy-el link`."""

import io
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TextIO, get_args

import typer

from spacy_el.cli import options
from spacy_el.commands.outputs import checked_format, output_stream, protect_inputs
from spacy_el.errors import UserError
from spacy_el.readers.plain_texts import read_column, read_plain_texts
from spacy_el.readers.tables import file_and_sheet
from spacy_el.readers.text_files import STDIN

if TYPE_CHECKING:
    from spacy.language import Language

    from spacy_el.commands.display import Linked
    from spacy_el.commands.streaming import LinkedBatch

Format = Literal["table", "jsonl", "csv", "tsv", "parquet", "html", "label-studio"]


def link(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE]...", help='Text, JSONL or a table. None, or "-", reads standard input.'
        ),
    ] = None,
    model: options.Model = None,
    kb: options.Kb = None,
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Link this column of a table, one text a row.")
    ] = None,
    output: options.OutputFile = None,
    output_format: Annotated[
        Format | None,
        typer.Option(
            "--format", help="How to write the links.", show_default="by --output's suffix, or table"
        ),
    ] = None,
    per: Annotated[
        Literal["mention", "entity"], typer.Option(help="One row for each mention, or each entity of a text.")
    ] = "mention",
    n_process: Annotated[int, typer.Option(min=1, metavar="N", help="Processes that link, on a CPU.")] = 1,
    gpu_id: options.Gpu = -1,
    precision: options.Precision = None,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="P", help="Link only where the best candidate is this probable."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="Print this field of each record too. Repeatable."),
    ] = None,
    language: options.Language = None,
    encoding: options.Encoding = None,
) -> None:
    """Find and link the entities in text."""
    output_format = checked_format(output_format, output, get_args(Format))
    if per == "entity" and output_format in ("html", "label-studio"):
        raise UserError(
            f"The format {output_format} shows mentions. Leave out --per, or give another --format."
        )
    for file, _ in map(file_and_sheet, files or ()):
        if file != STDIN and not os.path.exists(file):
            raise UserError(f"{file} does not exist. Give a file's path, or pipe the text to standard input.")
        if file != STDIN and _is_standard_output(file):
            raise UserError(f"{file} is the output too. Send the output to another file.")
        if column is None and {".csv", ".tsv"} & {suffix.lower() for suffix in file.suffixes}:
            typer.echo(
                f"{file} is read as one text. To link a column, row by row, add --column NAME.", err=True
            )
    if n_process > 1 and gpu_id >= 0:
        raise UserError("--n-process is for the CPU. Leave it out, or leave out --gpu-id.")
    from spacy_el.commands.loading import load_pipeline, warn_if_nothing_is_detected
    from spacy_el.commands.streaming import link_in_batches, until_fault
    from spacy_el.pipeline.thinc_model import shim_of

    protect_inputs([output], files or ())
    nlp, linker = load_pipeline(model, kb, gpu_id, precision, language)
    if threshold is not None:
        shim_of(linker.model).options = replace(linker.options, threshold=threshold)
    warn_if_nothing_is_detected(nlp, linker)
    if not files and sys.stdin.isatty():
        typer.echo("Type the text, then Ctrl-D (on Windows, Ctrl-Z and Enter).", err=True)
    keep = list(dict.fromkeys(keep or ()))
    read = read_plain_texts if column is None else partial(read_column, column=column)
    texts = (text for file in files or [STDIN] for text in read(file, max_length=nlp.max_length, keep=keep))
    with (
        output_stream(output, for_terminal=output_format == "table") as stream,
        until_fault(texts) as readable,
    ):
        _write(
            _with_progress(link_in_batches(nlp, readable, n_process)), output_format, per, keep, nlp, stream
        )


def _write(
    linked: "Linked", output_format: str, per: str, keep: Sequence[str], nlp: "Language", stream: TextIO
) -> None:
    from spacy_el.commands import display
    from spacy_el.commands.label_studio_tasks import as_label_studio
    from spacy_el.commands.table_writing import free_names, write_table
    from spacy_el.pipeline.entity_records import ENTITY_COLUMNS

    if per == "entity":
        documents, fields = display.per_entity(linked, nlp.vocab.lang), ENTITY_COLUMNS
        layouts = {"table": display.as_entity_table(documents)}
    else:
        documents, fields = display.per_mention(linked), display.MENTION_COLUMNS
        layouts = {
            "table": display.as_table(linked),
            "jsonl": display.as_jsonl(linked),
            "html": display.as_html(linked, nlp.vocab.writing_system["direction"]),
            "label-studio": as_label_studio(linked),
        }
    if output_format in layouts:
        stream.writelines(layouts[output_format])
    else:
        columns = {"id": str, **fields}
        columns |= dict.fromkeys(free_names(keep, columns), str)
        write_table(columns, display.as_rows(documents, fields), output_format, stream)


def _is_standard_output(file: Path) -> bool:
    try:
        return file.is_file() and os.path.samestat(file.stat(), os.fstat(sys.stdout.fileno()))
    except io.UnsupportedOperation:
        return False


def _with_progress(batches: Iterable["LinkedBatch"]) -> "Linked":
    """Counts on standard error, if that is a terminal."""
    from tqdm import tqdm

    # The first batch may still be being typed, so nothing is drawn before it ends.
    with tqdm(
        unit=" characters", unit_scale=True, disable=None, delay=1e-6, mininterval=0, miniters=1
    ) as bar:
        n_texts = 0
        for batch in batches:
            # The links may go to the same terminal.
            bar.clear()
            yield from batch
            n_texts += sum(source.offset == 0 for source, _ in batch)
            bar.set_description(f"Linked {n_texts:,} texts", refresh=False)
            bar.update(sum(len(source.text) for source, _ in batch))
        bar.leave = not sys.stdout.isatty()
