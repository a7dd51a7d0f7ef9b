"""The linker as a thinc model.

`model.predict(docs)` gives each doc's links. `model.begin_update(examples)` gives the losses: it takes
examples, because the gold spans and entities decide which candidates are scored.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from spacy.tokens import Doc, Span
from spacy.training import Example
from thinc.api import Model, to_numpy
from thinc.util import torch2xp, xp2torch

from spacy_el.kb.records import NO_ENTITY
from spacy_el.linking.features.definitions import check_feature_names
from spacy_el.linking.inference import link_documents
from spacy_el.linking.results import DocumentLinks, Link
from spacy_el.model.architecture import Architecture
from spacy_el.pipeline.documents import gold_document
from spacy_el.pipeline.existing_spans import ExistingSpans
from spacy_el.pipeline.gold_ids import with_keys
from spacy_el.pipeline.languages import with_words_of_kb
from spacy_el.pipeline.shim import LinkerShim
from spacy_el.text.passages import Document
from spacy_el.training.settings import Learning
from spacy_el.training.small_recipe import SMALL_FINE_TUNING


def linker_model(architecture: dict | None, learning: dict | None, tok2vec: Model | None) -> Model:
    shim = LinkerShim(
        None if architecture is None else Architecture.from_dict(architecture),
        SMALL_FINE_TUNING if learning is None else Learning.from_dict(learning),
    )
    if shim.architecture is not None:
        check_feature_names(shim.architecture.features)
    layers = [] if tok2vec is None else [tok2vec]
    return Model("spacy-el", _forward, layers=layers, refs={"tok2vec": tok2vec}, shims=[shim])


def shim_of(model: Model) -> LinkerShim:
    shim = model.shims[0]
    assert isinstance(shim, LinkerShim)
    return shim


def run_linker(
    model: Model, docs: Sequence[Doc], documents: Sequence[Document], top_k: int | None
) -> list[DocumentLinks]:
    """`documents` say what to link in each doc. A shared encoder reads the docs themselves."""
    shim = shim_of(model)
    linker = shim.settled()
    if not len(linker.catalog):
        warnings.warn(
            "The linker has no entities, so every name is NIL. Set `kb` (on the command line, --kb) to a "
            "folder from `spacy-el kb build`, or call `add_entity`.",
            stacklevel=1,
        )
    if (tok2vec := model.maybe_get_ref("tok2vec")) is not None and docs:
        arrays = zip(documents, tok2vec.predict(list(docs)), strict=True)
        documents = [replace(document, word_vectors=to_numpy(array)) for document, array in arrays]
    documents = [with_words_of_kb(document, linker, shim.language) for document in documents]
    encode = None
    if shim.fine_tuning is None:
        linker.network.encoder.set_precision(shim.options.precision)
    else:
        encode = shim.fine_tuning.encode
    return link_documents(linker, documents, shim.options.for_linking(top_k), encode)


def _forward(model: Model, inputs: Sequence[Any], is_train: bool) -> tuple[Any, Callable[[Any], list]]:
    return _losses(model, inputs) if is_train else (_predict(model, inputs), lambda gradient: [])


def _predict(model: Model, docs: Sequence[Doc]) -> list[DocumentLinks]:
    shim = shim_of(model)
    options, catalog = shim.options, shim.loaded().catalog
    neighbours = shim.pipeline.neighbours_by_doc(model, docs)
    marked = [ExistingSpans.of(*pair, options, catalog) for pair in zip(docs, neighbours, strict=True)]
    linked = run_linker(model, docs, [spans.document() for spans in marked], options.top_k)
    return [
        DocumentLinks(
            [_by_id(span, link, shim) for span, link in zip(spans.given, links.given, strict=True)],
            spans.surviving_detections(links, catalog),
        )
        for spans, links in zip(marked, linked, strict=True)
    ]


def _by_id(span: Span, link: Link, shim: LinkerShim) -> Link:
    """A ruler's pattern may name its entity outright."""
    catalog = shim.loaded().catalog
    row = catalog.row(span.id_) if span.id else NO_ENTITY
    # Once is enough: a ruler's ids may serve another purpose.
    if span.id and row == NO_ENTITY and not shim.has_warned_of_ids:
        shim.has_warned_of_ids = True
        warnings.warn(
            f"The span {span.text!r} has the id {span.id_!r}, which is no entity of the linker. Such spans "
            "are linked as if they had no id. Correct the pattern, or call `add_entity`.",
            stacklevel=1,
        )
    if row == NO_ENTITY or not catalog.edits.usable(np.array([row]))[0]:
        return link
    key, (kind,) = catalog.key(row), catalog.kinds([row])
    return replace(link, entity=key, score=1.0, candidates=((key, 1.0),), nil_score=0.0, kind=kind)


def _losses(model: Model, examples: Sequence[Example]) -> tuple[dict[str, float], Callable[[float], list]]:
    """Returns each loss, and a callback that takes the gradient of their sum."""
    shim = shim_of(model)
    leaves = word_vectors = None
    if (tok2vec := model.maybe_get_ref("tok2vec")) is not None:
        arrays, backprop_encoder = tok2vec.begin_update([example.x for example in examples])
        leaves = [xp2torch(array, requires_grad=True) for array in arrays]
        word_vectors = [leaf.to(shim.device) for leaf in leaves]
    gold = [with_keys(gold_document(example), shim.loaded().catalog.canonical) for example in examples]
    losses = shim.start_fine_tuning().losses(gold, shim.options.context, word_vectors)

    def backprop(d_total: float) -> list:
        if losses:
            (torch.stack(list(losses.values())).sum() * d_total).backward()
        if leaves is not None:
            gradients = [torch.zeros_like(leaf) if leaf.grad is None else leaf.grad for leaf in leaves]
            backprop_encoder([torch2xp(gradient) for gradient in gradients])
        return []

    return {name: loss.item() for name, loss in losses.items()}, backprop
