"""Collects the subcommands. They import spaCy and torch only when run, so that `--help` is instant."""

import sys
import warnings

import typer

from spacy_el.cli import (
    convert_datasets,
    convert_wikipedia,
    download,
    entities,
    evaluate,
    fine_tune,
    kb,
    link,
    match,
    pretrain,
    serve,
)
from spacy_el.errors import UserError

app = typer.Typer(
    help="Entity linking for spaCy.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(link.link)
app.command()(match.match)
app.command()(serve.serve)
app.command()(evaluate.evaluate)
app.command()(download.download)
app.add_typer(kb.app, name="kb")
app.add_typer(entities.app, name="entities")
convert = typer.Typer(help="Turn a dump or a data set into DocBin files.", no_args_is_help=True)
app.add_typer(convert, name="convert")
convert.command()(convert_wikipedia.wikipedia)
convert.command()(convert_datasets.aida)
convert.command()(convert_datasets.tac)
convert.command()(convert_datasets.nif)
convert.command()(convert_datasets.wned)
convert.command("pubtator")(convert_datasets.pubtator)
convert.command("brat")(convert_datasets.brat)
convert.command("jsonl")(convert_datasets.jsonl)
app.command(context_settings=pretrain.CONTEXT_SETTINGS)(pretrain.pretrain)
app.command("fine-tune")(fine_tune.fine_tune)


def main() -> None:
    # A line of our source tells a user of the command line nothing.
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="spacy-el")
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"Error: {place}{error.strerror or error}")
