"""Links sets with one version of the package, in a subprocess, and keeps the links in the work folder.

A result is named by all that it depends on: the package's files, the weights, the list, texts and labels.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from benchmarks.accuracy.measures import Answers, answers_from
from benchmarks.sets.fields import FIELDS, UNSHIPPED_SETS, ListSet
from benchmarks.sets.lists import GoldText

ROOT = Path(__file__).resolve().parents[2]
_WORKER = Path(__file__).with_name("fields_worker.py")


def fingerprint(*parts: object) -> str:
    """A path stands for its contents."""
    total = sha256()
    for part in parts:
        if isinstance(part, Path):
            files = sorted(part.rglob("*")) if part.is_dir() else [part]
            for file in files:
                if file.is_file() and "__pycache__" not in file.parts:
                    total.update(bytes(file.relative_to(part)) + sha256(file.read_bytes()).digest())
        else:
            total.update(json.dumps(part).encode())
    return total.hexdigest()[:16]


def export_commit(commit: str, work: Path) -> Path:
    """A folder with the package as it was then."""

    def git(*arguments: str) -> bytes:
        return subprocess.run(["git", *arguments], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout

    tree = git("rev-parse", f"{commit}:spacy_el").decode().strip()
    if not (folder := work / f"code-{tree[:16]}").is_dir():
        with tarfile.open(fileobj=io.BytesIO(git("archive", commit, "spacy_el"))) as archive:
            archive.extractall(folder.with_suffix(".part"), filter="data")
        folder.with_suffix(".part").rename(folder)
    return folder


def unseen_matchers(folder: Path | None, sets: Sequence[str]) -> dict[str, Path]:
    """By field, from the `without` of train_matcher. Exits if one that the shipped judges saw is missing."""
    if folder is None:
        return {}
    files = folder.glob("*.safetensors")
    found = {field: file for file in files for field in file.stem.split("+") if field in FIELDS.values()}
    learned = {FIELDS[name] for name in sets if name not in UNSHIPPED_SETS}
    if missing := sorted(learned - found.keys()):
        sys.exit(f"{folder} has no judges without: {' '.join(missing)}")
    return found


@dataclass(frozen=True)
class Job:
    """With `labels`, the linker is fine-tuned first, and `dev` is what `fine-tune` scores itself on."""

    listed: ListSet
    labels: Sequence[GoldText] = ()
    matcher: Path | None = None
    dev: Sequence[GoldText] = ()


@dataclass(frozen=True)
class Links:
    """Sets of names have no `detected`."""

    given: Answers
    detected: Answers


@dataclass(frozen=True)
class Version:
    """`root` holds the package, and `work` its knowledge bases and results."""

    root: Path
    work: Path
    model: str | None = None

    @cached_property
    def _code(self) -> str:
        is_folder = self.model and Path(self.model).is_dir()
        return fingerprint(self.root / "spacy_el", Path(self.model) if is_folder else self.model)

    def run(self, jobs: Sequence[Job]) -> None:
        """Those that have no result yet."""
        self.work.mkdir(parents=True, exist_ok=True)
        orders = [order for order in map(self._order, jobs) if not Path(order["result"]).is_file()]
        # A process loads its matcher only once.
        for matcher in dict.fromkeys(order["matcher"] for order in orders):
            subprocess.run(
                [sys.executable, "-P", _WORKER],
                input=json.dumps([order for order in orders if order["matcher"] == matcher]).encode(),
                env=os.environ | {"PYTHONPATH": str(self.root.resolve())},
                check=True,
            )

    def links(self, job: Job) -> Links | None:
        """None if it has not run."""
        if not (path := Path(self._order(job)["result"])).is_file():
            return None
        stored = json.loads(path.read_text())
        return Links(answers_from(stored["given"]), answers_from(stored["detected"]))

    def kb(self, listed: ListSet) -> Path:
        return self.work / f"{listed.variant or listed.name}-kb"

    def _order(self, job: Job) -> dict:
        listed = job.listed
        inputs = {
            "code": self._code,
            "list": fingerprint(listed.source, listed.language, *filter(None, [listed.base])),
            "texts": [gold.text for gold in listed.texts],
            "spans": [list(gold.answers) for gold in listed.texts],
            "detect": not listed.is_names,
            "labels": [gold.as_labels() for gold in job.labels],
        }
        dev = [gold.as_labels() for gold in job.dev]
        return inputs | {
            "dev": dev,
            "source": str(listed.source),
            "language": listed.language,
            "model": self.model,
            "base": listed.base,
            "matcher": job.matcher and str(job.matcher),
            "kb": str(self.kb(listed)),
            "result": str(self.work / f"{listed.name}-{fingerprint(inputs, job.matcher, *dev)}.json"),
        }
