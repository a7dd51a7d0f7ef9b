"""The output folder of a pretraining run."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spacy_el.errors import UserError
from spacy_el.storage.folders import recover_folder, sole_writer
from spacy_el.storage.store import damaged, replacing


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint"

    @property
    def model_best(self) -> Path:
        return self.path / "model-best"

    @property
    def model_last(self) -> Path:
        return self.path / "model-last"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def curves(self) -> Path:
        return self.path / "curves.png"

    @contextmanager
    def claimed(self, *, resume: bool, overwrite: bool) -> Iterator[None]:
        """Keep other runs out, and refuse to touch an earlier one unless asked. Nothing is deleted yet."""
        self.path.mkdir(parents=True, exist_ok=True)
        with sole_writer(self.path, inside=True):
            for folder in self._folders:
                recover_folder(folder)
            found = [entry.name for entry in (*self._folders, self.metrics, self.curves) if entry.exists()]
            if found and not overwrite and not (resume and self.checkpoint.exists()):
                advice = (
                    "Pass --resume to continue it,"
                    if self.checkpoint.exists()
                    else "It has no checkpoint. Pass"
                )
                raise UserError(
                    f"{self.path} already holds a run ({', '.join(found)}). {advice} --overwrite to "
                    "replace it, or choose another folder."
                )
            yield

    def clear(self) -> None:
        """Delete an earlier run, and nothing else that the folder holds."""
        for folder in self._folders:
            if folder.exists():
                shutil.rmtree(folder)
        self.metrics.unlink(missing_ok=True)
        self.curves.unlink(missing_ok=True)

    def read_metrics(self) -> list[dict[str, Any]]:
        """One record for each validation so far."""
        if not self.metrics.exists():
            return []
        try:
            return [json.loads(line) for line in self.metrics.read_text(encoding="utf-8").splitlines()]
        except ValueError as error:
            raise damaged(self.metrics, error) from None

    def write_metrics(self, records: Sequence[dict[str, Any]]) -> None:
        with replacing(self.metrics) as scratch:
            scratch.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")

    @property
    def _folders(self) -> tuple[Path, ...]:
        return self.checkpoint, self.model_best, self.model_last
