"""`spacy-el convert aida|tac|nif|wned|pubtator|brat|jsonl`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from spacy_el.cli import options
from spacy_el.commands.outputs import output_stream, protect_inputs
from spacy_el.errors import UserError
from spacy_el.kb.comparing import losses, refuse_losses
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.language_tags import asked_language
from spacy_el.readers.annotated import AnnotatedText
from spacy_el.readers.annotated_jsonl import read_jsonl
from spacy_el.readers.brat import read_brat
from spacy_el.readers.problems import Problems
from spacy_el.readers.pubtator import read_pubtator
from spacy_el.readers.text_files import stem_of

_PROBLEMS_SHOWN = 10

Reader = Callable[[Path, Problems], Iterable[AnnotatedText]]
Language = Annotated[
    str,
    typer.Option(metavar="CODE", help="The language whose spaCy tokenizer to use.", callback=asked_language),
]


def _sources(description: str) -> Any:
    return typer.Argument(metavar="SOURCE...", help=description)


def aida(
    sources: Annotated[
        list[Path], _sources("The dataset TSV, the annotations TSV with CoNLL-2003, or their folder.")
    ],
    output: options.OutputFolder,
    redirects: Annotated[
        Path | None, typer.Option(metavar="TSV", help="Give entities their current titles from this table.")
    ] = None,
    candidates: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Store each mention's candidates, as from PPRforNED.")
    ] = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Convert AIDA CoNLL-YAGO, or another set in its layout such as KORE50."""
    from spacy_el.readers.aida import read_aida

    splits = read_aida(sources)
    inputs = [*sources, redirects, candidates]
    _write(splits, inputs, output, Problems(), redirects=redirects, candidates=candidates, force=force)


def tac(
    sources: Annotated[list[Path], _sources("Files or folders with the queries, links, documents and KB.")],
    output: options.OutputFolder,
    folds: Annotated[
        int | None, typer.Option(metavar="K", help="Also split the training queries for cross-validation.")
    ] = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Convert TAC-KBP entity linking queries and their knowledge base."""
    from spacy_el.convert.folds import cross_validation_splits
    from spacy_el.convert.listed_kb import tac_kb, write_tac_tables
    from spacy_el.readers.tac import read_tac

    problems = Problems()
    data = read_tac(sources, problems)
    splits = dict(data.splits)
    if folds is not None:
        if "train" not in splits and len(splits) > 1:
            raise UserError(
                f"--folds needs one file of training queries, not {', '.join(splits)}. Give one year."
            )
        splits |= cross_validation_splits(splits.get("train", next(iter(splits.values()))), folds)
    protect_inputs([output / "entities.txt", output / "tac-ids.tsv"], sources)
    _write(
        splits, sources, output, problems, kb=tac_kb(data.entities) if data.entities else None, force=force
    )
    if data.entities:
        write_tac_tables(data.entities, output)
    else:
        typer.echo("No <knowledge_base> file is among the sources, so entities keep their TAC ids.", err=True)


def nif(
    sources: Annotated[list[Path], _sources("Files in Turtle, or another RDF syntax.")],
    output: options.OutputFolder,
    language: Language = "en",
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Convert data sets in the NLP Interchange Format."""
    from spacy_el.readers.nif import read_nif

    problems = Problems()
    _write(_read_each(sources, read_nif, problems), sources, output, problems, language=language, force=force)


def wned(
    sources: Annotated[list[Path], _sources("XML files that lie beside RawText, or their folders.")],
    output: options.OutputFolder,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Convert MSNBC, AQUAINT, ACE 2004 and other sets in the WNED layout."""
    from spacy_el.readers.wned import annotations_file, read_wned

    problems = Problems()
    files = [annotations_file(source) for source in sources]
    _write(_read_each(files, read_wned, problems), files, output, problems, force=force)


def _command_with_list(
    read: Reader, about: str, sources_help: str, *, has_prefixes: bool
) -> Callable[..., None]:
    """Converts texts that may link a user's list. With `has_prefixes`, an id may start with its database."""

    def command(
        sources: Annotated[list[Path], _sources(sources_help)],
        output: options.OutputFolder,
        entities: Annotated[
            Path | None,
            typer.Option(metavar="FILE", help="Your own entities: CSV, JSONL, OBO or SKOS. Writes DIR/kb."),
        ] = None,
        language: Language = "en",
        encoding: options.Encoding = None,
        force: options.Force = False,
    ) -> None:
        from spacy_el.convert.listed_kb import listed_kb, report_unlisted, with_listed_ids

        problems, kb = Problems(), None
        splits = _read_each(sources, read, problems)
        if entities is not None:
            kb = listed_kb(entities, language)
            if has_prefixes:
                splits = with_listed_ids(splits, kb)
            for source, texts in zip(sources, splits.values(), strict=True):
                report_unlisted(texts, kb, source, problems)
        _write(splits, [*sources, entities], output, problems, language=language, kb=kb, force=force)

    command.__doc__ = about
    return command


pubtator = _command_with_list(
    read_pubtator,
    "Convert NCBI Disease, BC5CDR, MedMentions and other sets in the PubTator layout.",
    "PubTator files.",
    has_prefixes=True,
)
brat = _command_with_list(
    read_brat,
    "Convert brat's spans, with their normalisations as entities.",
    "Folders of .txt and .ann files.",
    has_prefixes=True,
)
jsonl = _command_with_list(
    read_jsonl,
    "Convert your own annotated text, or ZELDA's.",
    "JSON of spacy-el, Label Studio, Prodigy, doccano or ZELDA.",
    has_prefixes=False,
)


def _read_each(files: Sequence[Path], read: Reader, problems: Problems) -> dict[str, list[AnnotatedText]]:
    splits = {}
    for file in files:
        if (name := stem_of(file)) in splits:
            raise UserError(f"{file} and an earlier source would both become {name}.spacy. Rename one.")
        splits[name] = list(read(file, problems))
        if not splits[name]:
            raise UserError(f"{file} holds no documents in this format. Check the path and the command.")
    return splits


def _write(
    splits: Mapping[str, Sequence[AnnotatedText]],
    inputs: Sequence[Path | None],
    output: Path,
    problems: Problems,
    *,
    force: bool,
    kb: KnowledgeBase | None = None,
    **settings: Any,
) -> None:
    from spacy_el.convert.datasets import write_splits

    protect_inputs([output / "problems.txt", *(output / f"{name}.spacy" for name in splits)], inputs)
    if kb is not None:
        protect_inputs([output / "kb"], inputs)
        # Not mapped, as Windows could then not replace it.
        if not force and (old := KnowledgeBase.open_if_whole(output / "kb", in_memory=True)) is not None:
            remedy = "Check the list, or give another folder."
            refuse_losses(f"Replacing {output / 'kb'}", losses(old, kb), remedy)
    for written in write_splits(splits, output, force=force, **settings):
        typer.echo(written)
    if kb is not None:
        kb.save(output / "kb")
        typer.echo(f"{output / 'kb'}: {len(kb):,} entities")
    shown, every = list(problems.lines(_PROBLEMS_SHOWN)), list(problems.lines())
    if len(every) > len(shown):
        with output_stream(output / "problems.txt") as stream:
            stream.write("\n".join(every) + "\n")
        shown.append(f"All are listed in {output / 'problems.txt'}.")
    for line in shown:
        typer.echo(line, err=True)
