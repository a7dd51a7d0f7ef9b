"""An entity table spread over processes."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor

from spacy_el.model.table import EntityTable
from spacy_el.training.cluster import Cluster

_BLOCK_ROWS = 2**15


@dataclass(frozen=True)
class _Route:
    """order: sorts a process's rows by their owner
    n_out, n_in: how many rows go to, and come from, each process
    own_rows: (sum(n_in),) those that came, as positions in this process's `weight`
    """

    order: Tensor
    n_out: list[int]
    n_in: list[int]
    own_rows: Tensor


class ShardedTable(EntityTable):
    """Process `p` of `n` holds rows p, p + n, p + 2n... in `weight`, which spreads the popular ones evenly.

    All processes must call `log_partition` and `collect_gradients` in step. Lookups may differ in number.
    """

    def __init__(self, whole: Tensor, cluster: Cluster) -> None:
        super().__init__(whole[cluster.rank :: cluster.size].to(cluster.device, copy=True).contiguous())
        self.cluster = cluster
        self.n_rows = len(whole)

    def __len__(self) -> int:
        return self.n_rows

    def collect_gradients(self) -> None:
        # A batch without mentions makes fewer lookups, but its process must still answer those of the others.
        no_rows = torch.zeros(0, dtype=torch.int64, device=self.weight.device)
        while route := self._route(no_rows, idle=True):
            self._fetch_along(route)
        super().collect_gradients()
        while route := self._route(no_rows, idle=True):
            self._deliver_along(route, self.weight[:0])

    def _fetch(self, rows: Tensor) -> Tensor:
        route = self._route(rows)
        assert route is not None
        return self._fetch_along(route)

    def _deliver(self, rows: Tensor, gradients: Tensor) -> None:
        route = self._route(rows)
        assert route is not None
        self._deliver_along(route, gradients)

    def _fetch_along(self, route: _Route) -> Tensor:
        vectors = _exchange(super()._fetch(route.own_rows), route.n_in, route.n_out)
        return torch.empty_like(vectors).index_copy_(0, route.order, vectors)

    def _deliver_along(self, route: _Route, gradients: Tensor) -> None:
        super()._deliver(route.own_rows, _exchange(gradients[route.order], route.n_out, route.n_in))

    def _partition(self, spans: Tensor) -> Tensor:
        everyone, counts = self._from_all(spans)
        return self._to_owners(super()._partition(everyone), counts).logsumexp(dim=0)

    def _partition_backward(self, spans: Tensor, partition: Tensor, upstream: Tensor) -> Tensor:
        packed, counts = self._from_all(torch.cat([spans, partition[:, None], upstream[:, None]], dim=1))
        gradients = super()._partition_backward(packed[:, :-2].contiguous(), packed[:, -2], packed[:, -1])
        return self._to_owners(gradients, counts).sum(dim=0)

    def _route(self, rows: Tensor, *, idle: bool = False) -> _Route | None:
        """Tell each owner which of its rows this process means. None if every process is idle."""
        owners = rows % self.cluster.size
        sent = torch.bincount(owners, minlength=self.cluster.size) - int(idle)
        received = torch.empty_like(sent)
        dist.all_to_all_single(received, sent)
        # An idle process announces -1 rows.
        if max(announced := received.tolist()) < 0:
            return None
        n_out, n_in = sent.clamp(min=0).tolist(), [max(count, 0) for count in announced]
        order = owners.argsort(stable=True)
        return _Route(order, n_out, n_in, _exchange(rows[order] // self.cluster.size, n_out, n_in))

    def _from_all(self, values: Tensor) -> tuple[Tensor, list[int]]:
        """Every process's (n, width) values, joined, and how many each gave."""
        own_count = torch.zeros(self.cluster.size, dtype=torch.int64, device=values.device)
        own_count[self.cluster.rank] = len(values)
        counts = self.cluster.sum(own_count).tolist()
        return _exchange(
            values.repeat(self.cluster.size, 1), [len(values)] * self.cluster.size, counts
        ), counts

    def _to_owners(self, results: Tensor, counts: list[int]) -> Tensor:
        """(n_processes, n_own, ...): what each process found for this one's part of `_from_all`."""
        size, n_own = self.cluster.size, counts[self.cluster.rank]
        return _exchange(results, counts, [n_own] * size).view(size, n_own, *results.shape[1:])


def gathered_blocks(share: Tensor, n_rows: int, cluster: Cluster) -> Iterator[Tensor]:
    """The whole of a tensor that is sharded like the table, in order, a block at a time, on the CPU.

    Every process must run it to the end, and only the first one gets anything.
    """
    for start in range(0, n_rows, _BLOCK_ROWS * cluster.size):
        block = share[start // cluster.size :][:_BLOCK_ROWS]
        if cluster.size == 1:
            yield block.cpu()
            continue
        padded = block.new_zeros(_BLOCK_ROWS, *block.shape[1:])
        padded[: len(block)] = block
        parts = [torch.empty_like(padded) for _ in range(cluster.size)] if cluster.leads else None
        dist.gather(padded, parts, dst=0)
        if parts:
            yield torch.stack(parts, dim=1).flatten(0, 1)[: n_rows - start].cpu()


def gathered(share: Tensor, n_rows: int, cluster: Cluster) -> Tensor:
    """`gathered_blocks` as one tensor, which is empty in all but the first process."""
    whole = torch.empty(n_rows if cluster.leads else 0, *share.shape[1:])
    filled = 0
    for block in gathered_blocks(share, n_rows, cluster):
        whole[filled : filled + len(block)] = block
        filled += len(block)
    return whole


def _exchange(values: Tensor, n_out: list[int], n_in: list[int]) -> Tensor:
    received = values.new_empty(sum(n_in), *values.shape[1:])
    dist.all_to_all_single(received, values.contiguous(), n_in, n_out)
    return received
