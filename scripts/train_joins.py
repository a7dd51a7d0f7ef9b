"""Fits the model that joins a list's entries to articles.

    python -m scripts.train_joins DATA/wikipedia-tables

The descriptions of private things below are model-written.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import torch
from safetensors.torch import save_file

from benchmarks.sets.restyled import Row, World
from spacy_el.catalog.join_evidence import join_features
from spacy_el.catalog.join_scores import WEIGHTS_PATH, feature_matrix, join_network, probabilities
from spacy_el.catalog.namesakes import find_namesakes

N_LISTS, N_STEPS = 2000, 300
SIZES = (1, 2, 3, 3, 5, 5, 8, 12, 20, 40, 120)
JOBS = [
    "sales manager",
    "software engineer",
    "nurse",
    "customer",
    "receptionist",
    "warehouse operative",
    "head of marketing",
    "HR assistant",
    "legal counsel",
    "data analyst",
    "teacher",
    "electrician",
    "intern",
    "support agent",
    "project lead",
    "finance controller",
    "driver",
    "student",
    "employee",
    "buyer",
    "dentist",
    "contractor",
    "office administrator",
    "person",
]
THINGS = [
    "internal billing tool",
    "meeting room",
    "build server",
    "project to move our data centre",
    "office chair",
    "customer database",
    "hiking boot",
    "local bakery",
    "plumbing supplier",
    "mobile app",
    "subscription plan",
    "coffee blend",
    "dashboard for sales reports",
    "family dental practice",
    "paint colour",
    "ticketing service",
]
SETTINGS = ("{}", "{}", "{} in the Leeds office", "Our {}", "{}, northern branch", "{} at our company")


def draw_list(world: World) -> list[Row]:
    """A list of public things, of private ones or of both. Short ones are the most mixed."""
    draw = world.random
    size, share_described = draw.choice(SIZES), draw.choice((0, 0.8, 0.8, 1, 1))
    groups = draw.choice([*([group] for group in world.subjects), ["people"], list(world.subjects)])
    share_private = draw.choice((0.02, 0.02, 0.1, 0.1, 1) if size > 12 else (0, 0, 0.3, 0.3, 1))
    # Without descriptions, a few names cannot show whether they are those of staff.
    if size <= 12 and groups != ["companies"] and groups != ["places"] and draw.random() < 0.25:
        share_private = 1
    share_famous = draw.choice((0.05, 0.3)) if size > 12 and share_private == 1 else 0.7
    is_complete = draw.random() < 0.4
    subjects, listed = draw.choice((world.subjects, world.famous)), []
    while len(listed) < size:
        subject = draw.choice(subjects[draw.choice(groups)])
        is_described = draw.random() < share_described
        if draw.random() >= share_private or not (is_described or subject.group in ("people", "others")):
            if not is_complete or subject.key in world.articles["starter"].kb.key_lexicon:
                listed.append(world.restyled(subject, is_described))
            continue
        text = draw.choice(SETTINGS).format(draw.choice(JOBS if subject.group == "people" else THINGS))
        if draw.random() < 0.2:
            other = draw.choice([group for group in world.subjects if group != subject.group])
            text = draw.choice(draw.choice(world.subjects[other]).descriptions)
        texts = [text * is_described]
        listed.append(
            world.namesake(subject, texts) if draw.random() < share_famous else world.employee(texts)
        )
    return listed


def examples(world: World, n_lists: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The features of each namesake, the number of its entry, and whether it is the right one."""
    features, owners, is_right = [], [], []
    n_entries = 0
    for articles, n_drawn in zip(world.articles.values(), (n_lists, n_lists // 2), strict=True):
        lists = [draw_list(world) for _ in range(n_drawn)]
        rows = [row for listed in lists for row in listed]
        by_entry = defaultdict(list)
        for namesake in find_namesakes(articles.kb, [row.entry.name for row in rows]):
            by_entry[namesake.entry].append(namesake)
        for start, listed in zip(accumulate(map(len, lists), initial=0), lists, strict=False):
            found = [
                replace(one, entry=place) for place in range(len(listed)) for one in by_entry[start + place]
            ]
            if found:
                features.append(feature_matrix(join_features(articles, [row.entry for row in listed], found)))
                owners += [n_entries + namesake.entry for namesake in found]
                is_right += [articles.kb.key(one.row) == listed[one.entry].article for one in found]
            n_entries += len(listed)
    return torch.cat(features), torch.tensor(owners).unique(return_inverse=True)[1], torch.tensor(is_right)


def fit(features: torch.Tensor, owners: torch.Tensor, is_right: torch.Tensor) -> torch.nn.Module:
    torch.manual_seed(0)
    mean, spread = features.mean(dim=0), features.std(dim=0)
    # In a small sample, a feature may never vary.
    spread[spread == 0] = 1
    standard, network = (features - mean) / spread, join_network(features.shape[1])
    optimizer = torch.optim.Adam(network.parameters(), lr=0.03, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, N_STEPS)
    zeros = torch.zeros(int(owners.max()) + 1, dtype=torch.float64)
    is_absent = zeros.index_add(0, owners, is_right.double()) == 0
    for _ in range(N_STEPS):
        scores = probabilities(network(standard)[:, 0], owners)
        of_none = 1 - zeros.index_add(0, owners, scores)
        loss = -torch.cat([scores[is_right], of_none[is_absent]]).log().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    print(f"{len(zeros):,} entries, {len(owners):,} namesakes, loss {loss.item():.3f}")
    with torch.no_grad():
        first = network[0]
        first.weight /= spread
        first.bias -= first.weight @ mean
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="A folder with tables of classes and descriptions.")
    parser.add_argument("--output", type=Path, default=WEIGHTS_PATH)
    parser.add_argument("--lists", type=int, default=N_LISTS)
    options = parser.parse_args()
    network = fit(*examples(World(options.tables, "train"), options.lists))
    save_file(network.state_dict(), options.output)


if __name__ == "__main__":
    main()
