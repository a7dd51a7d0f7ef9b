"""The training step: accumulate the gradients of some micro-batches, then update."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spacy_el.errors import UserError
from spacy_el.model.batch import Batch
from spacy_el.model.kernels import compiling
from spacy_el.model.losses import LOSS_NAMES
from spacy_el.model.network import Network
from spacy_el.training.cluster import Cluster
from spacy_el.training.optimizer import Optimizer
from spacy_el.training.settings import Learning, Plan
from spacy_el.training.sharded_table import ShardedTable
from spacy_el.training.step import training_losses


class Trainer:
    """Moves the network to its device. The step is all its state, apart from the weights and the optimiser:
    the learning rate, the batches and the dropout all follow from it and the seed.
    """

    def __init__(self, network: Network, learning: Learning, plan: Plan, cluster: Cluster) -> None:
        if plan.accumulate_gradient % cluster.size:
            raise UserError(
                f"training.accumulate_gradient is {plan.accumulate_gradient}, which {cluster.size} processes "
                f"cannot share evenly. Make it a multiple of {cluster.size}."
            )
        self.network = network.to(cluster.device)
        self.learning, self.plan, self.cluster = learning, plan, cluster
        if cluster.size > 1:
            network.table = ShardedTable(network.table.weight, cluster)
        else:
            network.table.weight = network.table.weight.to(cluster.device)
        self.optimizer = Optimizer(network, learning, cluster)
        self.step = 0
        # Sums since the last validation: losses, steps, pieces and seconds.
        self.tally: defaultdict[str, float] = defaultdict(float)

    def agree_on_start(self) -> None:
        """Different machines may draw slightly different weights from one seed, or see different folders."""
        first_step = int(self.cluster.copy_from_first(torch.tensor([self.step], device=self.cluster.device)))
        if self.cluster.any(first_step != self.step):
            raise UserError(
                "The machines see different checkpoints. Put the output folder on a file system that they "
                "share, or copy its checkpoint folder from the first machine to the others."
            )
        for parameter in self.network.parameters():
            self.cluster.copy_from_first(parameter.data)

    def summary(self) -> dict[str, Any]:
        """The means since `tally` was last cleared."""
        tally = self.tally
        return {
            "step": self.step,
            "learn_rate": self.plan.learn_rate_at(self.step - 1),
            "losses": {name: tally[name] / tally["steps"] for name in LOSS_NAMES if name in tally},
            "gradient_norm": tally["gradient_norm"] / tally["steps"],
            "pieces": round(tally["pieces"]),
            "seconds": tally["seconds"],
            "pieces_per_second": tally["pieces"] / tally["seconds"],
            "waiting_share": tally["waited"] / tally["seconds"],
        }

    def batch_indices(self, n_steps: int) -> range:
        """This process's share of the micro-batches of the next steps."""
        size = self.plan.accumulate_gradient
        return range(self.step * size + self.cluster.rank, (self.step + n_steps) * size, self.cluster.size)

    def take_step(self, batches: Iterator[Batch], interrupted: Callable[[], bool] = lambda: False) -> bool:
        """Returns false, with the weights unchanged, if any process is interrupted on the way."""
        started = time.perf_counter()
        losses: dict[str, Tensor] = {}
        n_pieces, waited = 0, 0.0
        for index in self.batch_indices(1):
            if self.cluster.any(interrupted()):
                self.optimizer.discard_gradients()
                return False
            asked = time.perf_counter()
            batch = next(batches)
            waited += time.perf_counter() - asked
            n_pieces += len(batch.tags)
            for name, loss in self._backward(batch, index).items():
                losses[name] = losses.get(name, 0.0) + loss

        totals = self._totals(losses, n_pieces)
        norm = self.optimizer.step(self.plan.learn_rate_at(self.step), self.plan.grad_clip)
        self.step += 1
        seconds = time.perf_counter() - started
        for name, value in dict(totals, steps=1, gradient_norm=norm, seconds=seconds, waited=waited).items():
            self.tally[name] += value
        return True

    def _backward(self, batch: Batch, index: int) -> dict[str, Tensor]:
        device = self.cluster.device
        generator = (
            torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
        )
        # Dropout then depends on the micro-batch alone: not on the process, nor on where the run resumed.
        generator.manual_seed(int(np.random.SeedSequence([self.plan.seed, index]).generate_state(1)[0]))
        try:
            with compiling(self.plan.compile and device.type == "cuda"):
                losses = training_losses(self.network, batch)
            shares = torch.stack(list(losses.values())) / self.plan.accumulate_gradient
            shares.sum().backward()
        except torch.OutOfMemoryError:
            raise UserError(
                f"{device} has too little memory for {self.plan.texts_per_batch} texts at once. Start a new "
                "run with a lower pretrain.texts_per_batch, and a higher training.accumulate_gradient."
            ) from None
        self.network.table.collect_gradients()
        return dict(zip(losses, shares.detach(), strict=True))

    def _totals(self, losses: dict[str, Tensor], n_pieces: int) -> dict[str, float]:
        """The step's mean losses and its pieces, over all processes."""
        zero = torch.zeros((), device=self.cluster.device)
        values = torch.stack([*(losses.get(name, zero) for name in LOSS_NAMES), zero + n_pieces])
        totals = zip((*LOSS_NAMES, "pieces"), self.cluster.sum(values).tolist(), strict=True)
        return {name: total for name, total in totals if name in losses or name == "pieces"}
