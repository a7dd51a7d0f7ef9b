from pathlib import Path

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.vocab import Vocab

from spacy_el.convert.docbins import read_docs, write_docs
from spacy_el.convert.folds import cross_validation_splits
from spacy_el.convert.gold_docs import given_candidates, gold_mentions, make_doc, set_candidates
from spacy_el.errors import UserError
from spacy_el.readers.annotated import ARTICLE_KEY, LINKS_KEY, AnnotatedSpan, AnnotatedText

_NLP = spacy.blank("en")


def test_a_docbin_keeps_every_convention(tmp_path: Path) -> None:
    mentions = (AnnotatedSpan(0, 4, "Oslo", "LOC"), AnnotatedSpan(9, 12, "NIL"), AnnotatedSpan(13, 15))
    doc = make_doc(AnnotatedText("d", "Oslo won\nZed Bo", mentions, False, sentence_starts=(0, 9)), _NLP)
    set_candidates(doc, {(0, 4): [("Oslo", 3), ("Askim", 1)]})
    write_docs(tmp_path / "a" / "b.spacy", [doc])
    (loaded,) = read_docs(tmp_path, Vocab())
    assert tuple(gold_mentions(loaded)) == mentions
    assert [token.ent_iob_ for token in loaded] == ["B", "", "", "B", "B"]
    assert [sentence.text for sentence in loaded.sents] == ["Oslo won\n", "Zed Bo"]
    assert loaded.user_data[ARTICLE_KEY] == "d"
    assert given_candidates(loaded) == {(0, 4): [("Askim", 1.0), ("Oslo", 3.0)]}


def test_a_token_is_split_where_a_mention_ends() -> None:
    doc = make_doc(AnnotatedText("d", "Two trams", (AnnotatedSpan(4, 8, "Tram"),)), _NLP)
    assert [(token.text, token.ent_iob_) for token in doc] == [("Two", "O"), ("tram", "B"), ("s", "O")]
    assert given_candidates(doc) is None


def test_the_longest_of_overlapping_mentions_is_the_entity() -> None:
    city, paper = AnnotatedSpan(0, 8, "New_York"), AnnotatedSpan(0, 14, "The_Times")
    doc = make_doc(AnnotatedText("d", "New York Times", (city, paper, paper)), _NLP)
    assert gold_mentions(doc) == [paper]
    assert [span.kb_id_ for span in doc.spans[LINKS_KEY]] == ["New_York"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text("ab.'- \n\t\xa0\u200b🚀\u0301", min_size=1, max_size=25), st.data())
def test_any_text_and_span_survive(text: str, data: st.DataObject) -> None:
    text += "a"
    edges = st.sampled_from([index for index, character in enumerate(text) if not character.isspace()])
    first, last = sorted((data.draw(edges), data.draw(edges)))
    doc = make_doc(AnnotatedText("d", text, (AnnotatedSpan(first, last + 1, "A"),)), _NLP)
    assert (doc.text, gold_mentions(doc)) == (text, [AnnotatedSpan(first, last + 1, "A")])


def test_other_files_are_not_taken_for_docbins(tmp_path: Path) -> None:
    with pytest.raises(UserError, match="holds no .spacy files"):
        list(read_docs(tmp_path, Vocab()))
    (tmp_path / "a.spacy").write_text("{}")
    with pytest.raises(UserError, match="not a whole DocBin"):
        list(read_docs(tmp_path / "a.spacy", Vocab()))


def test_folds_hold_out_each_query_once_and_keep_a_name_together() -> None:
    texts = [AnnotatedText(str(i), name, (AnnotatedSpan(0, 1),)) for i, name in enumerate("AbaCDd")]
    splits = {
        name: "".join(t.text for t in split) for name, split in cross_validation_splits(texts, 2).items()
    }
    assert splits == {"fold-1/train": "CDd", "fold-1/dev": "Aba", "fold-2/train": "Aba", "fold-2/dev": "CDd"}
    with pytest.raises(UserError, match=r"different names \(4\), not 5"):
        cross_validation_splits(texts, 5)
