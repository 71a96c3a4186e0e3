"""How well the audit finds wrong labels, beside cleanlab and a vote of neighbours.

Writes the tables of docs/audit-results.md. Name parts to run only those:
python benchmarks/audit.py real flips
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import peer
from pages import chosen, fill, markdown
from sets import (
    SEED,
    LabelledSet,
    data_file,
    flipped_faces,
    flipped_tables,
    real_sets,
    round_clusters,
)
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import average_precision_score, f1_score
from sklearn.preprocessing import scale

from sgr_cli import SGRC, RepairedSGRC, flip_labels, load_dataset
from sgr_cli.common.rows import unit_rows
from sgr_cli.common.seeds import random_stream
from sgr_cli.detection import Judgement, judge, judgement, panel, witnesses
from sgr_cli.features import Features, for_matrix
from sgr_cli.study.splits import random_split

PAGE = "audit-results.md"
FACES = ("yale", "orl", "yaleb")
N_DRAWS = 3


def audited(data: LabelledSet) -> Judgement:
    """With the features that `sgr audit` makes. The faces already have those of images."""
    return judge(data.X if data.source in FACES else for_matrix(data.X), data.given)


def compared(data: LabelledSet) -> dict[str, Any]:
    found, wrong = audited(data), data.wrong
    chances = [peer.best_model(data.matrix, data.given, data.is_table)[1]]
    if data.source in FACES:  # where it beats logistic regression, whatever its log loss
        shrunk = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5)
        chances.append(peer.held_out_chances(shrunk, data.matrix, data.given))
    rankings = [x for each in chances for x in peer.cleanlab_suspicions(data.given, each)]
    flags = [x for each in chances for x in peer.cleanlab_flags(data.given, each)]
    votes = peer.neighbour_margins(data.matrix, data.given)
    return {
        "Set": data.name + ("" if data.is_for_tuning else " °"),
        "Wrong": wrong.mean(),
        "AP": average_precision_score(wrong, found.scores),
        "AP, cleanlab": max(average_precision_score(wrong, x) for x in rankings),
        "AP, neighbours": average_precision_score(wrong, votes),
        "F1": f1_score(wrong, found.doubtful),
        "F1, cleanlab": max(f1_score(wrong, x) for x in flags),
        "F1, neighbours": f1_score(wrong, votes > 0),
        "Estimate": found.noise_rate,
        "flagged": found.flagged.sum(),
        "caught": np.sum(found.flagged & wrong),
        "mended": np.sum(found.flagged & (found.suggested == data.truth)),
        "n_wrong": wrong.sum(),
    }


def ranking_table(results: pd.DataFrame, with_mean: bool) -> str:
    means = results.groupby("Set", sort=False).mean().loc[:, "Wrong":"F1, neighbours"]
    if with_mean:
        means.loc["**Mean**"] = means.mean()
    rows = [[name, *(f"{x:.3f}" for x in row)] for name, row in means.iterrows()]
    return markdown([["Set", *means.columns], *rows])


def flag_table(results: pd.DataFrame, sets: Iterable[LabelledSet], pooled: bool) -> str:
    def cells(row: pd.Series) -> list[str]:
        if not row["flagged"]:
            return ["0", "–", "–", "0.00"]
        return [
            f"{row['flagged']:,.0f}",
            f"{row['caught'] / row['flagged']:.0%}",
            f"{row['mended'] / row['flagged']:.0%}",
            f"{2 * row['caught'] / (row['flagged'] + row['n_wrong']):.2f}",
        ]

    means = results.groupby("Set", sort=False).mean()
    rows = []
    for (name, row), data in zip(means.iterrows(), sets, strict=True):
        clean = audited(data.with_true_labels())
        shares = row["Wrong"], row["Estimate"]
        on_clean = clean.flagged.mean(), clean.doubtful.mean(), clean.noise_rate
        rows.append(
            [name, *(f"{x:.1%}" for x in shares), *cells(row), *(f"{x:.1%}" for x in on_clean)]
        )
    if pooled:
        rows.append(["**Pooled**", "", "", *cells(means.sum()), "", "", ""])
    header = ["Set", "Wrong", "Estimate", "Flagged", "Really wrong", "Suggestion right", "F1"]
    return markdown([[*header, "True labels: flagged", "doubtful", "estimate"], *rows])


def real() -> None:
    sets = list(real_sets())
    results = pd.DataFrame(map(compared, sets))
    fill(PAGE, "real", ranking_table(results, with_mean=True))
    fill(PAGE, "real flags", flag_table(results, sets, pooled=True))


def flips() -> None:
    tables = [data for draw in range(N_DRAWS) for data in flipped_tables(draw)]
    results = pd.DataFrame(map(compared, [*tables, *flipped_faces()]))
    fill(PAGE, "flips", ranking_table(results, with_mean=False))
    fill(PAGE, "flip flags", flag_table(results, [*flipped_tables(), *flipped_faces()], False))


def two_class_error(model: Any, share: float, level: float, distance: float | None) -> float:
    """Mean test error over 20 draws of 300 training rows: Gaussians, or else breast cancer."""
    errors = []
    for draw in range(20):
        rng = random_stream(SEED, "two classes", draw)
        if distance:
            y = (rng.random(900) < share).astype(int)
            X = rng.normal(size=(900, 10)) + np.eye(10)[y] * distance / np.sqrt(2)
        else:
            X, y = datasets.load_breast_cancer(return_X_y=True)
            order = rng.permutation(len(y))
            X, y = X[order], y[order]
        X, noisy = scale(X), flip_labels(y[:300], level, random_state=rng)
        errors.append(1 - model.fit(X[:300], noisy).score(X[300:], y[300:]))
    return float(np.mean(errors))


def unequal() -> None:
    cases = {
        "Gaussians 3 apart, 90/10": (0.1, 3.0),
        "Gaussians 5 apart, 90/10": (0.1, 5.0),
        "Gaussians 4 apart, 75/25": (0.25, 4.0),
        "Breast cancer, 63/37": (0.37, None),
    }
    levels, models = (0.0, 0.2, 0.3, 0.4), (SGRC(), RepairedSGRC())
    rows = [
        [
            name,
            *(
                " / ".join(f"{100 * two_class_error(m, share, p, gap):.1f}" for m in models)
                for p in levels
            ),
        ]
        for name, (share, gap) in cases.items()
    ]
    fill("repair.md", "two classes", markdown([["Data", *(f"{p:.0%}" for p in levels)], *rows]))


@cache
def face_splits(name: str, per_class: int, count: int) -> list[tuple[np.ndarray, ...]]:
    """Training rows at 7×7 with half of their labels wrong, and test rows with their labels."""
    faces = load_dataset(data_file(name))
    rows = unit_rows(Features(size=(7, 7), center=True).extract(faces))
    truth, splits = np.unique(faces.target, return_inverse=True)[1], []
    for number in range(count):
        rng = random_stream(SEED, name, number)
        split = random_split(truth, [per_class] * (truth.max() + 1), rng)
        noisy = flip_labels(truth[split.train], 0.5, random_state=rng)
        splits.append((rows[split.train], noisy, rows[split.test], truth[split.test]))
    return splits


def without(name: str) -> AbstractContextManager[Any]:
    def call(*arguments: Any) -> dict[str, Any]:
        called = witnesses.call_witnesses(*arguments)
        return {key: witness for key, witness in called.items() if key != name}

    return patch.object(judgement, "call_witnesses", call)


def setting(module: Any, name: str, value: Any) -> Callable[[], AbstractContextManager[Any]]:
    return lambda: patch.object(module, name, value)


VARIANTS: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    "The whole detector": nullcontext,
    "No fine ridge code": lambda: without("fine ridge"),
    "No broad ridge code": lambda: without("broad ridge"),
    "No local code": lambda: without("neighbours"),
    "No trees": lambda: without("trees"),
    "Every witness has a say": setting(panel, "_LEAST_RELATIVE_SKILL", 1e-3),
    "Only the best witness has a say": setting(panel, "_LEAST_RELATIVE_SKILL", 0.999),
    "No skill of first choices": setting(panel, "_WORTH_OF_CHOICES", 0.0),
    "No evening of weights": setting(witnesses, "_MOST_EVENED", 0),
    "No preference in small classes": setting(panel, "_SMALL_CLASS", 0.0),
    "No whitening": setting(witnesses, "_WHITENING_DAMPING", 1e3),
    "No rounds of beliefs": setting(panel, "_N_ROUNDS", 0),
    "Sharpness 1 in those rounds": setting(panel, "_SHARPNESS", 1.0),
    "Class sizes as counted": setting(panel, "expected_sizes", lambda counts, rate: counts),
    "No fallback on class shares": setting(panel, "_HALF_TRUSTED", 0.0),
    "No discount for large classes": setting(judgement, "_LARGE_CLASS_DISCOUNT", 0.0),
    "Flags at any odds": setting(judgement, "_FLAG_ODDS", 1.0),
    "Flags whatever the overlap": setting(judgement, "_FALSE_FLAGS_OF_SAMPLES", 1.0),
    "Flags at any lead": setting(judgement, "_FLAG_LEAD", 0.0),
    "No caution in small classes": setting(judgement, "_SMALL_CLASS_CAUTION", 0.0),
}


def ablation() -> None:
    """On the tuning sets alone, since this is how the constants were chosen."""
    names = ("cifar majority", "trec", "music majority", "income single", "adult")
    sets = [data for data in [*real_sets(), *flipped_tables()] if data.name in names]
    X, truth = round_clusters(6_000, n_classes=300)
    sets.append(
        LabelledSet("300 clusters", "", X, flip_labels(truth, 0.2, random_state=SEED), truth)
    )
    matrices = [for_matrix(data.X) for data in sets]
    yale = next(flipped_faces())
    studies = face_splits("Yale_64x64.mat", 8, 50), face_splits("YaleB_32x32.mat", 20, 2)
    rows = defaultdict(list)
    for variant, change in VARIANTS.items():
        with change():
            for data, X in zip(sets, matrices, strict=True):
                rows[variant].append(
                    f"{average_precision_score(data.wrong, judge(X, data.given).scores):.3f}"
                )
            for splits in studies:
                errors = [1 - RepairedSGRC().fit(X, y).score(*test) for X, y, *test in splits]
                rows[variant].append(f"{100 * np.mean(errors):.1f}")
            rows[variant].append(f"{100 * two_class_error(RepairedSGRC(), 0.1, 0.4, 3.0):.1f}")
            for X, truth in [(matrices[2], sets[2].truth), (yale.X, yale.truth)]:
                rows[variant].append(f"{100 * judge(X, truth).flagged.mean():.1f}")
    header = ["", f"AP: {names[0]}", *(data.name for data in sets[1:]), "Error: Yale", "Yale B"]
    header += ["90/10", "False flags: music", "Yale"]
    fill(PAGE, "ablation", markdown([header, *([name, *row] for name, row in rows.items())]))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Only one sample available|The number of unique classes")
    for part in chosen({each.__name__: each for each in (real, flips, unequal, ablation)}):
        part()
