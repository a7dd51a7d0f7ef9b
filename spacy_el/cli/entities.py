"""`spacy-el entities`: each edit and its inverse, in bulk, and new versions of lists."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from spacy_el.cli import options
from spacy_el.commands.outputs import protect_inputs
from spacy_el.errors import UserError
from spacy_el.kb.names import fold
from spacy_el.readers.column_maps import FIELDS, parse_columns
from spacy_el.readers.edit_lists import Pair, read_aliases, read_merges
from spacy_el.readers.entity_lists import read_entities, read_keys
from spacy_el.storage.folders import recover_folder, sole_writer

if TYPE_CHECKING:
    from spacy_el.pipeline.component import EntityLinkerPT

app = typer.Typer(help="Change a pipeline's entities in bulk, without training.", no_args_is_help=True)

Pipeline = Annotated[str, typer.Argument(metavar="PIPELINE", help='A folder, a package, or "starter".')]
Edit = Callable[["EntityLinkerPT", Path], str]
_KEYS, _ALIASES = 'One id a line, or a table with an "id".', 'A table with "id" and "alias".'


def _command_with_file(file_help: str) -> Callable[[Edit], Edit]:
    """Makes a command of a function that applies a file to a linker, and says what it did."""

    def register(edit: Edit) -> Edit:
        @app.command(edit.__name__.replace("_", "-"), help=edit.__doc__)
        def command(
            pipeline: Pipeline,
            file: Annotated[Path, typer.Argument(metavar="FILE", help=file_help)],
            output: options.OutputFolder,
            encoding: options.Encoding = None,
            force: options.Force = False,
        ) -> None:
            with _editing(pipeline, [file], output, force) as linker:
                done = edit(linker, file)
            typer.echo(f"{output}: {done}")

        return edit

    return register


@app.command()
def add(
    pipeline: Pipeline,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A table: id, name, aliases, description and more.")
    ],
    output: options.OutputFolder,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Add entities, or bring removed ones back. Known ones keep the fields that the file leaves empty."""
    entities = read_entities(file, columns=parse_columns(columns))
    with _editing(pipeline, [file], output, force) as linker, _at(str(file)):
        for entity in entities:
            fields = {field: value for field, value in entity._asdict().items() if value and field in FIELDS}
            linker.add_entity(entity.key, **fields)
    typer.echo(f"{output}: entities added: {len(entities):,}")


@_command_with_file(_KEYS)
def remove(linker: "EntityLinkerPT", file: Path) -> str:
    """Stop linking to the listed entities."""
    return f"entities removed: {_apply_to_keys(linker.remove_entity, linker, file):,}"


@_command_with_file(_ALIASES)
def alias(linker: "EntityLinkerPT", file: Path) -> str:
    """Give entities that exist more names."""
    return f"aliases added: {_apply(linker.add_alias, read_aliases(file)):,}"


@_command_with_file(_ALIASES)
def remove_alias(linker: "EntityLinkerPT", file: Path) -> str:
    """Take names from entities, whether an edit or the knowledge base gave them."""
    # A second removal of a name would fail, or take more than the file's `alias` gave.
    pairs = {(pair.key, fold(pair.value)): pair for pair in read_aliases(file)}
    return f"aliases removed: {_apply(linker.remove_alias, pairs.values()):,}"


@_command_with_file('A table with "id" and "into".')
def merge(linker: "EntityLinkerPT", file: Path) -> str:
    """Make twins one entity: each id is linked as its "into" from now on."""
    return f"entities merged: {_apply(linker.merge_entities, read_merges(file)):,}"


@_command_with_file(_KEYS)
def unmerge(linker: "EntityLinkerPT", file: Path) -> str:
    """Make merged entities their own again. The file that merged them will do."""
    return f"entities unmerged: {_apply_to_keys(linker.unmerge_entity, linker, file):,}"


