import pytest

from spacy_el.readers.annotated import AnnotatedSpan
from spacy_el.readers.offsets import INSIDE_A_WORD, LEFT_OUT, REPAIRED, checked_mention
from spacy_el.readers.problems import Problems


@pytest.mark.parametrize(
    ("text", "span", "written", "expected", "outcome"),
    [
        ("Rome beat Rome", (10, 14), "Rome", (10, 14), None),
        ("New\nYork", (0, 8), "New York", (0, 8), None),
        ("東京の駅", (0, 2), None, (0, 2), None),
        pytest.param("Rome beat Rome", (10, 13), "Rome", (10, 14), REPAIRED, id="inclusive end"),
        pytest.param("Rome beat Rome", (11, 15), "Rome", (10, 14), REPAIRED, id="counted from 1"),
        pytest.param("éééééééé Rome beat Rome", (27, 31), "Rome", (19, 23), REPAIRED, id="bytes"),
        pytest.param("🚀" * 6 + " Rome beat a Rome", (13, 17), "Rome", (7, 11), REPAIRED, id="UTF-16"),
        pytest.param("\n" * 6 + "Rome beat a Rome", (12, 16), "Rome", (6, 10), REPAIRED, id="CRLF"),
        pytest.param("A Cafe\u0301 won", (2, 6), "Café", (2, 7), REPAIRED, id="decomposed"),
        pytest.param("Oslo beat Rome", (90, 94), "Rome", (10, 14), REPAIRED, id="only occurrence"),
        ("In Rome now", (2, 8), None, (3, 7), REPAIRED),
        ("Romans", (0, 5), None, (0, 5), INSIDE_A_WORD),
        pytest.param("Rome beat Rome", (90, 94), "Rome", None, LEFT_OUT, id="two occurrences"),
        ("Rome", (2, 9), None, None, LEFT_OUT),
        ("Rome", (-3, 4), None, None, LEFT_OUT),
        ("a b", (1, 2), " ", None, LEFT_OUT),
    ],
)
def test_offsets_are_repaired_only_where_certain(
    text: str,
    span: tuple[int, int],
    written: str | None,
    expected: tuple[int, int] | None,
    outcome: str | None,
) -> None:
    problems = Problems()
    mention = checked_mention(text, AnnotatedSpan(*span), written, "file, line 7", problems)
    assert (mention and mention[:2]) == expected
    assert list(problems.by_outcome) == ([outcome] if outcome else [])
    assert all(messages[0].startswith("file, line 7: ") for messages in problems.by_outcome.values())
