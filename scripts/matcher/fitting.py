"""Fits a judge to recorded examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from matcher.examples import Examples
from spacy_el.model.matcher import Judge, JudgeBatch, margin_over_rivals
from spacy_el.storage.ragged import Ragged

_MATCH_WIDTH, _SPAN_WIDTH, _ENTITY_WIDTH, _HIDDEN_WIDTH = 48, 16, 12, 96
_BATCH_SPANS, _LEARN_RATE, _WEIGHT_DECAY = 256, 4e-3, 1.0
# The share of the batches without vectors, as with another encoder, and of the numbers dropped from others.
_WITHOUT_VECTORS, _VECTOR_DROPOUT = 0.15, 0.2
# Users bring text that is about their list, so an answer outside it counts for less. For a place it counts
# least, since editors often link one to its team or its army. Both were chosen on the development sets.
_NIL_WEIGHTS = (0.45, 0.1)
# The type head's, among the features of a span.
_PLACE_PROBABILITY = -3


@dataclass(frozen=True)
class Table:
    """Examples laid out to be drawn by span. `items` are each span's, and `matches` each candidate's."""

    batch: JudgeBatch
    answers: Tensor
    items: Ragged
    matches: Ragged

    @classmethod
    def of(cls, parts: Sequence[Examples]) -> "Table":
        columns = {name: [getattr(part.batch, name) for part in parts] for name in JudgeBatch.__annotations__}
        for name, counted in (
            ("match_candidates", "candidate"),
            ("item_candidates", "candidate"),
            ("item_spans", "span"),
        ):
            starts = np.cumsum([0, *map(len, columns[f"{counted}_features"])]).tolist()
            columns[name] = [values + start for values, start in zip(columns[name], starts, strict=False)]
        batch = JudgeBatch(**{name: torch.cat(values) for name, values in columns.items()})
        items = _grouped(batch.item_spans, len(batch.span_features))
        matches = _grouped(batch.match_candidates, len(batch.candidate_features))
        return cls(batch, torch.cat([part.answers for part in parts]), items, matches)

    def take(self, spans: np.ndarray) -> Examples:
        batch, items = self.batch, self.items.take(spans)
        candidates, item_candidates = np.unique(batch.item_candidates[items.values], return_inverse=True)
        matches = self.matches.take(candidates)
        taken = JudgeBatch(
            batch.match_features[matches.values],
            torch.from_numpy(matches.owners),
            batch.candidate_features[candidates],
            batch.candidate_vectors[candidates],
            batch.span_features[spans],
            batch.span_vectors[spans],
            torch.from_numpy(items.owners),
            torch.from_numpy(item_candidates),
            batch.item_features[items.values],
        )
        return Examples(taken, self.answers[items.values], torch.ones(len(spans), dtype=torch.bool))


def sampled(parts: Sequence[Examples], max_spans: int) -> Examples:
    """Some of the spans whose answers are known, so that no world outweighs the others. In half precision."""
    known = torch.cat([part.is_known for part in parts]).nonzero()[:, 0].numpy()
    taken = Table.of(parts).take(np.random.default_rng(0).permutation(known)[:max_spans])
    return Examples(_in_precision(taken.batch, torch.float16), taken.answers, taken.is_known)


def fit(name: str, parts: Sequence[Examples], n_epochs: int, temperature: float) -> Judge:
    """`temperature` is that of the scorer whose margins were recorded."""
    torch.manual_seed(0)
    table, rng = Table.of(parts), np.random.default_rng(0)
    judge = _new_judge(table.batch, 1 if name == "spotter" else 3)
    torch.nn.init.zeros_(judge.layers["direct"].weight)
    n_spans = len(table.items)
    optimizer = torch.optim.AdamW(judge.parameters(), _LEARN_RATE, weight_decay=_WEIGHT_DECAY)
    starts = range(0, n_spans, _BATCH_SPANS)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, _LEARN_RATE, n_epochs * len(starts), pct_start=0.05
    )
    for epoch in range(n_epochs):
        order, total = rng.permutation(n_spans), 0.0
        for start in starts:
            examples = table.take(order[start : start + _BATCH_SPANS])
            batch = _with_dropout(_in_precision(examples.batch, torch.float32), rng)
            outputs = judge(batch)
            if name == "spotter":
                loss = F.binary_cross_entropy_with_logits(outputs[:, 0], examples.answers.clamp(max=1))
            else:
                logits = margin_over_rivals(outputs, 4 * batch.item_features) / temperature
                weights = torch.lerp(*torch.tensor(_NIL_WEIGHTS), batch.span_features[:, _PLACE_PROBABILITY])
                loss = _choice_loss(logits, batch.item_spans, examples.answers, weights)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total += loss.item()
        print(f"{name}, epoch {epoch + 1}: loss {total / len(starts):.4f} on {n_spans:,} spans", flush=True)
    return judge.requires_grad_(False)


def _choice_loss(logits: Tensor, spans: Tensor, answers: Tensor, nil_weights: Tensor) -> Tensor:
    """Cross-entropy over each span's candidates and one more answer, with logit 0, for all the rest."""
    zeros = torch.zeros(len(nil_weights))
    highest = zeros.scatter_reduce(0, spans, logits.detach(), "amax")
    totals = (-highest).exp().index_add(0, spans, (logits - highest[spans]).exp())
    linked = zeros.index_add(0, spans, answers)
    weights = linked + nil_weights * (1 - linked).clamp(min=0)
    return (weights @ (totals.log() + highest) - answers @ logits) / len(zeros)


def _new_judge(batch: JudgeBatch, n_outputs: int) -> Judge:
    return Judge(
        {
            "match_1": (_HIDDEN_WIDTH, batch.match_features.shape[1]),
            "match_2": (_MATCH_WIDTH, _HIDDEN_WIDTH),
            "entity_vector": (_ENTITY_WIDTH, batch.candidate_vectors.shape[1]),
            "span_vector": (_SPAN_WIDTH, batch.span_vectors.shape[1]),
            "candidate": (_HIDDEN_WIDTH, _MATCH_WIDTH + batch.candidate_features.shape[1] + _ENTITY_WIDTH),
            "span": (_HIDDEN_WIDTH, batch.span_features.shape[1] + _SPAN_WIDTH),
            "item": (_HIDDEN_WIDTH, batch.item_features.shape[1]),
            "hidden": (_HIDDEN_WIDTH, _HIDDEN_WIDTH),
            "direct": (n_outputs, batch.candidate_features.shape[1]),
            "output": (n_outputs, _HIDDEN_WIDTH),
        }
    )


def _with_dropout(batch: JudgeBatch, rng: np.random.Generator) -> JudgeBatch:
    """Changes the batch in place. The last feature of a span says whether there are vectors."""
    is_kept = rng.random() > _WITHOUT_VECTORS
    batch.span_features[:, -1] = is_kept
    for vectors in (batch.span_vectors, batch.candidate_vectors):
        vectors *= (torch.rand(len(vectors), 1) > _VECTOR_DROPOUT / 4) * is_kept
        # One mask for all rows is many times as fast as one for each.
        vectors *= F.dropout(torch.ones(vectors.shape[1]), _VECTOR_DROPOUT)
    return batch


def _in_precision(batch: JudgeBatch, dtype: torch.dtype) -> JudgeBatch:
    return JudgeBatch(
        **{name: one.to(dtype) if one.is_floating_point() else one for name, one in vars(batch).items()}
    )


def _grouped(owners: Tensor, n_groups: int) -> Ragged:
    return Ragged.from_lengths(owners.argsort(stable=True).numpy(), np.bincount(owners, minlength=n_groups))
