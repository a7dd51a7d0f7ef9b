"""Compiles DocBin shards into an array corpus, once, on all cores."""

import json
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from tqdm import tqdm

from spacy_el.convert.corpus_folder import read_manifest
from spacy_el.convert.shard_pieces import cut_shard
from spacy_el.errors import UserError
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import NIL
from spacy_el.storage.ragged import Ragged
from spacy_el.storage.store import damaged, digest, replacing, resume_stage
from spacy_el.storage.texts import Texts
from spacy_el.text.pieces import PieceTokenizer
from spacy_el.training.negatives import NO_ALIAS, alias_numbers
from spacy_el.training.pretrain.array_corpus import KNOWN_NIL, ArrayCorpus, Columns
from spacy_el.training.pretrain.corpus_writer import write_corpus
from spacy_el.workers import map_on_cores


def open_own_kb(path: Path) -> KnowledgeBase:
    """The knowledge base that the corpus at `path` was made with."""
    manifest, kb = read_manifest(path), KnowledgeBase.open(path / "kb")
    if manifest["kb"] != kb.identity:
        raise UserError(
            f"{path / 'kb'} is not the knowledge base that {path} was made with. Convert it again."
        )
    return kb


def compile_corpus(
    path: Path, kb: KnowledgeBase, tokenizer: PieceTokenizer, fallback: Path, n_workers: int = -1
) -> ArrayCorpus:
    """The arrays of the corpus at `path`. They are kept there, or under `fallback` if it is read-only.

    Each shard's word pieces are kept too, for a run that was killed and for other knowledge bases.
    """
    manifest = read_manifest(path)
    shards = [path / name for name in manifest["shards"]]
    cutting = _tokenizer_identity(tokenizer)
    identity = digest(str(ArrayCorpus.version), kb.identity, cutting, *map(_fingerprint, shards))
    name = f"arrays-{cutting}" if kb.identity == manifest["kb"] else f"arrays-{cutting}-{kb.identity}"
    with suppress(UserError):
        return _open_current(path / name, identity)
    folder, pieces = _writable(path, fallback, name), _writable(path, fallback, f"pieces-{cutting}")

    def write() -> None:
        parts = map_on_cores(partial(_compile_shard, pieces, tokenizer, kb), shards, n_workers)
        shown = tqdm(parts, "Compiling word pieces", len(shards), unit="shard", leave=False, disable=None)
        write_corpus(
            folder, shown, tokenizer.n_ids, {"identity": identity, "tokenizer": cutting, "kb": kb.identity}
        )

    return resume_stage(partial(_open_current, folder, identity), write, folder / ".lock")


def _writable(path: Path, fallback: Path, name: str) -> Path:
    writable = os.access(path / name if (path / name).exists() else path, os.W_OK)
    folder = (path if writable else fallback) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _tokenizer_identity(tokenizer: PieceTokenizer) -> str:
    """Equal for encoders that cut words alike, so that they share their arrays."""
    parts = json.loads(tokenizer.backend.to_str())
    return digest(
        json.dumps([parts[key] for key in ("normalizer", "pre_tokenizer", "model")], sort_keys=True)
    )


def _open_current(folder: Path, identity: str) -> ArrayCorpus:
    if (corpus := ArrayCorpus.open(folder)).identity != identity:
        raise damaged(folder, "it was compiled from other shards")
    return corpus


def _fingerprint(shard: Path) -> str:
    """A zlib stream ends in a checksum of its contents. Unlike a modification time, that survives copying."""
    try:
        with shard.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 16, 0))
            return f"{size}:{file.read().hex()}"
    except FileNotFoundError:
        raise damaged(shard, "the manifest lists it") from None


def _compile_shard(folder: Path, tokenizer: PieceTokenizer, kb: KnowledgeBase, shard: Path) -> Columns:
    file = folder / f"{digest(_fingerprint(shard))}.npz"
    try:
        with file.open("rb") as stored:
            columns = dict(np.load(stored))
    except (FileNotFoundError, BadZipFile, EOFError, ValueError):
        columns = cut_shard(shard, tokenizer)
        with replacing(file) as scratch, scratch.open("wb") as stored:
            np.savez(stored, allow_pickle=False, **columns)
    return columns | _with_rows(columns, kb)


def _with_rows(shard: Columns, kb: KnowledgeBase) -> Columns:
    """The columns that depend on the knowledge base."""
    keys = Texts.stored(shard, "entity")
    row_of_entity = np.array([KNOWN_NIL if key == NIL else kb.row(key) for key in keys], np.int64)
    rows, counted_rows = row_of_entity[shard["mention_entities"]], row_of_entity[shard["counted_entities"]]
    names = Texts.stored(shard, "name")
    kept = np.flatnonzero(counted_rows >= 0)

    by_article = Ragged(rows, shard["article_mention_offsets"])
    linked = Ragged(counted_rows, shard["article_counted_offsets"])
    pages = np.unique(
        np.concatenate([(p.owners << 32 | p.values)[p.values >= 0] for p in (by_article, linked)])
    )
    return {
        "subject_rows": np.array([kb.row(key) for key in Texts.stored(shard, "key")]),
        "rows": rows,
        "aliases": np.where(rows >= 0, alias_numbers(kb, names)[shard["mention_names"]], NO_ALIAS),
        **names.take(shard["mention_names"]).as_parts("mention_text"),
        "counted_rows": counted_rows[kept],
        "counted_uses": shard["counted_uses"][kept],
        **Texts.stored(shard, "counted_text").take(kept).as_parts("counted_text"),
        "article_counted_offsets": kept.searchsorted(linked.offsets),
        "page_rows": pages & 0xFFFFFFFF,
        "article_page_offsets": (pages >> 32).searchsorted(np.arange(len(linked) + 1)),
    }
