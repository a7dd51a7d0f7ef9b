"""The small networks that judge a user's names. They read named features, and no encoder's vectors.

They ship with the package and are not part of a pipeline's weights. `scripts/train_matcher.py` makes them.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

WEIGHTS_PATH = Path(__file__).with_name("matcher.safetensors")
# The names under which a correction holds its constant, and its weight for the judge's own logit.
BIAS, LOGIT = "bias", "logit"

_Evidence = TypeVar("_Evidence")


@dataclass(frozen=True)
class FeatureSet(Generic[_Evidence]):
    """A judge's inputs. More of a `rising` one never lowers its logit, nor of a `falling` one raises it."""

    rising: Mapping[str, Callable[[_Evidence], np.ndarray]]
    falling: Mapping[str, Callable[[_Evidence], np.ndarray]]
    free: Mapping[str, Callable[[_Evidence], np.ndarray]]

    @property
    def names(self) -> list[str]:
        return [*self.rising, *self.falling, *self.free]

    @property
    def signs(self) -> list[int]:
        return [1] * len(self.rising) + [-1] * len(self.falling) + [0] * len(self.free)

    def compute(self, evidence: _Evidence) -> np.ndarray:
        """(n_items, n_features)"""
        features = (*self.rising.values(), *self.falling.values(), *self.free.values())
        return np.array([feature(evidence) for feature in features], np.float32).T


def activation_bounds(width: int) -> np.ndarray:
    """(2, width) Clipping to these makes a third of the units convex, a third concave, and a third both."""
    return np.array([(0, np.inf), (-np.inf, 0), (-1, 1)] * width, np.float32)[:width].T.copy()


@dataclass(frozen=True)
class Judge:
    """A monotone network: only its first layer has negative weights, and those follow the features' signs.

    layers: each (n_inputs + 1, n_outputs), with the bias last
    correction: what a user's labels add to the logit, as weights by feature
    """

    features: Sequence[str]
    layers: Sequence[np.ndarray]
    correction: Mapping[str, float] = field(default_factory=dict)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """(n_items, n_features) to (n_items,) logits"""
        hidden = features
        for layer in self.layers[:-1]:
            hidden = (hidden @ layer[:-1] + layer[-1]).clip(*_bounds(layer.shape[1]))
        logits = hidden @ self.layers[-1][:-1, 0] + self.layers[-1][-1]
        return logits + self.change(self.correction, features, logits)

    def change(self, correction: Mapping[str, float], features: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """What a correction adds to the logits. It passes over a weight whose feature is gone."""
        if not correction:
            return np.zeros_like(logits)
        weights = np.array([correction.get(name, 0.0) for name in self.features], np.float32)
        return features @ weights + logits * correction.get(LOGIT, 0.0) + correction.get(BIAS, 0.0)

    def corrected(self, correction: Mapping[str, float]) -> Self:
        return replace(self, correction=correction)


_bounds = cache(activation_bounds)


class Judges(NamedTuple):
    """Each answers one question.

    matcher: is this spelling that name?
    spotter: is this span of running text a mention?
    chooser: which of the namesakes does the text mean?
    referee: does it mean Wikipedia's entity instead?
    """

    matcher: Judge
    spotter: Judge
    chooser: Judge
    referee: Judge

    def save(self, path: Path) -> None:
        judges = self._asdict().items()
        layers = {f"{name}.{n}": layer for name, judge in judges for n, layer in enumerate(judge.layers)}
        features = json.dumps({name: list(judge.features) for name, judge in judges})
        save_file(
            {name: np.ascontiguousarray(layer) for name, layer in layers.items()},
            path,
            {"features": features},
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        with safe_open(path, "numpy") as file:
            layers = {name: file.get_tensor(name) for name in sorted(file.keys())}
            features = json.loads(file.metadata()["features"])
        by_judge = {
            judge: [layer for name, layer in layers.items() if name.startswith(judge)] for judge in features
        }
        return cls(**{judge: Judge(features[judge], by_judge[judge]) for judge in features})


@cache
def shipped_judges() -> Judges:
    return Judges.load(WEIGHTS_PATH)
