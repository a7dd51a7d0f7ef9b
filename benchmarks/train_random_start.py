"""Does the paper's model learn from a random start? Width 256, on the 2,000 most linked entities.

OMP_NUM_THREADS=1 python benchmarks/train_random_start.py CORPUS [--training.max_steps N ...]
"""

import sys

from train_study import ARCHITECTURE, CONFIGS, LEARNING, held_out_accuracy, train

from spacy_el.commands.pretraining_config import parse_overrides

# What differs from configs/paper.cfg. A CPU sees few pieces, so each must lie near a link and count for much.
SETTINGS = {
    ARCHITECTURE + "width": 256,
    ARCHITECTURE + "n_heads": 4,
    ARCHITECTURE + "feed_forward_width": 1024,
    ARCHITECTURE + "learned_rows": 2000,
    LEARNING + "table_rate_scale": 5.0,
    "pretrain.pieces_around_links": 16,
    "pretrain.texts_per_batch": 80,
    "training.accumulate_gradient": 1,
    "training.optimizer.learn_rate": 1e-3,
    "training.max_steps": 1500,
    "training.eval_frequency": 50,
}


def main():
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    overrides = {**SETTINGS, "paths.corpus": sys.argv[1], **parse_overrides(sys.argv[2:])}
    recipe, run, seconds = train(CONFIGS / "paper.cfg", overrides)
    print(f"{recipe.plan.max_steps} steps in {seconds / 60:.1f} CPU minutes")
    contexts = {"as in training": (recipe.plan.pieces_around_links, 5000), "whole chunks": (0, 1000)}
    for name, (n_pieces, max_contexts) in contexts.items():
        found = held_out_accuracy(run, n_pieces, max_contexts)
        print(
            f"Held out, {name}: {found['all']:.1%} among all rows, on {found['n_links']:,} links "
            f"(commonest sense {found['commonest']:.1%})"
        )


if __name__ == "__main__":
    main()
