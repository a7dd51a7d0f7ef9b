"""The state of a fine-tuning run: its optimiser, and what need not be computed again each epoch."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from spacy_el.kb.records import NO_ENTITY
from spacy_el.linking.linker import Linker
from spacy_el.storage.store import digest
from spacy_el.text.layout import PieceBatch, lay_out
from spacy_el.text.windows import WindowedText
from spacy_el.training.calibration import fit_temperature
from spacy_el.training.collator import LabelledPassage, plain_batch, training_batch
from spacy_el.training.finetune.gold import Counted, GoldDocument, label_document
from spacy_el.training.finetune.held_out import as_linked, of_new_names
from spacy_el.training.finetune.history import History
from spacy_el.training.optimizer import Optimizer
from spacy_el.training.settings import Learning
from spacy_el.training.step import training_losses

# Each cache holds this many pieces at most: about 1 GB of encodings, or 2 GB of candidates.
_CACHED_PIECES = 1_200_000
# From this many documents on, one in so many is kept from the gradient, to calibrate on.
_MIN_FOR_CALIBRATION, _CALIBRATION_INTERVAL, _MAX_FOR_CALIBRATION = 200, 20, 200

_UNKNOWN_ENTITIES = (
    "The examples link to entities that the linker lacks, and it learns to answer NIL for them. "
    "Add them with `add_entity`, or set `weights` and pass the examples to `nlp.initialize`."
)

_Prepared = list[tuple[np.ndarray, LabelledPassage]]


class FineTuning:
    def __init__(self, linker: Linker, learning: Learning, counted: Counted) -> None:
        self.linker, self.learning, self.counted = linker, learning, counted
        self.optimizer = Optimizer(linker.network, learning)
        # Follows spaCy's seed, which sets numpy's.
        self.rng = np.random.default_rng(np.random.randint(2**31))
        self._prepared: dict[str, _Prepared] = {}
        self._encoded: dict[str, Tensor] = {}
        self._n_prepared_pieces = self._n_encoded_pieces = 0
        self._history = History.of(linker.catalog.kb)
        articles = counted.identities
        calibrates = len(articles) >= _MIN_FOR_CALIBRATION and linker.network.architecture.has_scorer
        chosen = sorted(articles)[::_CALIBRATION_INTERVAL][:_MAX_FOR_CALIBRATION] if calibrates else []
        self._held_out: dict[str, list[LabelledPassage]] = {identity: [] for identity in chosen}
        self._trained_names: set[str] = set()
        self._is_calibrated = True

    def losses(
        self, documents: Sequence[GoldDocument], context: str, word_vectors: Sequence[Tensor] | None = None
    ) -> dict[str, Tensor]:
        """`word_vectors`, (n_words, width) for each document, replace the encoder."""
        network = self.linker.network
        given = all(gold.document.given is not None for gold in documents if gold.mentions)
        self.learning.check_against(network.architecture, candidates_given=given)
        passages, shared = [], []
        for index, gold in enumerate(documents):
            if gold.identity in self._held_out and word_vectors is None:
                held_out = [passage for _, passage in self._prepare(gold, context, as_unseen=False)]
                self._held_out[gold.identity] = as_linked(self.linker.catalog, gold, held_out)
                continue
            prepared = self._prepare(gold, context, as_unseen=self.rng.random() < self.learning.unseen_share)
            passages += [passage for _, passage in prepared]
            if word_vectors is not None:
                shared += [word_vectors[index][torch.from_numpy(words)] for words, _ in prepared]
        if not passages:
            return {}
        self._trained_names.update(text.lower() for passage in passages for text in passage.texts)
        batch = training_batch(self.linker, passages, self.learning, self.rng).to(network.device)
        encode: Callable[[], Tensor] | None = None
        if shared:
            encode = partial(torch.cat, shared)
        elif not self.learning.noise and not self.learning.train_encoder:
            encode = partial(self.encode, [passage.pieces for passage in passages])
        return training_losses(network, batch, encode)

    def step(self, learn_rate: float, grad_clip: float) -> None:
        self.optimizer.step(learn_rate, grad_clip)
        self.linker.forget_search()
        if self.learning.train_tagger and not self.linker.lessons.has_trained_tagger:
            self.linker.lessons = replace(self.linker.lessons, has_trained_tagger=True)
        self._is_calibrated = False

    def forget_candidates(self) -> None:
        """Call after any change to the entities."""
        self._prepared, self._n_prepared_pieces = {}, 0

    def calibrate(self) -> None:
        if not self._is_calibrated:
            self._is_calibrated = True
            held_out = [passage for of_text in self._held_out.values() for passage in of_text]
            passages = of_new_names(held_out, self._trained_names)
            batches = (
                (plain_batch(self.linker, [passage]), self.encode([passage.pieces])) for passage in passages
            )
            fit_temperature(self.linker, batches)

    @torch.no_grad()
    def encode(self, texts: Sequence[WindowedText], pieces: PieceBatch | None = None) -> Tensor:
        """(n_pieces, width), remembered where the encoder is frozen."""
        network = self.linker.network
        if self.learning.train_encoder:
            return self._run_encoder(texts, pieces)
        keys = [
            digest(text.ids, repr([(w.start, w.end, w.lead.tolist()) for w in text.windows]))
            for text in texts
        ]
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in self._encoded}
        fresh = {}
        if missing:
            states = self._run_encoder(list(missing.values())).to("cpu", torch.float16)
            fresh = dict(
                zip(missing, states.split([len(text.ids) for text in missing.values()]), strict=True)
            )
            if self._n_encoded_pieces < _CACHED_PIECES:
                self._n_encoded_pieces += len(states)
                self._encoded |= fresh
        return torch.cat([fresh[key] if key in fresh else self._encoded[key] for key in keys]).to(
            network.device, torch.float32
        )

    def _run_encoder(self, texts: Sequence[WindowedText], pieces: PieceBatch | None = None) -> Tensor:
        network = self.linker.network
        if pieces is None:
            pieces = lay_out(texts, network.tokenizer, network.device).to(network.device)
        return network.encode(pieces)[0]

    def _prepare(self, gold: GoldDocument, context: str, *, as_unseen: bool) -> _Prepared:
        document, hidden = gold.document, self.counted.together if as_unseen else None
        view = ascii((context, document.given, hidden is None))
        key = digest(gold.identity, document.word_starts, gold.is_annotated, view)
        if (prepared := self._prepared.get(key)) is None:
            if any(self.linker.catalog.row(entity) == NO_ENTITY for _, entity in gold.links()):
                warnings.warn(_UNKNOWN_ENTITIES, stacklevel=1)
            labelled = label_document(
                self.linker, gold, context, self._history.articles.get(gold.identity), hidden
            )
            prepared = [(passage.word_of_piece, answers) for passage, answers in labelled]
            if self._n_prepared_pieces < _CACHED_PIECES:
                self._n_prepared_pieces += sum(len(words) for words, _ in prepared)
                self._prepared[key] = prepared
        return prepared
