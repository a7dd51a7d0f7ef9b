import pytest

from spacy_el.errors import UserError
from spacy_el.kb.language_tags import asked_language, language_code


@pytest.mark.parametrize(
    ("code", "tags"),
    [
        ("nb", "no nb nb-NO nor"),
        ("pt", "pt-br pt_BR por"),
        ("de", "de-ch DE ger"),
        ("en", "en-gb en-US simple"),
        ("zh", "zh-Hant zh-TW cmn"),
        ("tl", "tl fil"),
        ("nan", "zh-min-nan"),
        ("xx", "xx mul und zxx"),
    ],
)
def test_a_tag_gives_its_language_as_spacy_names_it(code, tags):
    assert {asked_language(tag) for tag in tags.split()} == {code}


@pytest.mark.parametrize("tag", ["German", "jp", "", "de,fr"])
def test_what_is_no_language_is_refused(tag):
    with pytest.raises(UserError, match="not a language code"):
        asked_language(tag)


def test_a_malformed_tag_in_a_file_is_no_language():
    assert language_code("commons") == ""
