"""One update of the network and its entity table, under one gradient clip."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from spacy_el.errors import UserError
from spacy_el.model.network import Network
from spacy_el.training.cluster import Cluster
from spacy_el.training.row_optimizers import BETAS, EPSILON, LazyAdam, RowRmsProp
from spacy_el.training.settings import Learning

# Rows updated at once, by whether they are on a GPU. This bounds the temporary copies.
_BLOCK_ROWS = {False: 1024, True: 2**18}
# The heads that can memorise entities. The mention head only loses by decay.
_DECAYED = ("span_head.", "title_projection.", "description_projection.", "context_projection.", "ranker.")


class Optimizer:
    """Make it once the network is on its device. It freezes the parts that `learning` does not train.

    A trained table in half precision becomes single precision: small updates would round to nothing.
    """

    def __init__(self, network: Network, learning: Learning, cluster: Cluster | None = None) -> None:
        network.set_trainable(
            encoder=learning.train_encoder, table=learning.train_table, tagger=learning.train_tagger
        )
        self.table = network.table
        self.learning = learning
        self.cluster = cluster or Cluster()
        self.n_steps = 0
        self.parameters = {name: value for name, value in network.named_parameters() if value.requires_grad}
        members: dict[tuple[float, float], list[Tensor]] = {}
        for name, value in self.parameters.items():
            scale = learning.encoder_rate_scale if name.startswith("encoder.") else learning.head_rate_scale
            decay = learning.weight_decay if name.startswith(_DECAYED) and value.dim() > 1 else 0.0
            members.setdefault((scale, decay), []).append(value)
        groups = [
            {"params": params, "scale": scale, "weight_decay": decay}
            for (scale, decay), params in members.items()
        ]
        self.dense = torch.optim.AdamW(groups, betas=BETAS, eps=EPSILON, fused=True)
        self.sparse: LazyAdam | RowRmsProp | None = None
        if learning.train_table:
            self.table.weight = self.table.weight.float()
            self.sparse = (LazyAdam if learning.table_optimizer == "adam" else RowRmsProp)(self.table.weight)

    @property
    def row_state(self) -> dict[str, Tensor]:
        """The tensors that have an entry for each row of the table's `weight`."""
        return self.sparse.state if self.sparse else {}

    @torch.no_grad()
    def step(self, learn_rate: float, grad_clip: float) -> float:
        """Update, clear the gradients and return their norm before clipping."""
        rows, row_gradients = self.table.take_gradients()
        self.cluster.sum_gradients(list(self.parameters.values()))
        gradients = [value.grad for value in self.parameters.values() if value.grad is not None]
        dense_norm = torch.nn.utils.get_total_norm(gradients)
        table_square = self.cluster.sum(torch.linalg.vector_norm(row_gradients, dim=1).square().sum())
        norm = (dense_norm.square() + table_square.to(dense_norm.device)).sqrt().item()
        if not math.isfinite(norm):
            self.dense.zero_grad()
            raise UserError(
                f"The gradient is not finite at step {self.n_steps + 1}, which changed no weights. "
                "Train again with a lower training.optimizer.learn_rate or a longer warm-up."
            )
        if grad_clip and (shrink := grad_clip / (norm + 1e-6)) < 1:
            for gradient in (*gradients, row_gradients):
                gradient.mul_(shrink)
        self.n_steps += 1
        for group in self.dense.param_groups:
            group["lr"] = learn_rate * group["scale"]
        self.dense.step()
        self._update_rows(rows, row_gradients, learn_rate * self.learning.table_rate_scale)
        self.dense.zero_grad()
        return norm

    def discard_gradients(self) -> None:
        self.table.take_gradients()
        self.dense.zero_grad()

    def state_dict(self) -> dict[str, Tensor]:
        """All but `row_state`. It is flat, as safetensors takes it, and the tensors are not copies."""
        state = {"n_steps": torch.tensor(self.n_steps)}
        for name, parameter in self.parameters.items():
            state |= {f"{name}/{key}": value for key, value in self.dense.state.get(parameter, {}).items()}
        return state

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.n_steps = int(state["n_steps"])
        self.dense.state.clear()
        for full_name, value in state.items():
            name, _, key = full_name.partition("/")
            if key:
                parameter = self.parameters[name]
                self.dense.state[parameter][key] = value.to(parameter.device, copy=True)

    def _update_rows(self, rows: Tensor, gradients: Tensor, learn_rate: float) -> None:
        if self.sparse is None or not len(rows):
            return
        weight = self.table.weight
        for key, state in self.row_state.items():
            # Entities may have been added since the last step.
            if len(state) < len(weight):
                self.row_state[key] = torch.cat(
                    [state, state.new_zeros(len(weight) - len(state), *state.shape[1:])]
                )
        size = _BLOCK_ROWS[weight.is_cuda]
        for block, block_gradients in zip(rows.split(size), gradients.split(size), strict=True):
            directions = self.sparse.directions(block, block_gradients, self.n_steps)
            weight.index_copy_(0, block, weight.index_select(0, block).sub_(directions, alpha=learn_rate))
