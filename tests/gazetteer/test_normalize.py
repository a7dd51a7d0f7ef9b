import pytest

from spacy_el.gazetteer.normalize import normalize


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("renal anomalies", "Anomaly, Renal", True),
        ("tumours of the skin", "skin tumor", True),
        ("hypoplastic nails", "Nail hypoplasia", True),
        ("type II diabetes", "Diabetes, Type 2", True),
        ("factor eight", "Factor VIII", True),
        ("β-thalassemia", "beta thalassaemia", True),
        ("TNFα", "TNF alpha", True),
        ("TX450", "TX-450", True),
        ("Marrow & Finch Limited", "Marrow and Finch Co., Ltd.", True),
        ("shipwrecks (objects)", "shipwreck", True),
        ("colo- rectal cancer", "colorectal cancer", True),
        ("Mercury (planet)", "planet Mercury", True),
        ("Αθήνα", "ΑΘΗΝΑ", True),
        ("The The", "the the", True),
        ("The The", "On and On", False),
        ("vitamin A", "vitamin", False),
        ("iPhone 14", "iPhone 15", False),
        ("colitis", "colon", False),
        ("non-alcoholic", "alcoholic", False),
    ],
)
def test_keys_ignore_form_and_order_only(one, other, is_same):
    keys = [{spelling.key for spelling in normalize(name).spellings} for name in (one, other)]
    assert bool(keys[0] & keys[1]) == is_same


def test_what_was_changed_is_kept():
    name = normalize("Quenlor-SHH Corporation (bakery)")
    assert [word.written for word in name.words] == ["Quenlor", "SHH"]
    assert (name.legal_form, name.qualifier[0].folded) == ("corp", "bakery")
    assert normalize("Limited").words[0].folded == "limited"
