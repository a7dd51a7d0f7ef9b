"""The probability that an entry is each of its namesakes, by a tiny model from `scripts/train_joins.py`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file

from spacy_el.catalog.join_evidence import Articles, join_features
from spacy_el.catalog.namesakes import find_namesakes
from spacy_el.kb.records import Entity

WEIGHTS_PATH = Path(__file__).parents[1] / "model" / "joins.safetensors"
MIN_SUGGESTED, MIN_SURE = 0.1, 0.9
_MIN_SHARE_OF_USUAL_NAME = 0.8
# The contexts of so many links show what an article is about.
_MIN_LINKS_OF_TOPIC, _MIN_TOPIC_COSINE = 5, 0.05
_MIN_CONFIRMING_COSINE = 0.4
# So many confirmed entries show what a list's public entries are like.
_MIN_CONFIRMED, _MAX_CONFIRMED = 20, 2000
_BLOCK = 2000


class Guess(NamedTuple):
    row: int
    probability: float


def join_network(n_features: int) -> torch.nn.Module:
    return torch.nn.Sequential(torch.nn.Linear(n_features, 24), torch.nn.Tanh(), torch.nn.Linear(24, 1))


def feature_matrix(features: Mapping[str, np.ndarray]) -> torch.Tensor:
    return torch.from_numpy(np.stack([features[name] for name in sorted(features)], axis=1, dtype=np.float32))


def probabilities(logits: torch.Tensor, owners: torch.Tensor) -> torch.Tensor:
    """A softmax over each entry's namesakes and "none of them", whose logit is 0. Both are (n_namesakes,)."""
    odds = logits.double().exp()
    return odds / odds.new_ones(int(owners.max()) + 1).index_add(0, owners, odds)[owners]


def _is_unconfirmed(
    articles: Articles, descriptions: Sequence[str], features: Mapping[str, np.ndarray], is_sure: np.ndarray
) -> np.ndarray:
    """However famous the rest of its list, an accountant is not surely the basketball player of his name.

    A description must suit the article, or be like that of another entry that suits its own.
    """
    topic, is_described = features["topic"], features["is_described"] > 0
    has_other_proof = features["entry_has_legal_form"] * features["ORG"] + features["qualifier_named"] > 0
    is_known = (features["has_topic"] > 0) & (features["links"] >= np.log1p(_MIN_LINKS_OF_TOPIC))
    is_off_topic = is_known & is_described & (topic < _MIN_TOPIC_COSINE) & ~has_other_proof

    texts = np.array(descriptions, object)
    is_judged = is_sure & is_described & (texts != "")
    is_confirmed = is_judged & (has_other_proof | (topic >= _MIN_CONFIRMING_COSINE))
    is_odd = is_judged & ~is_confirmed
    if is_confirmed.sum() < _MIN_CONFIRMED:
        is_odd &= topic < _MIN_TOPIC_COSINE
    confirmed = articles.topics([*dict.fromkeys(texts[is_confirmed])][:_MAX_CONFIRMED])
    for places in np.array_split(np.flatnonzero(is_odd), len(texts) // _BLOCK + 1):
        cosines = articles.topics(texts[places].tolist()) @ confirmed.T
        is_odd[places] = cosines.max(axis=1, initial=0) < _MIN_CONFIRMING_COSINE
    return is_off_topic | is_odd


@torch.no_grad()
def guess_articles(articles: Articles, entries: Sequence[Entity]) -> list[list[Guess]]:
    """For each entry of one list, the likeliest first."""
    guesses: list[list[Guess]] = [[] for _ in entries]
    if namesakes := find_namesakes(articles.kb, [entry.name for entry in entries]):
        evidence = join_features(articles, entries, namesakes)
        features = feature_matrix(evidence)
        network = join_network(features.shape[1])
        network.load_state_dict(load_file(WEIGHTS_PATH))
        owners = torch.tensor([namesake.entry for namesake in namesakes])
        fitted = probabilities(network(features)[:, 0], owners).numpy()
        # The model has seen only titles restyled. Any other usual name of an article earns it a suggestion.
        is_usual = (evidence["has_title"] == 0) & (evidence["share_of_uses"] > _MIN_SHARE_OF_USUAL_NAME)
        fitted = np.where(is_usual, fitted.clip(min=MIN_SUGGESTED), fitted)
        descriptions = [entries[namesake.entry].description for namesake in namesakes]
        is_unconfirmed = _is_unconfirmed(articles, descriptions, evidence, fitted >= MIN_SURE)
        scores = np.where(is_unconfirmed, fitted.clip(max=0.5), fitted).tolist()
        for namesake, score in sorted(zip(namesakes, scores, strict=True), key=lambda pair: -pair[1]):
            guesses[namesake.entry].append(Guess(namesake.row, score))
    return guesses
