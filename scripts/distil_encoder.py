"""Gives packed weights a small encoder: a student of what their large encoder and heads make of text.

The heads that read text are trained with it, also on the names that a recogniser has labelled in the corpora.
The scorer and the entities stay as they are. Run it again to go on from its checkpoint.
It needs torch 2.9 or later, for Muon.
"""

import argparse
import hashlib
import sys
import time
from contextlib import ExitStack, closing
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import torch
from distillation.losses import LOSS_WEIGHTS, distillation_losses
from distillation.texts import CorpusTexts, MixedBatches
from torch import nn

from spacy_el.convert.arrays import compile_corpus, open_own_kb
from spacy_el.convert.corpus_folder import read_manifest
from spacy_el.errors import UserError
from spacy_el.linking.archive import entities_file, read_archive, write_archive
from spacy_el.linking.linker import Linker
from spacy_el.model.encoders.bert import Encoder
from spacy_el.model.kernels import compiling
from spacy_el.model.network import Network
from spacy_el.storage.store import replacing
from spacy_el.training.cluster import choose_device
from spacy_el.training.pretrain.prefetching import load_batches
from spacy_el.training.settings import Plan
from spacy_el.training.step import mixed_precision

TRAINED_PARTS = ("encoder.student.", "shapes.", "cases.", "tagger.", "span_head.", "type_head.", "kind_head.")
MATRIX_RATE, OTHER_RATE, MATRIX_DECAY, WARMUP_SHARE = 4e-3, 1e-3, 0.02, 0.02
CHECKPOINT_STEPS = 250


def with_student(teacher: Network, width: int) -> Network:
    """A copy whose encoder is an untrained student. The two share their piece embeddings."""
    if teacher.encoder.student is not None:
        raise UserError("The teacher has a student already. Give weights that read with the large encoder.")
    network = deepcopy(teacher, {id(teacher.encoder): teacher.encoder})
    network.architecture = replace(teacher.architecture, student_width=width)
    network.encoder = Encoder(teacher.encoder.bert_settings, network.architecture)
    network.encoder.bert.embeddings = teacher.encoder.bert.embeddings
    return network


def fixed_settings(options: argparse.Namespace) -> dict[str, object]:
    """What a checkpoint belongs to. The number of steps may change."""
    return {
        "the teacher": hashlib.sha256(options.teacher.read_bytes()).hexdigest(),
        "the corpora": [read_manifest(path) for path in options.corpora],
        "--width": options.width,
        "--label-share": options.label_share,
    }


class Distillation:
    def __init__(self, student: Network, teacher: Network, options: argparse.Namespace) -> None:
        device, self.settings = choose_device(options.gpu_id), fixed_settings(options)
        self.student, self.teacher, self.device = student.to(device), teacher.to(device), device
        student.set_trainable(encoder=True, table=False)
        student.set_dropout(0.0)
        self.parameters = {
            name: value for name, value in student.named_parameters() if name.startswith(TRAINED_PARTS)
        }
        matrices = [part.weight for part in student.encoder.student.modules() if isinstance(part, nn.Linear)]
        others = [value for value in self.parameters.values() if id(value) not in map(id, matrices)]
        self.optimizers = [
            torch.optim.Muon(matrices, MATRIX_RATE, MATRIX_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, OTHER_RATE, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
        ]
        self.step = 0

    def train(self, source: MixedBatches, options: argparse.Namespace) -> None:
        schedule = Plan(max_steps=options.steps, learn_rate=1.0, warmup_share=WARMUP_SHARE)
        weights = torch.tensor(list(LOSS_WEIGHTS.values()), device=self.device)
        recent, started = [], time.perf_counter()
        self.student.train()
        self.teacher.eval()
        indices = range(self.step, options.steps)
        with closing(load_batches(source, indices, self.device, options.workers)) as batches:
            for batch in batches:
                with mixed_precision(self.device), compiling(self.device.type == "cuda"):
                    named = distillation_losses(self.student, self.teacher, batch, options.label_share)
                losses = torch.stack([named[name] for name in LOSS_WEIGHTS])
                (losses * weights).sum().backward()
                self._update(schedule.learn_rate_at(self.step))
                recent.append(losses.detach())
                if self.step % CHECKPOINT_STEPS == 0 or self.step == options.steps:
                    means = zip(LOSS_WEIGHTS, torch.stack(recent).mean(dim=0).tolist(), strict=True)
                    shown = ", ".join(f"{name} {mean:.4f}" for name, mean in means)
                    print(
                        f"Step {self.step}, after {time.perf_counter() - started:.0f} s: {shown}", flush=True
                    )
                    self.save(options.checkpoint)
                    recent.clear()

    def _update(self, rate_share: float) -> None:
        nn.utils.clip_grad_norm_(self.parameters.values(), 1.0)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = rate_share * optimizer.defaults["lr"]
            optimizer.step()
            optimizer.zero_grad()
        self.step += 1

    def save(self, path: Path) -> None:
        state = {
            "step": self.step,
            "settings": self.settings,
            "weights": {name: value.detach() for name, value in self.parameters.items()},
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            torch.save(state, scratch)

    def load(self, path: Path) -> None:
        state = torch.load(path, self.device, weights_only=True)
        if changed := [name for name, value in self.settings.items() if state["settings"][name] != value]:
            raise UserError(
                f"{path} is from a run that differs in {changed[0]}. Pass --overwrite to start again."
            )
        self.step = state["step"]
        self.student.load_state_dict(state["weights"], strict=False)
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)


def batch_source(teacher: Linker, options: argparse.Namespace) -> MixedBatches:
    tokenizer, work = teacher.network.tokenizer, options.checkpoint.parent
    corpora = [compile_corpus(path, open_own_kb(path), tokenizer, work) for path in options.corpora]
    texts = [CorpusTexts(corpus, teacher) for corpus in corpora]
    return MixedBatches(texts, options.batch_pieces, teacher.network.device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("teacher", type=Path, help="Packed weights that read with the large encoder.")
    parser.add_argument("corpora", nargs="+", type=Path, help="Converted texts, which get equal shares.")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--checkpoint", type=Path, required=True)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--batch-pieces", type=int, default=2**16)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--label-share", type=float, default=0.7, help="The recogniser's say in the tags.")
    parser.add_argument("--workers", type=int, default=-1, help="Processes that prepare batches.")
    parser.add_argument("--gpu-id", type=int, default=-1)
    parser.add_argument(
        "--overwrite", action="store_true", help="Start again, whatever the checkpoint holds."
    )
    parser.add_argument("--resume", dest="overwrite", action="store_false", help="The default.")
    options = parser.parse_args()
    if not hasattr(torch.optim, "Muon"):
        raise UserError(f"torch {torch.__version__} has no Muon optimiser. Install torch 2.9 or later.")
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    teacher = read_archive(options.teacher, str(options.teacher))
    student = with_student(teacher.network, options.width)
    distillation = Distillation(student, teacher.network, options)
    if options.checkpoint.exists() and not options.overwrite:
        distillation.load(options.checkpoint)
    if distillation.step < options.steps:
        distillation.train(batch_source(teacher, options), options)

    linker = Linker(student.cpu().eval(), teacher.catalog, temperature=teacher.temperature)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with replacing(options.output) as weights, ExitStack() as stack:
        entities = None
        if entities_file(options.teacher).is_file():
            entities = stack.enter_context(replacing(entities_file(options.output)))
        write_archive(linker, weights, compact=True, entities=entities)
    print(f"Wrote {options.output}: {options.output.stat().st_size:,} bytes.")


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"Error: {error}")
