"""The output folder of a pretraining run."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from spacy_el.errors import UserError
from spacy_el.storage.folders import recover_folder, sole_writer
from spacy_el.storage.store import damaged, replacing


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint = path / "checkpoint"
        self.model_best = path / "model-best"
        self.model_last = path / "model-last"
        self.metrics = path / "metrics.jsonl"
        self.curves = path / "curves.png"
        self._folders = self.checkpoint, self.model_best, self.model_last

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
        # The records come last, as they tell a resumed run that the validation is done.
        _plot_curves(records, self.curves)
        with replacing(self.metrics) as scratch:
            scratch.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")


def _plot_curves(records: Sequence[dict[str, Any]], path: Path) -> None:
    """The training losses and the held-out scores, by step."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4))
    figure.subplots_adjust(left=0.06, right=0.98, bottom=0.13, top=0.91)
    steps = [record["step"] for record in records]
    panels = {"losses": "Training loss", "scores": "Held-out articles"}
    for axes, (group, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        # Counts, such as n_links, have no place among the shares.
        for name in [name for name in records[-1][group] if not name.startswith("n_")]:
            axes.plot(steps, [record[group].get(name) for record in records], marker=".", label=name)
        axes.set(title=title, xlabel="step", xlim=(0, None), ylim=(0, 1 if group == "scores" else None))
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=100)
