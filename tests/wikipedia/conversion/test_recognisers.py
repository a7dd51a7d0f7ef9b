from pathlib import Path

import pytest
import spacy
import torch
from transformers import AutoTokenizer, BertConfig, BertForTokenClassification

from spacy_el.errors import UserError
from spacy_el.readers.annotated import ARTICLE_KEY, RECOGNISED_KEY, AnnotatedSpan
from spacy_el.wikipedia.conversion.conversion_settings import ConversionSettings
from spacy_el.wikipedia.conversion.recognisers import choose_chunks, load_recogniser
from spacy_el.wikipedia.conversion.stages import convert_wikipedia
from tests.dumps import page, write_dump
from tests.samples import tiny_encoder
from tests.wikipedia.conversion.corpora import converted, links, read_corpus, unknown

NAMES = {"Oslo": "GPE", "the Red Cross's": "ORG", "Ada": "PERSON", "Paris": "GPE", "May 5": "DATE"}


@pytest.fixture(scope="module")
def ruler(tmp_path_factory: pytest.TempPathFactory) -> str:
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"pattern": name, "label": NAMES[name]} for name in NAMES])
    nlp.to_disk(path := tmp_path_factory.mktemp("ruler"))
    return str(path)


def test_the_recogniser_decides_spans_and_types_and_links_give_entities(tmp_path: Path, ruler: str) -> None:
    text = "On May 5 Ada left [[Oslo]] for the Red Cross's Office in [[Paris, Texas]], [[Rome]] and Oslo."
    corpus = converted(tmp_path, [page("Trip", text)], ner=ruler)
    (doc,) = corpus.docs
    assert [(ent.text, ent.label_, ent.kb_id_) for ent in doc.ents] == [
        ("Ada", "PERSON", ""),
        ("Oslo", "GPE", "Oslo"),
        ("Red Cross", "ORG", ""),
        ("Paris", "GPE", ""),
        ("Oslo", "GPE", "Oslo"),
    ]
    assert links(doc) == [("Paris, Texas", "Paris,_Texas"), ("Rome", "Rome")]
    assert unknown(doc) == "" and doc.user_data[RECOGNISED_KEY] is True
    counts = corpus.manifest["text"]
    assert (counts["linked_mentions"], counts["later_mentions"], counts["recognised_only_mentions"]) == (
        1,
        1,
        3,
    )


def test_chunks_outside_the_share_keep_their_names_unknown(tmp_path: Path, ruler: str) -> None:
    docs = converted(
        tmp_path, [page(f"P{n}", "We met Ada.") for n in range(8)], ner=ruler, ner_share=0.25
    ).docs
    seen = sorted((RECOGNISED_KEY in doc.user_data, unknown(doc), len(doc.ents)) for doc in docs)
    assert seen == [(False, "Ada", 0)] * 6 + [(True, "", 1)] * 2


def test_jsonl_has_its_own_share(tmp_path: Path, ruler: str) -> None:
    (texts := tmp_path / "texts.jsonl").write_text('{"text": "We met Ada.", "mentions": []}')
    paths = [write_dump(tmp_path / "dump.xml", [page("P", "We met Ada.")]), texts]
    convert_wikipedia(paths, tmp_path / "corpus", ConversionSettings(ruler, 0, ner_share_jsonl=1))
    docs = read_corpus(tmp_path / "corpus").docs
    assert {doc.user_data[ARTICLE_KEY]: len(doc.ents) for doc in docs} == {"texts.jsonl#0": 1, "P": 0}


def test_the_share_goes_to_the_prose_at_the_start_of_articles() -> None:
    prose, items = "word " * 100, "item\n" * 100
    chosen = choose_chunks(["A", "B"], [[prose] * 5, [prose, items, prose, prose, items]], 0.3)
    assert chosen == [(0, 0), (0, 1), (1, 0)]


def word_tagger(path: Path, tags: dict[str, str]) -> str:
    """A BERT without layers, whose embeddings give each word its tag, and whose windows hold 6 pieces."""
    tokenizer = AutoTokenizer.from_pretrained(tiny_encoder(path / "encoder"))
    labels = ["O", "B-PER", "I-PER", "B-LOC"]
    config = BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=4,
        num_hidden_layers=0,
        num_attention_heads=1,
        max_position_embeddings=8,
        id2label=dict(enumerate(labels)),
    )
    model = BertForTokenClassification(config).requires_grad_(False)
    rows = [
        labels.index(tags.get(piece, "O")) for piece in tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    ]
    model.bert.embeddings.word_embeddings.weight.copy_(10 * torch.eye(4)[rows])
    model.classifier.weight.copy_(torch.eye(4))
    model.save_pretrained(path / "tagger")
    tokenizer.save_pretrained(path / "tagger")
    return f"hf:{path / 'tagger'}"


def test_a_hugging_face_model_tags_whole_words_across_windows(tmp_path: Path) -> None:
    name = word_tagger(tmp_path, {"paris": "B-PER", "hilton": "I-PER", "oslo": "B-LOC"})
    texts = ["a a a a a Paris Hilton flew to Oslo Oslo", "Osloxyz is", "the"]
    assert list(load_recogniser(name)(texts)) == [
        [
            AnnotatedSpan(10, 22, label="PER"),
            AnnotatedSpan(31, 35, label="LOC"),
            AnnotatedSpan(36, 40, label="LOC"),
        ],
        [AnnotatedSpan(0, 7, label="LOC")],
        [],
    ]


def test_a_wrong_recogniser_is_refused_before_any_work(tmp_path: Path, encoder: str) -> None:
    spacy.blank("en").to_disk(tmp_path / "blank")
    for name, cause in [
        ("no_such_pipeline", "neither an installed spaCy pipeline"),
        (str(tmp_path / "blank"), "no component that sets doc.ents"),
        (f"hf:{encoder}", "not trained to tag names"),
        (f"hf:{tmp_path}", "cannot be loaded"),
    ]:
        with pytest.raises(UserError, match=cause):
            converted(tmp_path, [page("A", "Text.")], ner=name)
    assert not (tmp_path / "corpus").exists()
