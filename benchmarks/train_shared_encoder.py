"""The accuracy of a linker that shares its encoder with `ner`, beside one with an encoder of its own.

Both start from the starter, and read the same documents for the same number of words.
"""

import argparse
import io
import tempfile
import time
from pathlib import Path

from spacy.training.initialize import init_nlp
from spacy.training.loop import train
from spacy.util import load_config, resolve_dot_names

from spacy_el.commands.loading import load_pipeline

CONFIGS = Path(__file__).parents[1] / "configs"
SCORES = ("el_accuracy", "el_f", "el_mention_f")


def measure(name, overrides, n_dev):
    start = time.process_time()
    # spaCy always scores after the first step, so that gets one document.
    nlp = init_nlp(load_config(CONFIGS / name, overrides={**overrides, "corpora.dev.limit": 1}))
    train(nlp, None, stdout=io.StringIO())
    config = load_config(
        CONFIGS / name, overrides={**overrides, "corpora.dev.limit": n_dev}, interpolate=True
    )
    (dev,) = resolve_dot_names(config, ["corpora.dev"])
    scores = nlp.evaluate(list(dev(nlp)))
    figures = "".join(f"{100 * scores[score]:14.1f}" for score in SCORES)
    print(f"{name:20}{figures}{time.process_time() - start:14.0f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aida", type=Path, help="a converted AIDA, such as corpus/aida")
    parser.add_argument("--redirects", help="a redirect table for scoring")
    parser.add_argument("--steps", type=int, default=1500, help="of 1,000 words")
    parser.add_argument("--train-docs", type=int, default=0, help="0 is all")
    parser.add_argument("--dev-docs", type=int, default=0, help="0 is all")
    options = parser.parse_args()
    print(f"{'':20}" + "".join(f"{title:>14}" for title in (*SCORES, "CPU seconds")))
    with tempfile.TemporaryDirectory() as starter:
        load_pipeline(None)[0].to_disk(starter)
        settings = {
            "paths.weights": starter,
            "paths.train": str(options.aida / "train.spacy"),
            "paths.dev": str(options.aida / "testa.spacy"),
            "paths.redirects": options.redirects,
            "corpora.train.limit": options.train_docs,
            "training.max_steps": options.steps,
            "training.eval_frequency": 10**9,
            "training.batcher.size": 1000,
            "training.optimizer.learn_rate.warmup_steps": options.steps // 10,
        }
        for config_name in ("fine_tune.cfg", "shared_encoder.cfg"):
            measure(config_name, settings, options.dev_docs)
