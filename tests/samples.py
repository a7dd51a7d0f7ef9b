"""Small inputs that many tests share. None of them needs a network."""

import string
from pathlib import Path

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

_WORDS = """
paris hilton texas france oslo norway rome italy mercury planet element istanbul brussels lloyd us panic at
the disco acme is a of in and to city capital town county ranch cattle cowboy seine louvre museum french
heiress actress hotel fame orbit sun crater probe metal liquid toxic thermometer fjord harbour empire forum
flew visited has near river star solar chemical band played won beat my cat sleeps people live with
"""


def tiny_encoder(path: Path, *, width: int = 32, n_layers: int = 2) -> str:
    """Write a random BERT with its word pieces, as a folder that can stand in for a hub model."""
    from transformers import BertConfig, BertModel

    characters = string.ascii_lowercase + string.digits
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = [*specials, *characters, *string.punctuation, *(f"##{c}" for c in characters), *_WORDS.split()]
    vocab = {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}
    tokenizer = Tokenizer(models.WordPiece(vocab, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.add_special_tokens(specials)
    config = BertConfig(
        vocab_size=len(vocab),
        hidden_size=width,
        num_hidden_layers=n_layers,
        num_attention_heads=2,
        intermediate_size=2 * width,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = BertModel(config)
        # As in a trained model, which word it is should count for more than where it stands.
        torch.nn.init.normal_(model.embeddings.word_embeddings.weight, std=0.1)
    model.save_pretrained(path)
    tokenizer.save(str(path / "tokenizer.json"))
    return str(path)


def tiny_transformer(encoder, folder):
    """`tiny_encoder` with the tokenizer files that spacy-transformers needs."""
    from transformers import PreTrainedTokenizerFast

    specials = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep", "mask")}
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_file=f"{encoder}/tokenizer.json", model_max_length=512, **specials
    )
    tokenizer.save_pretrained(folder)
    for name in ("config.json", "model.safetensors"):
        (folder / name).write_bytes((Path(encoder) / name).read_bytes())
    return str(folder)
