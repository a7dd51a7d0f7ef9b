"""scripts/calibrate.py."""

import numpy as np
import pytest

from spacy_el.errors import UserError
from spacy_el.pipeline.weights import load_weights


def test_the_fit_recovers_overconfidence_and_a_nil_that_is_too_rare(script):
    calibrate, rng = script("calibrate"), np.random.default_rng(0)

    def outcomes(nil_error):
        true = rng.normal(0, 1.5, (20_000, 2))
        is_nil = rng.random(len(true)) < 1 / (1 + np.exp(true[:, 0] - true[:, 1]))
        return calibrate.Outcomes(2 * true + [0, nil_error], np.ones(len(true)), ~is_nil, ~is_nil, is_nil)

    (shift, temperature), (later_shift, _) = (calibrate.fit([outcomes(error)]) for error in (0.0, -2.0))
    assert temperature == pytest.approx(2, abs=0.3)
    assert later_shift - shift == pytest.approx(2, abs=0.6)


def test_texts_without_links_are_refused(script, trained_path, tmp_path):
    (path := tmp_path / "dev.jsonl").write_text('{"text": "Oslo", "mentions": []}\n')
    with pytest.raises(UserError, match="no linked name"):
        script("calibrate").calibrate(load_weights(str(trained_path), "entity_linker_pt"), [str(path)])
