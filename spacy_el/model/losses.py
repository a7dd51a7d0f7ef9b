"""The loss functions."""

import torch
import torch.nn.functional as F
from torch import Tensor

from spacy_el.model.batch import CandidateLists
from spacy_el.model.kernels import compilable
from spacy_el.model.table import EntityTable
from spacy_el.text.tags import IGNORE

LOSS_NAMES = ("mentions", "linking", "ranking", "types", "masked_lm", "kinds")
# A GPU multiplies matrices several times as fast where a row's length is a multiple of this.
_ALIGNMENT = 64


def mean_cross_entropy(logits: Tensor, gold: Tensor) -> Tensor:
    """logits: (n, n_classes); gold: (n,). The mean is over those not IGNORE, of which there may be none."""
    total = F.cross_entropy(logits.float(), gold, ignore_index=IGNORE, reduction="sum")
    return total / (gold != IGNORE).sum().clamp(min=1)


def shared_softmax_loss(spans: Tensor, candidates: Tensor, gold: Tensor) -> Tensor:
    """Mean cross-entropy over the candidates, for mentions of which there may be none.

    spans: (n_mentions, entity_width); candidates: (n_candidates, entity_width); gold: (n_mentions,)
    """
    padded = F.pad(candidates, (0, 0, 0, -len(candidates) % _ALIGNMENT))
    is_padding = torch.arange(len(padded), device=spans.device) >= len(candidates)
    return _masked_cross_entropy(spans @ padded.T, is_padding, gold).sum() / max(len(gold), 1)


@compilable
def _masked_cross_entropy(logits: Tensor, is_padding: Tensor, gold: Tensor) -> Tensor:
    return F.cross_entropy(logits.float().masked_fill(is_padding, -torch.inf), gold, reduction="none")


def full_softmax_loss(table: EntityTable, spans: Tensor, gold_rows: Tensor) -> Tensor:
    """Mean cross-entropy over every row, for the mentions whose entity has one.

    spans: (n_mentions, entity_width); gold_rows: (n_mentions,)
    """
    # Waiting for the device once costs less than scoring the whole table for unlinked mentions.
    kept = ((gold_rows >= 0) & (gold_rows < len(table))).nonzero()[:, 0]
    spans = spans[kept].float()
    gold_scores = (spans * table.lookup(gold_rows[kept])).sum(dim=1)
    return (table.log_partition(spans) - gold_scores).sum() / max(len(kept), 1)


def kind_loss(logits: Tensor, lists: CandidateLists, kind_columns: list[int]) -> Tensor:
    """Cross-entropy with the kind of each mention's right candidate, weighed by how sure that kind is."""
    assert lists.gold is not None
    is_listed = (lists.gold >= 0) & (lists.gold < lists.features.shape[1])
    kinds = lists.features[lists.name_ids, lists.gold * is_listed][:, kind_columns] * is_listed[:, None]
    return -(kinds * logits.float().log_softmax(dim=1)).sum() / kinds.sum().clamp(min=1)