@_command_with_file(_KEYS)
def restrict(linker: "EntityLinkerPT", file: Path) -> str:
    """Link only to the listed entities."""
    keys = read_keys(file)
    with _at(str(file)):
        linker.restrict_to(keys)
    if unknown := [key for key in keys if not linker.has_entity(key)]:
        typer.echo(
            f"{file}: {len(unknown):,} of {len(keys):,} ids, such as {unknown[0]!r}, are not entities of the "
            "pipeline. `spacy-el entities add` can add them.",
            err=True,
        )
    return f"restricted to a list of {len(keys):,}"


@app.command()
def unrestrict(pipeline: Pipeline, output: options.OutputFolder, force: options.Force = False) -> None:
    """Link to all entities again, except removed ones."""
    with _editing(pipeline, [], output, force) as linker:
        linker.restrict_to(None)
    typer.echo(f"{output}: not restricted")


@app.command()
def update(
    pipeline: Pipeline,
    lists: Annotated[
        list[Path],
        typer.Argument(metavar="LIST...", help="The newest version of each of the pipeline's lists."),
    ],
    output: options.OutputFolder,
    columns: options.Columns = None,
    id_prefix: options.IdPrefix = None,
    join: options.Join = None,
    joins: options.Joins = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Replace the pipeline's lists, and keep what fine-tuning and edits taught about the rest."""
    from spacy_el.commands.join_reports import summary, write_report
    from spacy_el.commands.joining import JoinOptions
    from spacy_el.commands.list_updating import update_lists
    from spacy_el.pipeline.thinc_model import shim_of

    # Windows cannot delete the files that the updated linker still maps.
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        _editing(pipeline, lists, output, force) as linker,
    ):
        shim, folder = shim_of(linker.model), Path(scratch, "kb")
        updated, changes, report = update_lists(
            shim.loaded(),
            lists,
            parse_columns(columns),
            folder,
            pipeline=Path(pipeline),
            joining=JoinOptions(join, joins),
            id_prefix=id_prefix,
            force=force,
        )
        shim.hold(updated)
    if write_report(report, output):
        changes.append(summary(report, output))
    typer.echo("\n  ".join([f"{output}: updated", *changes]))


def _apply_to_keys(edit: Callable[[str], None], linker: "EntityLinkerPT", file: Path) -> int:
    """Once for all ids that mean the same, with twins before the entities that they were merged into."""
    from spacy_el.entities.editing import subject_of
    from spacy_el.pipeline.thinc_model import shim_of

    catalog, keys = shim_of(linker.model).loaded().catalog, read_keys(file)
    subjects = dict.fromkeys(subject_of(catalog, key) for key in keys)
    with _at(str(file)):
        for key in sorted(subjects, key=lambda key: key == catalog.canonical(key)):
            edit(key)
    return len(keys)


def _apply(edit: Callable[[str, str], None], pairs: Collection[Pair]) -> int:
    for where, key, value in pairs:
        with _at(where):
            edit(key, value)
    return len(pairs)


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


@contextmanager
def _editing(pipeline: str, files: Sequence[Path], output: Path, force: bool) -> Iterator["EntityLinkerPT"]:
    """Saves only when every edit has succeeded, and keeps other writers out from loading until then."""
    from spacy_el.commands.export import pipeline_parts, replacing_pipeline
    from spacy_el.commands.loading import load_pipeline
    from spacy_el.commands.replacing import refuse_emptier_pipeline

    source = recover_folder(Path(pipeline))
    in_place = (source / "config.cfg").is_file() and source.resolve() == output.resolve()
    with sole_writer(output, inside=True) if in_place else replacing_pipeline(output) as scratch:
        nlp, linker = load_pipeline(pipeline)
        protect_inputs(pipeline_parts(output, nlp), [*files, source])
        try:
            yield linker
        except UserError as error:
            raise UserError(f"{error} Nothing was written.") from None
        if not (in_place or force):
            refuse_emptier_pipeline(output, (nlp, linker))
        if scratch is None:
            # Nothing else has changed, and the pipeline's own folder never goes away.
            linker.to_disk(output / linker.name)
        else:
            nlp.to_disk(scratch)
