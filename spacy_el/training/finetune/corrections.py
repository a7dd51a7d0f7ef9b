"""Fits the judges' corrections: linear terms, held so near to nothing that few labels do little harm."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from spacy_el.gazetteer.lessons import Lessons
from spacy_el.gazetteer.matching import MATCH_FEATURES
from spacy_el.linking.linker import Linker
from spacy_el.linking.listed.claims import spotter_logits
from spacy_el.linking.listed.spot_features import SPOT_FEATURES, SpotEvidence
from spacy_el.model.matcher import BIAS, LOGIT
from spacy_el.training.finetune.match_examples import N_SLOTS, match_examples
from spacy_el.training.finetune.verdicts import LabelledText, verdicts

# The standard deviations that are expected of the weights before any label is seen.
# These and the weights below were chosen on the development parts of many fields.
_BIAS_SPREAD, _LOGIT_SPREAD = 0.7, 0.15
_MATCHER_SPREAD, _SPOTTER_SPREAD, _CONTEXT_SPREAD = 0.5, 0.5, 1.0
# That of the changes that they make together, since many features say nearly the same.
_CHANGE_SPREAD = 0.6
# A missed link costs F1 more than a wrong one does.
_WEIGHT_OF_LINK = 1.6
# The spotter's own opinion keeps it as it was. It counts for so much where a text is not fully labelled,
# and has this share in a label, since people overlook names.
_WEIGHT_OF_OWN_OPINION, _SHARE_OF_OWN_OPINION = 0.3, 0.2
_MAX_NAMES, _MAX_ITERATIONS = 10_000, 60


def correct_matcher(linker: Linker, texts: Sequence[LabelledText]) -> Mapping[str, float]:
    assert linker.gazetteer is not None
    answers: dict[str, set[int]] = defaultdict(set)
    for name, rows in (pair for text in texts for pair in text.names()):
        answers[name] |= rows
    names, matcher, old = list(answers)[:_MAX_NAMES], linker.judges.matcher, linker.lessons.matcher
    examples = match_examples(linker.gazetteer, names, [answers[name] for name in names], matcher)
    # An entry that no search found would only teach that names are NIL.
    is_listed = [any(map(linker.catalog.is_entry, answers[names[number]])) for number in examples.numbers]
    if not len(
        examples := examples[examples.is_right.any(dim=1) | ~torch.tensor(is_listed, dtype=torch.bool)]
    ):
        return old
    features = examples.features.flatten(0, 1).numpy()
    logits, corrected = (
        torch.from_numpy(judge(features)).view(-1, N_SLOTS) for judge in (matcher, matcher.corrected(old))
    )
    shares = torch.where(examples.is_right.any(dim=1), 1, 1 / _WEIGHT_OF_LINK)
    weights = _fit(
        examples.features,
        logits,
        torch.full((len(MATCH_FEATURES),), _MATCHER_SPREAD),
        lambda changes: examples.losses(corrected + changes) @ shares,
        logits.masked_fill(examples.entities == N_SLOTS, -torch.inf).softmax(dim=1),
    )
    return _added_to(old, MATCH_FEATURES, weights)


class SpotExamples(NamedTuple):
    """One entry for each spot. `corrected` logits have the earlier lessons. An open verdict is NaN."""

    inputs: np.ndarray
    logits: np.ndarray
    corrected: np.ndarray
    verdicts: np.ndarray
    phrases: np.ndarray

    @classmethod
    def of(
        cls, linker: Linker, evidence: SpotEvidence, texts: Sequence[LabelledText], weighs_states: bool
    ) -> Self:
        spots = evidence.spots
        found = np.array(list(verdicts(spots, texts)), np.float32)
        kept = ~np.isnan(found) | [text.is_open_at(spot) for spot, text in zip(spots, texts, strict=True)]
        arrays = (
            np.hstack([evidence.features, evidence.states]) if weighs_states else evidence.features,
            spotter_logits(linker, evidence, Lessons()),
            spotter_logits(linker, evidence, linker.lessons),
            found,
            np.array([spot.text.lower() for spot in spots], object),
        )
        return cls(*(array[kept] for array in arrays))


def correct_spotter(lessons: Lessons, examples: Sequence[SpotExamples]) -> Lessons:
    if all(np.isnan(part.verdicts).all() for part in examples):
        return lessons
    *arrays, phrases = map(np.concatenate, zip(*examples, strict=True))
    inputs, logits, corrected, found = (torch.from_numpy(array).float() for array in arrays)
    # The correction is for new phrases. A new name recurs in its text, but the counts know the frequent
    # phrases that are no names, so each of those counts once.
    counts, names = Counter(phrases), SPOT_FEATURES.names
    once = torch.tensor([1 / counts[phrase] for phrase in phrases])
    shares = torch.where(
        found == 1, _WEIGHT_OF_LINK, once * torch.where(found == 0, 1, _WEIGHT_OF_OWN_OPINION)
    )
    opinions = corrected.sigmoid()
    targets = torch.where(found.isnan(), opinions, found.lerp(opinions, _SHARE_OF_OWN_OPINION))
    weights = _fit(
        inputs,
        logits,
        torch.tensor([_SPOTTER_SPREAD] * len(names) + [_CONTEXT_SPREAD] * (inputs.shape[1] - len(names))),
        lambda changes: F.binary_cross_entropy_with_logits(
            corrected + changes, targets, shares, reduction="sum"
        ),
        shares,
    )
    context = np.add(weights[len(names) : -2], lessons.context or 0).tolist()
    return replace(lessons, spotter=_added_to(lessons.spotter, names, weights), context=context)


def _fit(
    inputs: Tensor, logits: Tensor, spreads: Tensor, loss_of: Callable[[Tensor], Tensor], weights: Tensor
) -> list[float]:
    """The likeliest weights of the inputs, then that of the judge's logit, and then the bias.

    inputs: (..., n_inputs), spreads: (n_inputs,), logits: (...) the judge's
    loss_of: from the changes to the logits, to the summed loss
    weights: (...) how much each counts towards the inputs' means, from which the changes are measured
    """
    inputs = torch.cat([inputs, logits[..., None]], dim=-1)
    means = (inputs * weights[..., None]).flatten(0, -2).sum(dim=0) / weights.sum()
    spreads = torch.cat([spreads, torch.tensor([_LOGIT_SPREAD, _BIAS_SPREAD])])
    inputs = torch.cat([inputs - means, torch.ones_like(logits)[..., None]], dim=-1) * spreads
    found = torch.zeros(len(spreads), requires_grad=True)
    optimizer = torch.optim.LBFGS([found], max_iter=_MAX_ITERATIONS, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        changes = inputs @ found
        mean_square = (changes.square() * weights).sum() / weights.sum()
        loss = loss_of(changes) + (found.square().sum() + mean_square / _CHANGE_SPREAD**2) / 2
        loss.backward()
        return loss

    with torch.enable_grad():
        optimizer.step(closure)
    scaled = found.detach() * spreads
    scaled[-1] -= scaled[:-1] @ means
    return scaled.tolist()


def _added_to(
    correction: Mapping[str, float], features: Sequence[str], weights: Sequence[float]
) -> dict[str, float]:
    """`weights` start with those of the features, and end with the logit's and the bias."""
    changes = dict(zip(features, weights, strict=False)) | {LOGIT: weights[-2], BIAS: weights[-1]}
    return {name: correction.get(name, 0.0) + change for name, change in changes.items()}
