import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import spacy
import torch
from safetensors.torch import load, load_file, save_file

from spacy_el.errors import UserError
from spacy_el.kb.build import build_kb
from spacy_el.kb.records import Alias, Entity
from spacy_el.linking.archive import read_archive, write_archive
from spacy_el.model.borrowing import FOLDER_VARIABLE
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.pipeline.weights import load_weights
from tests.world import links

NAME = "entity_linker_pt"
TEXTS = ["The cattle ranch near Paris has a cowboy.", "The planet Mercury is near the sun."]


@pytest.fixture
def linker(trained_path):
    return load_weights(str(trained_path), NAME)


@pytest.fixture
def shrink(script):
    return script("packing.shrinking").shrink


def packed(linker):
    write_archive(linker, buffer := io.BytesIO(), compact=True)
    return buffer


def test_a_compact_archive_holds_no_encoder_and_links_as_before(shrink, linker, trained_nlp):
    archive = packed(shrink(linker, 100))
    with zipfile.ZipFile(archive) as files:
        assert not [name for name in load(files.read("network/weights.safetensors")) if "encoder" in name]
        assert "network/tokenizer.json" not in files.namelist()
    nlp = spacy.blank("en")
    shim_of(nlp.add_pipe(NAME).model).hold(read_archive(archive, "packed"))
    assert [links(nlp(text)) for text in TEXTS] == [links(trained_nlp(text)) for text in TEXTS]


def test_shrinking_keeps_the_first_entities_with_their_aliases(shrink, linker):
    kb, smaller = linker.catalog.kb, shrink(linker, 3).catalog.kb
    assert [smaller.key(row) for row in range(len(smaller))] == [kb.key(row) for row in range(3)]
    for row in range(len(kb)):
        assert all(sense < 3 for sense in smaller.senses(kb.title(row)).rows)
    assert 0 in smaller.senses(kb.title(0)).rows


def test_a_twin_gives_its_links_and_its_id_to_the_entity_that_it_joins(shrink, linker):
    kb, last = linker.catalog.kb, len(linker.catalog.kb) - 1
    smaller = shrink(linker, 3, required=[last], twins={0: 2}).catalog
    assert [smaller.key(row) for row in range(len(smaller))] == [kb.key(row) for row in (1, 2, last)]
    assert smaller.row(kb.key(0)) == 1 and 1 in smaller.kb.senses(kb.title(0)).rows
    assert smaller.kb.link_counts[1] == kb.link_counts[0] + kb.link_counts[2]
    inlinks = linker.catalog.profiles.inlinks
    assert set(smaller.profiles.inlinks[1]) == {*inlinks[0], *inlinks[2]}


def test_a_subset_can_keep_only_the_names_of_another(script):
    corpus = build_kb([Entity("Novak_Djoković", 3)], [Alias("Nole", "Novak_Djoković", 3)])
    whole = build_kb(
        [Entity("Novak_Djokovic", qid=5812, description="A player", popularity=900), Entity("Oslo")],
        [Alias("Nole", "Novak_Djokovic", 3), Alias("Christiania", "Oslo")],
        [("Novak_Djoković", "Novak_Djokovic"), ("Christiania", "Oslo")],
    )
    kb = script("packing.shrinking").subset(whole, np.arange(2), corpus)
    assert {name for name, _ in kb.alias_lexicon.items()} == {"novak djokovic", "nole", "oslo"}
    assert list(kb.redirects()) == [("Novak_Djoković", 0)]
    assert (kb.qid(0), kb.popularity[0], kb.description(0)) == ("Q5812", 900, "")


def test_a_trained_encoder_cannot_be_left_out(linker):
    with torch.no_grad():
        linker.network.encoder.bert.encoder.layer[0].output.dense.bias += 1
    with pytest.raises(UserError, match="cannot be left out"):
        packed(linker)


def test_the_encoder_may_come_from_a_folder_and_is_checked(linker, encoder, tmp_path, monkeypatch):
    archive = packed(linker)
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(UserError, match=f"has no tokenizer.json.*{FOLDER_VARIABLE}"):
        read_archive(archive, "packed")
    for name in ("tokenizer.json", "model.safetensors"):
        shutil.copy(Path(encoder) / name, tmp_path)
    assert len(read_archive(archive, "packed").catalog) == len(linker.catalog)

    weights = load_file(Path(encoder) / "model.safetensors")
    weights["embeddings.LayerNorm.bias"] = weights["embeddings.LayerNorm.bias"] + 1
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match="not the one that the starter model was trained on"):
        read_archive(archive, "packed")
