"""The consensus of several annotators, beside crowd-kit's Dawid–Skene and cleanlab's CROWDLAB.

Writes a table of docs/audit-results.md.
"""

import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd
import peer
from cleanlab.multiannotator import get_label_quality_multiannotator, get_majority_vote_label
from crowdkit.aggregation import DawidSkene
from pages import fill, markdown
from sets import SEED, LabelledSet, data_file, real_sets, uci_tables

from sgr_cli import audit_labels
from sgr_cli.common.seeds import random_stream

Case = tuple[str, LabelledSet, pd.DataFrame]


def real_crowds() -> Iterator[Case]:
    sets = {data.source: data for data in real_sets()}
    for source in ("music", "income", "cifar"):
        votes = pd.read_csv(data_file(f"votes/{source}.csv"))
        classes = np.unique(pd.read_csv(data_file(f"real-noise/{source}.csv"))["truth"])
        votes["label"] = np.searchsorted(classes, votes["label"])
        yield source, sets[source], votes
        if source == "income":
            three = votes.sample(frac=1, random_state=SEED).groupby("sample").head(3)
            yield "income, 3 votes each", sets[source], three


def made_crowd(name: str) -> Case:
    """Three of twenty annotators vote on each sample. Each has a skill and a favourite mistake."""
    data = next(each for each in uci_tables() if each.name == name)
    rng, n_classes = random_stream(SEED, "crowd", name), data.truth.max() + 1
    skills, shifts = rng.uniform(0.5, 0.95, 20), rng.integers(1, n_classes, 20)
    samples = np.repeat(np.arange(len(data.truth)), 3)
    who = rng.random((len(data.truth), 20)).argsort(axis=1)[:, :3].ravel()
    is_mistaken = rng.random(len(who)) > skills[who]
    labels = (data.truth[samples] + np.where(is_mistaken, shifts[who], 0)) % n_classes
    votes = pd.DataFrame({"sample": samples, "annotator": who, "label": labels})
    return f"{name}, simulated", data, votes


def errors(data: LabelledSet, votes: pd.DataFrame) -> dict[str, float]:
    wide = votes.groupby(["sample", "annotator"])["label"].first().unstack().astype(float)
    np.random.seed(SEED)
    majority = get_majority_vote_label(wide, verbose=False)
    probabilities = peer.best_model(data.matrix, majority, data.is_table)[1]
    crowdlab = get_label_quality_multiannotator(
        wide,
        probabilities,
        return_detailed_quality=False,
        return_annotator_stats=False,
        verbose=False,
    )
    tasks = votes.rename(columns={"sample": "task", "annotator": "worker"})
    found = {
        "Majority": majority,
        "Dawid–Skene": DawidSkene().fit_predict(tasks).sort_index(),
        "CROWDLAB": crowdlab["label_quality"]["consensus_label"],
        "Audit": audit_labels(data.X, votes=votes).consensus,
    }
    return {name: np.mean(np.asarray(labels) != data.truth) for name, labels in found.items()}


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    results = pd.DataFrame({name: errors(data, votes) for name, data, votes in real_crowds()}).T
    results.loc["**Mean**"] = results.mean()
    for name, data, votes in map(made_crowd, ["vehicle", "credit-a"]):
        results.loc[name] = errors(data, votes)
    rows = [[name, *(f"{x:.1%}" for x in row)] for name, row in results.iterrows()]
    fill("audit-results.md", "votes", markdown([["Votes", *results.columns], *rows]))
