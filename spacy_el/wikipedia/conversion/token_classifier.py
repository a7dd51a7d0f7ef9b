"""A Hugging Face token-classification model as a name recogniser."""

import warnings
from collections.abc import Iterator, Sequence

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from spacy_el.errors import UserError
from spacy_el.model.kernels import attention_for_any_shape
from spacy_el.readers.annotated import AnnotatedSpan
from spacy_el.training.cluster import choose_device
from spacy_el.training.step import mixed_precision

# Batches are sorted by length and bounded in word pieces, so little of them is padding.
_BATCH_PIECES = {"cpu": 1024, "cuda": 2**15}
_MAX_WINDOW = 512


class TokenClassifier:
    def __init__(self, name: str, gpu_id: int) -> None:
        self._device = choose_device(gpu_id)
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(name)
            model, loading = AutoModelForTokenClassification.from_pretrained(name, output_loading_info=True)
        except (OSError, ValueError) as error:
            raise UserError(
                f"--ner hf:{name} cannot be loaded ({str(error).strip().splitlines()[0]}). "
                "Give the name or the folder of a Hugging Face token-classification model."
            ) from None
        self._tags = [model.config.id2label[index] for index in range(model.config.num_labels)]
        if loading["missing_keys"] or "O" not in self._tags:
            raise UserError(
                f"--ner hf:{name} is not trained to tag names: its labels are {', '.join(self._tags[:5])}. "
                "Give a model with labels such as O, B-PER and I-PER."
            )
        positions = getattr(model.config, "max_position_embeddings", _MAX_WINDOW)
        self._window = min(_MAX_WINDOW, self._tokenizer.model_max_length, positions)
        self._model = _quantised(model.eval()) if gpu_id < 0 else model.eval().to(self._device)

    def __call__(self, texts: Sequence[str]) -> list[list[AnnotatedSpan]]:
        if not texts:
            return []
        encoded = self._tokenizer(
            list(texts), truncation=True, max_length=self._window, return_overflowing_tokens=True
        )
        windows = encoded.encodings
        tags: dict[int, list[int]] = {}
        for batch in _batches([len(window.ids) for window in windows], _BATCH_PIECES[self._device.type]):
            inputs = self._tokenizer.pad(
                {"input_ids": [windows[index].ids for index in batch]},
                padding_side="right",
                return_tensors="pt",
            ).to(self._device)
            with torch.inference_mode(), mixed_precision(self._device), attention_for_any_shape(self._device):
                tags.update(zip(batch, self._model(**inputs).logits.argmax(-1).tolist(), strict=True))
        # For each text, by word number: its start, its end, and the tag of its first piece.
        words: list[dict[int, tuple[int, int, str]]] = [{} for _ in texts]
        for index, (window, owner) in enumerate(
            zip(windows, encoded["overflow_to_sample_mapping"], strict=True)
        ):
            for word, (start, end), tag in zip(window.word_ids, window.offsets, tags[index], strict=False):
                if word is not None:
                    start, _, name = words[owner].get(word, (start, end, self._tags[tag]))
                    words[owner][word] = start, end, name
        return [_mentions(list(tagged.values())) for tagged in words]


def _quantised(model: torch.nn.Module) -> torch.nn.Module:
    """8-bit weights make BERT-base about 1.6 times as fast on x86, and find as many linked names."""
    if torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return model
    try:
        from torch.ao.quantization import per_channel_dynamic_qconfig, quantize_dynamic
    except ImportError:
        # torch has deprecated them.
        return model
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return quantize_dynamic(model, {torch.nn.Linear: per_channel_dynamic_qconfig}, inplace=True)


def _batches(lengths: Sequence[int], max_pieces: int) -> Iterator[list[int]]:
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > max_pieces:
            yield batch
            batch = []
        batch.append(index)
    yield batch


def _mentions(words: Sequence[tuple[int, int, str]]) -> list[AnnotatedSpan]:
    """Reads IO, IOB1, IOB2, BIOES and BILOU tags alike."""
    mentions: list[AnnotatedSpan] = []
    open_label = None
    for start, end, tag in words:
        position, label = (tag[0], tag[2:]) if tag[1:2] in ("-", "_") else ("I", tag)
        if label == open_label and position in "IEL":
            mentions[-1] = mentions[-1]._replace(end=end)
        elif tag != "O":
            mentions.append(AnnotatedSpan(start, end, label=label))
        open_label = label if tag != "O" and position in "BI" else None
    return mentions
