"""`spacy-el convert wikipedia`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from spacy_el.cli import options
from spacy_el.commands.outputs import protect_inputs


def wikipedia(
    dumps: Annotated[
        list[str], typer.Argument(metavar="DUMP...", help="XML, SQL and JSONL files, folders or globs.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the shards and kb/.")],
    workers: Annotated[int, typer.Option(min=1, help="Worker processes. The output is the same.")] = 1,
    ner: Annotated[
        str | None,
        typer.Option(metavar="PIPELINE", help="Label unlinked names with a spaCy pipeline, or hf:MODEL."),
    ] = None,
    ner_share: Annotated[float, typer.Option(help="The share of the chunks that --ner labels.")] = 1.0,
    ner_share_jsonl: Annotated[
        float | None, typer.Option(help="That share for JSONL sources.", show_default="--ner-share")
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="The language of JSONL without a dump.", show_default="en"),
    ] = None,
    whole: Annotated[
        bool | None,
        typer.Option(
            "--whole/--partial",
            help="Whether the dump has every page, so that links to missing pages have no entity.",
            show_default="by the evidence",
        ),
    ] = None,
    min_links: Annotated[int, typer.Option(min=0, help="Keep entities with at least this many links.")] = 0,
    max_entities: Annotated[int | None, typer.Option(min=1, help="Keep the most linked entities.")] = None,
    entities: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep these titles or Wikidata ids, one a line.")
    ] = None,
    allow_truncated: Annotated[
        bool, typer.Option("--allow-truncated", help="Use the complete pages of a file that ends early.")
    ] = False,
    gpu_id: Annotated[int, typer.Option(min=-1, help="The GPU for --ner hf:MODEL; -1 is the CPU.")] = -1,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Convert a MediaWiki dump or linked JSONL to a corpus and a knowledge base. Run it again to resume."""
    from spacy_el.convert.corpus_folder import KB_FOLDER, MANIFEST_FILE, SHARDS_FOLDER
    from spacy_el.wikipedia.conversion.conversion_settings import ConversionSettings
    from spacy_el.wikipedia.conversion.stages import convert_wikipedia

    protect_inputs([output / name for name in (MANIFEST_FILE, SHARDS_FOLDER, KB_FOLDER)], [*dumps, entities])
    settings = ConversionSettings(
        ner,
        ner_share,
        whole,
        allow_truncated,
        min_links,
        max_entities,
        entities,
        ner_share_jsonl,
        language,
        gpu_id,
    )
    manifest = convert_wikipedia(dumps, output, settings, n_workers=workers, force=force)
    typer.echo("\n".join(_summary(manifest)))
    typer.echo(f"Wrote {output}. Its manifest.json counts what was kept and dropped.")


def _summary(manifest: dict[str, Any]) -> list[str]:
    text, entities = manifest["text"], manifest["entities"]
    lines = [
        f"{text.get('articles', 0):,} articles, {text.get('chunks', 0):,} chunks, "
        f"{manifest['links']['counted']:,} links, "
        f"{entities['kept']:,} entities, {entities['aliases']:,} aliases."
    ]
    if set(manifest["pages"]) != {"linked_text"}:
        lines += _coverage_summary(manifest["coverage"])
    if entities["own"]:
        lines.append(f"Ids in the JSONL that are no titles, and so have no URL: {entities['own']:,}.")
    lines += [
        f"{name} is truncated: only its complete pages were used." for name in manifest["truncated_sources"]
    ]
    lines += manifest["problems"]
    if not manifest["shards"]:
        lines.append("No article has text, so there is nothing to train on.")
    if n_skipped := sum(manifest["pages"].get(kind, 0) for kind in ("oversized", "too_deeply_nested")):
        lines.append(f"Oversized or too deeply nested pages skipped: {n_skipped:,}.")
    if n_missing := entities.get("listed_but_not_found"):
        examples = ", ".join(map(repr, entities["first_not_found"]))
        lines.append(
            f"Entries of --entities that name no entity of this dump: {n_missing:,}, such as {examples}."
        )
    if manifest["tokeniser"] == "xx":
        lines.append(
            f"spaCy has no tokeniser for '{manifest['language']}' here: used its multi-language one."
        )
    return lines


def _coverage_summary(coverage: dict[str, Any]) -> list[str]:
    share = coverage["share_of_redirects_with_a_page"]
    evidence = (
        f"it {'has' if coverage['has_main_page'] else 'lacks'} the main page, and "
        + ("has no redirects" if share is None else f"{share:.0%} of its redirects reach a page")
        if coverage["chosen_by"] == "evidence"
        else "as asked"
    )
    if coverage["is_whole"]:
        return [
            f"Read as a whole dump ({evidence}).",
            "Links to missing pages have no entity. Pass --partial to keep them.",
        ]
    return [
        f"Read as a partial dump ({evidence}).",
        "Links to missing pages keep their entity. Pass --whole to drop them.",
    ]
