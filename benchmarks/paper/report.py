"""The table and the plot of `make benchmark-paper`."""

from itertools import accumulate

from matplotlib.figure import Figure

GIVEN_SPANS = {
    "accuracy": "accuracy",
    "accuracy_with_in_links": "accuracy, ties to the most in-links",
    "commonest": "the most in-links alone",
    "has_vector": "mentions whose entity has a vector",
}
END_TO_END = {"el_f": "strong-match F1", "el_mention_f": "mention F1", "el_accuracy": "given spans"}


def write_report(alone, stages, end_to_end, splits, folder):
    """Print the scores, and write them to report.md and paper.png in `folder`."""
    minutes = list(accumulate(stage["cpu_seconds"] / 60 for stage in stages))
    runs = {"AIDA alone": (alone, GIVEN_SPANS)}
    for stage, total in zip(stages, minutes, strict=True):
        runs[f"{stage['step']:,} steps, {total:.0f} CPU minutes"] = stage["tuned"], GIVEN_SPANS
    runs["end to end"] = end_to_end, END_TO_END
    lines = [f"| run | in % | {' | '.join(splits)} |", "|---|---|" + "--:|" * len(splits)]
    for name, (run, titles) in runs.items():
        for key, title in titles.items():
            cells = (f"{100 * run[split][key]:.1f}" if split in run else "" for split in splits)
            lines.append(f"| {name} | {title} | {' | '.join(cells)} |")
    (folder / "report.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    scores = [run["testa"] for run in (alone, *(stage["tuned"] for stage in stages))]
    draw_curve([0, *minutes], scores).savefig(folder / "paper.png", dpi=100)
    print("", *lines, f"\nWrote report.md and paper.png in {folder}.", sep="\n")


def draw_curve(minutes, scores):
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for key, style in (("accuracy", "o-"), ("accuracy_with_in_links", "s--"), ("commonest", ":")):
        axes.plot(minutes, [100 * score[key] for score in scores], style, label=GIVEN_SPANS[key])
    axes.set(xlabel="CPU minutes of pretraining (0 is AIDA alone)", ylabel="testa with PPRforNED (%)")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    return figure
