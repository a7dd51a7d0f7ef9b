"""`spacy-el kb`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from spacy_el.cli import options
from spacy_el.errors import UserError
from spacy_el.readers.column_maps import parse_columns

app = typer.Typer(help="Build a knowledge base, or look into one.", no_args_is_help=True)

# Each takes about 0.4 GB.
_MAX_DEFAULT_WORKERS = 16


@app.command()
def build(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="SOURCE...",
            help="Wikimedia's tables, lists (tables, JSON, OBO, OWL, SKOS, a spaCy KB), built folders.",
        ),
    ],
    output: options.OutputFolder,
    base: Annotated[
        str | None,
        typer.Option(
            metavar="starter|PIPELINE", help="Start from this linker's entities and what it counted."
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="PIPELINE", help="The weights that will use it.", show_default="--base, or by language"
        ),
    ] = None,
    min_popularity: Annotated[
        float, typer.Option(metavar="N", min=0, help="Leave out less popular entities that nothing links to.")
    ] = 0,
    meaning: Annotated[
        bool, typer.Option("--meaning/--no-meaning", help="Search the names of lists by meaning too.")
    ] = True,
    work: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the parsed tables here, for further builds.")
    ] = None,
    columns: options.Columns = None,
    id_prefix: options.IdPrefix = None,
    join: options.Join = None,
    joins: options.Joins = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Worker processes.", show_default="one a core, up to 16")
    ] = None,
    language: options.Language = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Build a knowledge base, with no training. Run it again to resume."""
    from spacy_el.commands.joining import JoinOptions
    from spacy_el.commands.kb_building import BuildOptions, build_kb_folder
    from spacy_el.pipeline.weights import MULTILINGUAL, STARTER
    from spacy_el.workers import n_cores

    settings = BuildOptions(
        base=base,
        model=model,
        min_popularity=min_popularity,
        meaning=meaning,
        work=work,
        columns=parse_columns(columns),
        id_prefix=id_prefix,
        joining=JoinOptions(join, joins),
        n_workers=workers or min(n_cores(), _MAX_DEFAULT_WORKERS),
        language=language,
        force=force,
    )
    kb = build_kb_folder(sources, output, settings, lambda line: typer.echo(line, err=True))
    weights = None if (model or base) in (STARTER, MULTILINGUAL) else model or base
    flags = ["--kb", str(output), *(["--model", weights] if weights else [])]
    config = {"kb": str(output)} | ({"weights": weights} if weights else {})
    typer.echo(
        f"{output} holds {len(kb):,} entities and {kb.meta['n_aliases']:,} names. Use it with\n"
        f"  spacy-el link FILE {shlex.join(flags)}\n"
        f'  nlp.add_pipe("entity_linker_pt", config={json.dumps(config, ensure_ascii=False)})'
    )


@app.command()
def show(
    key: Annotated[str, typer.Argument(metavar="ID", help="A key, a title, a URL or a Wikidata id.")],
    kb: options.Kb = None,
    model: options.Model = None,
) -> None:
    """Print what is known of an entity, as JSON."""
    from spacy_el.catalog.suggestions import nearest_ids
    from spacy_el.commands.loading import load_pipeline
    from spacy_el.pipeline.thinc_model import shim_of

    _, linker = load_pipeline(model, kb=kb)
    entity = linker.get_entity(key)
    if entity is None:
        nearest = ", ".join(nearest_ids(shim_of(linker.model).loaded().catalog, key))
        remedy = f"The nearest are: {nearest}" if nearest else "Look for it with `spacy-el kb search`."
        raise UserError(f'No entity has the id "{key}". {remedy}')
    typer.echo(json.dumps(dict(entity), indent=2, ensure_ascii=False))


@app.command()
def search(
    query: Annotated[list[str], typer.Argument(metavar="QUERY", help="A name or an id.")],
    kb: options.Kb = None,
    model: options.Model = None,
    limit: Annotated[int, typer.Option(min=1, help="The most entities to print.")] = 10,
) -> None:
    """Print the entities that best match a name: id, score, name and description, between tabs."""
    from spacy_el.commands.loading import load_pipeline

    _, linker = load_pipeline(model, kb=kb)
    matches = linker.search(" ".join(query), limit=limit)
    for key, score in matches:
        entity = linker.get_entity(key)
        assert entity is not None
        cells = (key, f"{score:.2f}", entity.name, entity.description)
        typer.echo("\t".join(" ".join(cell.split()) for cell in cells))
    if not matches:
        typer.echo("No entity matches.", err=True)
