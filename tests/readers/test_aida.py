from pathlib import Path

import pytest

from spacy_el.errors import UserError
from spacy_el.readers.aida import read_aida
from spacy_el.readers.annotated import AnnotatedSpan, AnnotatedText
from tests.readers.saved_files import DATA, every_form, needs_data, saved
from tests.readers.small_sets import AIDA_ANNOTATIONS, AIDA_DATASET, write_conll_route


def without_types(splits: dict[str, list[AnnotatedText]]) -> dict[str, list[object]]:
    return {
        name: [(t.id, t.text, t.tokens, t.sentence_starts, [one[:3] for one in t.mentions]) for t in texts]
        for name, texts in splits.items()
    }


@every_form
def test_both_routes_give_the_same_documents(tmp_path, form):
    typed = read_aida([write_conll_route(tmp_path / "conll", form)])
    assert without_types(typed) == without_types(read_aida([saved(tmp_path / "x.tsv", AIDA_DATASET, form)]))
    assert list(typed) == ["train", "testa", "testb"]
    first = typed["train"][0]
    assert (first.text, first.sentence_starts) == ('Paris Hilton said "\nZed Café', (0, 20))
    assert first.mentions == (
        AnnotatedSpan(0, 12, "Paris_Hilton", "PER"),
        AnnotatedSpan(20, 23, "NIL", "ORG"),
        AnnotatedSpan(24, 28, "Café_(Oslo)", "ORG"),
    )


def test_a_folder_with_both_routes_gives_types(tmp_path: Path) -> None:
    saved(tmp_path / "AIDA-YAGO2-dataset.tsv", AIDA_DATASET)
    assert read_aida([tmp_path])["testa"][0].mentions[0].label == "ENT"
    assert read_aida([write_conll_route(tmp_path)])["testa"][0].mentions[0].label == "LOC"


def test_tags_rewritten_as_iob2_give_the_same_names(tmp_path: Path) -> None:
    expected = read_aida([write_conll_route(tmp_path)])
    train = tmp_path / "eng.train"
    saved(train, train.read_text(encoding="utf-8").replace("I-PER", "B-PER"))
    assert read_aida([tmp_path]) == expected


def test_another_set_in_the_layout_is_named_after_its_file(tmp_path: Path) -> None:
    assert list(read_aida([saved(tmp_path / "KORE.tsv", "-DOCSTART- (1 A)\nOslo\tB\tOslo\tOslo\n")])) == [
        "KORE"
    ]


@pytest.mark.parametrize("row", ["Oslo\tB", "Oslo\tX\tOslo\tOslo", "Oslo\tI\tOslo\tOslo", "Oslo;B;Oslo;Oslo"])
def test_a_malformed_row_names_file_and_line(tmp_path: Path, row: str) -> None:
    with pytest.raises(UserError, match=r"x\.tsv, line 3 is malformed"):
        read_aida([saved(tmp_path / "x.tsv", f"-DOCSTART- (1 A)\nIn\n{row}\n")])


def test_annotations_that_miss_the_names_are_refused(tmp_path: Path) -> None:
    write_conll_route(tmp_path)
    saved(tmp_path / "AIDA-YAGO2-annotations.tsv", AIDA_ANNOTATIONS.replace("4\t--NME--", "3\t--NME--"))
    with pytest.raises(UserError, match="annotations.tsv, line 3 links word 3"):
        read_aida([tmp_path])


def test_missing_data_says_where_to_get_it(tmp_path: Path) -> None:
    saved(tmp_path / "AIDA-YAGO2-annotations.tsv", AIDA_ANNOTATIONS)
    for source in (tmp_path, tmp_path / "absent"):
        with pytest.raises(UserError, match="Max Planck.*eng.train"):
            read_aida([source])


@needs_data
def test_the_real_data_has_the_published_counts_by_both_routes() -> None:
    typed = read_aida([DATA / "aida"])
    assert without_types(typed) == without_types(read_aida([DATA / "aida" / "AIDA-YAGO2-dataset.tsv"]))
    keys = {name: [one.entity for text in texts for one in text.mentions] for name, texts in typed.items()}
    assert {name: (len(typed[name]), len(k), len(k) - k.count("NIL")) for name, k in keys.items()} == {
        "train": (946, 23_396, 18_541),
        "testa": (216, 5_917, 4_791),
        "testb": (231, 5_616, 4_485),
    }
