"""All that a run needs to continue. A checkpoint is the same for any number of processes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from spacy_el.compat import upgrade
from spacy_el.errors import UserError
from spacy_el.model.files import load_tensors, save_tensors
from spacy_el.storage.folders import replacing_folder
from spacy_el.storage.store import META_FILE, damaged, load_array, read_meta, save_blocks, write_meta
from spacy_el.training.cluster import Cluster
from spacy_el.training.pretrain.trainer import Trainer
from spacy_el.training.sharded_table import gathered_blocks

KIND, VERSION = "checkpoint", 1
_WEIGHTS_FILE, _OPTIMIZER_FILE = "weights.safetensors", "optimizer.safetensors"
_BLOCK_ROWS = 2**15


def save_checkpoint(path: Path, trainer: Trainer, settings: Mapping[str, Any]) -> None:
    """`settings` are the plain values that must not change on resuming. Every process must call this."""
    cluster, n_rows = trainer.cluster, len(trainer.network.table)
    if not cluster.leads:
        for share in _row_tensors(trainer).values():
            list(gathered_blocks(share, n_rows, cluster))
        return
    with reported_write(path), replacing_folder(path) as scratch:
        for name, share in _row_tensors(trainer).items():
            blocks = (block.numpy() for block in gathered_blocks(share, n_rows, cluster))
            save_blocks(scratch / name, blocks, (n_rows, *share.shape[1:]), "<f4")
        save_tensors(scratch / _WEIGHTS_FILE, trainer.network.state_dict())
        save_tensors(scratch / _OPTIMIZER_FILE, trainer.optimizer.state_dict())
        meta = {"step": trainer.step, "tally": trainer.tally, "settings": settings}
        write_meta(scratch / META_FILE, KIND, VERSION, meta)


@contextmanager
def reported_write(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:
        raise UserError(
            f"Could not write {path} ({error}). Any earlier one is intact. Make room for it beside the "
            "earlier one, and continue with --resume."
        ) from None


def check_resumable(path: Path, settings: Mapping[str, Any]) -> None:
    """Refuse, naming each difference, if the checkpoint was made with other settings."""
    saved = read_meta(path / META_FILE, KIND, VERSION)["settings"]
    changes = [
        f"{name} was {saved[name]!r} and is now {value!r}"
        for name, value in settings.items()
        if name in saved and saved[name] != value
    ]
    if changes:
        raise UserError(
            f"The run in {path.parent} cannot continue with other settings: {'; '.join(changes)}. "
            "Restore them, or start a new run in another folder."
        )


def load_checkpoint(path: Path, trainer: Trainer) -> None:
    meta = read_meta(path / META_FILE, KIND, VERSION)
    weights = load_tensors(path / _WEIGHTS_FILE)
    upgrade("weights", {"n_bert_layers": trainer.network.architecture.n_bert_layers}, weights)
    trainer.network.load_state_dict(weights)
    trainer.optimizer.load_state_dict(load_tensors(path / _OPTIMIZER_FILE))
    for name, share in _row_tensors(trainer).items():
        _read_rows(path / name, share, len(trainer.network.table), trainer.cluster)
    trainer.step, trainer.tally = meta["step"], defaultdict(float, meta["tally"])


def _row_tensors(trainer: Trainer) -> dict[str, Tensor]:
    moments = {f"table_{name}.npy": value for name, value in trainer.optimizer.row_state.items()}
    return {"table.npy": trainer.network.table.weight, **moments}


def _read_rows(path: Path, share: Tensor, n_rows: int, cluster: Cluster) -> None:
    """Mapped, and copied in blocks, so that a table of many gigabytes is never in memory twice."""
    stored, shape = load_array(path), (n_rows, *share.shape[1:])
    if stored.shape != shape:
        raise damaged(path, f"its shape is {stored.shape}, not {shape}")
    rows = torch.from_numpy(stored)[cluster.rank :: cluster.size]
    for block, stored_block in zip(share.split(_BLOCK_ROWS), rows.split(_BLOCK_ROWS), strict=True):
        block.copy_(stored_block)
