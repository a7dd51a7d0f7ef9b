"""Runs the jobs of `fields_runs` with whichever spacy_el is on the path, which may be an old release.

So it imports nothing of this repository, and keeps to the documented interface, except to swap the matcher.
"""

import json
import runpy
import shutil
import sys
import time
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import spacy

FACTORY = "entity_linker_pt"


def command(*arguments: object, output=sys.stderr) -> None:
    """`spacy-el`, in this process: starting another takes longer than most jobs."""
    with patch("sys.argv", ["spacy-el", *map(str, arguments)]), redirect_stdout(output):
        try:
            runpy.run_module("spacy_el", run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise


def option(name: str, value: str | None) -> list[str]:
    return [name, value] if value else []


def build(source: Path | str, kb: Path, language: str, model: str | None, base: str | None = None) -> None:
    options = *option("--model", model), *option("--base", base)
    command("kb", "build", source, "-o", kb, "--language", language, "--workers", 1, *options)


def current_kb(job: dict) -> Path:
    """It is built again for other code or another list."""
    kb, wanted = Path(job["kb"]), json.dumps({"code": job["code"], "list": job["list"]})
    stamp = kb.with_suffix(".json")
    if not (kb.is_dir() and stamp.is_file() and stamp.read_text() == wanted):
        shutil.rmtree(kb, ignore_errors=True)
        build(job["source"], kb, job["language"], job["model"], job["base"])
        stamp.write_text(wanted)
    return kb


def written(path: Path, records: list[dict]) -> Path:
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def fine_tune(job: dict, kb: Path, scratch: Path) -> str:
    options = ["--kb", kb, "-o", scratch / "tuned", *option("--model", job["model"])]
    if job["dev"]:
        options += ["--dev", written(scratch / "dev.jsonl", job["dev"])]
    try:
        command("fine-tune", written(scratch / "labels.jsonl", job["labels"]), *options)
    except SystemExit:
        # It also fails where it has saved a pipeline that scores worse, which is what is to be measured.
        if not (scratch / "tuned/config.cfg").is_file():
            raise
    return str(scratch / "tuned")


def link_given(job: dict, model: str | None, kb: str | None) -> list[list[list]]:
    if kb is None:
        nlp = spacy.load(model)
    else:
        try:
            nlp = spacy.blank(job["language"])
        except ImportError:  # Some tokenizers need a further package.
            nlp = spacy.blank("xx")
        nlp.add_pipe(FACTORY, config={"kb": kb, "weights": model})
    docs = [nlp.make_doc(text) for text in job["texts"]]
    spans = [list(map(tuple, spans)) for spans in job["spans"]]
    return [
        [[link.start, link.end, link.entity, link.score, *dict(link.candidates[:1])] for link in links]
        for links in nlp.get_pipe(FACTORY).link_spans(docs, spans)
    ]


def link_detected(job: dict, model: str | None, kb: str | None, scratch: Path) -> list[list[list]]:
    texts = written(scratch / "texts.jsonl", [{"text": text} for text in job["texts"]])
    with (linked := scratch / "linked.jsonl").open("w", encoding="utf-8") as output:
        command(
            "link", texts, "--format", "jsonl", *option("--model", model), *option("--kb", kb), output=output
        )
    return [
        [[mention[field] for field in ("start", "end", "entity", "score")] for mention in record["mentions"]]
        for record in map(json.loads, linked.read_bytes().splitlines())
    ]


def run(job: dict) -> dict:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        if job["matcher"]:
            stack.enter_context(patch("spacy_el.model.matcher.WEIGHTS_PATH", Path(job["matcher"])))
        model, kb = job["model"], str(current_kb(job))
        if job["labels"]:
            model, kb = fine_tune(job, Path(kb), scratch), None
        return {
            "given": link_given(job, model, kb),
            "detected": link_detected(job, model, kb, scratch) if job["detect"] else [],
        }


if __name__ == "__main__":
    for job in json.load(sys.stdin):
        start, result = time.process_time(), Path(job["result"])
        result.with_suffix(".part").write_text(json.dumps(run(job)))
        result.with_suffix(".part").replace(result)
        print(f"{result.stem}: {time.process_time() - start:.0f} CPU seconds", file=sys.stderr, flush=True)
