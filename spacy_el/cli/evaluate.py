"""`spacy-el evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from spacy_el.cli import entities, options
from spacy_el.cli.fine_tune import read_annotated
from spacy_el.commands.outputs import protect_inputs
from spacy_el.errors import UserError


def evaluate(
    pipeline: Annotated[
        str, typer.Argument(metavar="PIPELINE", help='A folder, a package, "starter" or "multilingual".')
    ],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Annotated texts, as `fine-tune` takes them.")],
    aliases: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE", help="Candidates for the gold spans: PPRforNED, YAGO means, p(e|m) or a KB."
        ),
    ] = None,
    redirects: Annotated[
        Path | None, typer.Option(metavar="TSV", help="Count an old title and its current one as the same.")
    ] = None,
    restrict: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Link only to the entities listed here.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="JSON", help="Write the figures here.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="HTML", help="Write a page of the errors in their context here.")
    ] = None,
    kb: options.Kb = None,
    gpu_id: options.Gpu = -1,
    language: options.Language = None,
    encoding: options.Encoding = None,
) -> None:
    """Score a pipeline on gold documents, on the given spans and end to end."""
    from spacy_el.commands.loading import load_pipeline, warn_if_nothing_is_detected
    from spacy_el.convert.given_candidates import attach_candidates
    from spacy_el.evaluation.metrics import compute_metrics, format_metrics
    from spacy_el.evaluation.outcomes import run_pipeline
    from spacy_el.evaluation.report import render_report
    from spacy_el.pipeline.thinc_model import shim_of
    from spacy_el.readers.redirects import Reconciler, read_redirects

    _check_outputs(output, report, [Path(pipeline), data, aliases, redirects, restrict, kb])
    table = read_redirects(redirects)
    nlp, linker = load_pipeline(pipeline, kb, gpu_id, language=language)
    warn_if_nothing_is_detected(nlp, linker)
    references = read_annotated(data, nlp)
    if aliases is not None:
        attach_candidates(references, aliases)
    if restrict is not None:
        entities.restrict(linker, restrict)
    reconcile = Reconciler(table, shim_of(linker.model).loaded().catalog)
    documents = list(run_pipeline(nlp, linker, references, reconcile))
    metrics = compute_metrics(documents, reconcile)
    typer.echo(summary := format_metrics(metrics))
    outcomes = (outcome for document in documents for outcome in document.outcomes)
    if unknown := [outcome.gold for outcome in outcomes if outcome.has_entity and outcome.frequency is None]:
        typer.echo(
            f"{len(unknown):,} of {metrics['n_linked_mentions']:,} labels, such as {unknown[0]!r}, are no "
            "entity of the linker.",
            err=True,
        )
    if output is not None:
        _write(output, json.dumps(metrics, indent=2) + "\n")
    if report is not None:
        _write(report, render_report(documents, summary))


def _check_outputs(output: Path | None, report: Path | None, inputs: list[Path | None]) -> None:
    for path in filter(None, (output, report)):
        if path.is_dir():
            raise UserError(f"{path} is a folder. Give the name of the file to write.")
    if output and report and output.resolve() == report.resolve():
        raise UserError(f"--output and --report are both {output}. Give each a file of its own.")
    files = [file for path in filter(None, inputs) for file in _files_read(path)]
    protect_inputs([output, report], files)


def _files_read(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Figures and reports are often kept at the top of a pipeline's or a corpus's folder.
    results = {*path.glob("*.json"), *path.glob("*.html")} - {path / "meta.json", path / "manifest.json"}
    return [file for file in path.rglob("*") if file not in results]


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
