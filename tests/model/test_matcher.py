import numpy as np
import pytest

from spacy_el.gazetteer.matching import MATCH_FEATURES, MATCH_SIGNS
from spacy_el.linking.listed.choosing import CHOICE_FEATURES, RIVAL_FEATURES
from spacy_el.linking.listed.spot_features import SPOT_FEATURES
from spacy_el.model.matcher import BIAS, LOGIT, Judges, shipped_judges

FEATURES = {
    "matcher": (list(MATCH_FEATURES), MATCH_SIGNS),
    "spotter": (SPOT_FEATURES.names, SPOT_FEATURES.signs),
    "chooser": (CHOICE_FEATURES.names, CHOICE_FEATURES.signs),
    "referee": (RIVAL_FEATURES.names, RIVAL_FEATURES.signs),
}


def random_features(names):
    return np.random.default_rng(0).random((200, len(names)), np.float32)


@pytest.mark.parametrize("name", Judges._fields)
def test_a_shipped_judge_reads_todays_features_and_follows_their_signs(name):
    judge, (names, signs) = getattr(shipped_judges(), name), FEATURES[name]
    assert judge.features == names
    features = random_features(names)
    assert judge(features).std() > 0.1
    for step, sign, feature in zip(np.eye(len(names), dtype=np.float32), signs, names, strict=True):
        assert ((judge(features + step) - judge(features)) * sign).min() > -1e-4, feature


def test_a_correction_goes_by_name_and_passes_over_a_feature_that_is_gone():
    judge, features = shipped_judges().matcher, random_features(MATCH_FEATURES)
    corrected = judge.corrected({"same_stems": 2.0, "gone": 9.0, LOGIT: 0.5, BIAS: -1.0})
    expected = 1.5 * judge(features) + 2 * features[:, MATCH_FEATURES.index("same_stems")] - 1
    np.testing.assert_allclose(corrected(features), expected, atol=1e-4)
