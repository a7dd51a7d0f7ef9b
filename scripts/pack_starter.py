"""Packs a pretrained pipeline as the starter model: one file of weights, and one of entities beside it."""

import argparse
import io
import sys
from pathlib import Path

import numpy as np
from calibrate import calibrate
from packing.shrinking import shrink
from twins import Decision, find_twins, read_decisions

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.counting import build_profiles
from spacy_el.errors import UserError
from spacy_el.kb.build import extend_kb
from spacy_el.kb.columns import EntityColumns
from spacy_el.kb.draft import Draft
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.names import title_of
from spacy_el.kb.records import NO_ENTITY, Alias, AliasSource, Entity
from spacy_el.linking.archive import entities_file, write_archive
from spacy_el.linking.linker import Linker
from spacy_el.pipeline.weights import load_weights
from spacy_el.storage.texts import Texts

MAX_BYTES = 45_000_000


def released_ids() -> dict[str, str]:
    """Users have stored the present starter's ids. This gives the key that each leads to."""
    kb = load_weights("starter", "entity_linker_pt").catalog.kb
    keys = [kb.key(row) for row in range(len(kb))]
    return dict(zip(keys, keys, strict=True)) | {key: keys[row] for key, row in kb.redirects()}


def kept_apart(kb: KnowledgeBase, decisions: list[Decision]) -> KnowledgeBase:
    """An id that redirects to a different thing becomes an entity. The links that were counted stay there."""
    keys = {
        key
        for key, other, is_same in decisions
        if not is_same and kb.row(key) == kb.row(other) != NO_ENTITY and key not in kb.key_lexicon
    }
    draft = Draft(kb)
    draft.add_entities(EntityColumns.of([Entity(key) for key in sorted(keys)]))
    return extend_kb(draft.finish(), [], [Alias(title_of(key), key, 0, AliasSource.TITLE) for key in keys])


def with_ids(linker: Linker, ids: dict[str, str], decisions: list[Decision]) -> Linker:
    """An id that is gone, as that of a disambiguation page is, comes back as an entity without links.

    One that was merged comes back as a redirect, unless it was merged into a different thing.
    """
    kb, space, tokenizer = linker.catalog.kb, linker.topic_space, linker.network.tokenizer
    assert space is not None
    wrong = {(key, other) for key, other, is_same in decisions if not is_same}
    kb = kept_apart(kb, decisions)
    lost = {old: old if (old, key) in wrong else key for old, key in ids.items() if kb.row(old) == NO_ENTITY}
    kb = extend_kb(kb, [Entity(key) for key in {*lost.values()} if kb.row(key) == NO_ENTITY], [])
    draft = Draft(kb)
    draft.add_redirects(Texts.of(lost), np.array([kb.row(key) for key in lost.values()], np.int64))
    profiles = build_profiles(kb := draft.finish(), space, tokenizer, [], linker.catalog.profiles)
    return Linker(linker.network, Catalog(kb, profiles, tokenizer))


def pack(options: argparse.Namespace) -> Linker:
    linker, names, ids = load_weights(options.pipeline, "entity_linker_pt"), None, {}
    decisions = read_decisions()
    if options.corpus:
        ids, names = released_ids(), KnowledgeBase.open(options.corpus / "kb")
        names = extend_kb(names, [Entity(key) for key in ids if names.row(key) == NO_ENTITY], [])
        linker = with_ids(linker, ids, decisions)
    twins = find_twins(linker.catalog.kb, decisions)
    required = [*map(linker.catalog.kb.row, ids)]
    linker = shrink(linker, options.entities, names, required=required, twins=twins)
    print(f"{len(linker.catalog):,} entities, with {len(twins):,} old titles merged into them")
    if options.dev:
        calibrate(linker, options.dev)
    return linker


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline")
    parser.add_argument("output", type=Path)
    parser.add_argument("--corpus", type=Path, help="Keep what it links, and the present starter's ids.")
    parser.add_argument("--entities", type=int, default=640_000, help="Keep this many of the most useful.")
    parser.add_argument("--dev", nargs="*", default=[], help="Annotated news to calibrate the weights on.")
    options = parser.parse_args()
    files = {path: io.BytesIO() for path in (options.output, entities_file(options.output))}
    weights, entities = files.values()
    write_archive(pack(options), weights, compact=True, entities=entities)
    print(f"{weights.tell():,} bytes of weights, and {entities.tell():,} of entities")
    if weights.tell() + entities.tell() > MAX_BYTES:
        raise UserError(f"The starter may have at most {MAX_BYTES:,} bytes. Give a lower --entities.")
    options.output.parent.mkdir(parents=True, exist_ok=True)
    for path, contents in files.items():
        path.write_bytes(contents.getvalue())


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"Error: {error}")
