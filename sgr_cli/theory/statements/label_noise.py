"""Theorem 4, and the certificate that takes its place."""

import itertools

import numpy as np

from sgr_cli.classifiers.coding.certificate import certified_flips
from sgr_cli.penalties import ElasticNet
from sgr_cli.theory.statements.shared import Example, Finding, clusters, judge

_FAULT_LEVEL = 0.2


def theorem_4() -> Finding:
    margins, expected, printed = np.transpose([_identical_samples(n) for n in (10, 100)])
    certified, true = np.transpose(
        [_certified_and_true_flips(clusters(seed, spread=0.6)) for seed in range(12)]
    )
    return judge(
        "Theorem 4: tolerance of label noise",
        f"The d in the bound (1 − p)·N·w₀²/d is not defined, and an upper bound on the margin "
        f"cannot ensure a decision. For N = 10 and 100 identical samples with p = {_FAULT_LEVEL}, "
        f"the margins are {margins[0]:.3f} and {margins[1]:.3f}, and (1 − 2p)·N·w₀ gives "
        f"{expected[0]:.3f} and {expected[1]:.3f}. With d = 1, the bound is {printed[0]:.3f} and "
        f"{printed[1]:.4f}: it falls as N grows, so no constant d corrects it. A certificate takes "
        f"its place. Over {len(true)} decisions it certifies {certified.sum()} flips in all, an "
        f"exhaustive search finds that they survive {true.sum()}, and the certificate is too high "
        f"for {(certified > true).sum()} of them.",
        printed=bool((margins <= printed).all()),
        instead=bool(
            np.allclose(margins, expected)
            and (certified <= true).all()
            and np.array_equal(certified > 0, true > 0)
        ),
    )


def _class_distances(example: Example, code: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """‖y − A w|c‖ for each labelling (a row of `labels`). A class with no sample cannot win."""
    members = labels[:, None, :] == np.unique(example.labels)[:, None]
    distances = np.linalg.norm(example.query - members * code @ example.samples, axis=2)
    return np.where(members.any(axis=2), distances, np.inf)


def _identical_samples(n: int) -> tuple[float, float, float]:
    """The margin, (1 − 2p)·N·w₀, and the printed bound at d = 1."""
    labels = (np.arange(n) < _FAULT_LEVEL * n).astype(np.int64)
    example = Example(np.tile([0.6, 0.8], (n, 1)), labels, np.array([0.6, 0.8]))
    code = example.solve(ElasticNet())
    right, wrong = _class_distances(example, code, labels[None])[0]
    weight = code.mean()
    return wrong - right, (1 - 2 * _FAULT_LEVEL) * n * weight, (1 - _FAULT_LEVEL) * n * weight**2


def _certified_and_true_flips(example: Example) -> tuple[int, int]:
    code = example.solve(ElasticNet())
    certified = certified_flips(example.samples, example.labels, example.query[None], code[None])[0]
    winner = _class_distances(example, code, example.labels[None]).argmin()
    for flips in itertools.count(1):  # it ends at the latest when the winning class is emptied
        distances = _class_distances(example, code, _relabellings(example.labels, flips))
        if (np.delete(distances, winner, axis=1).min(axis=1) <= distances[:, winner]).any():
            break
    return certified, flips - 1


def _relabellings(labels: np.ndarray, flips: int) -> np.ndarray:
    n_classes = labels.max() + 1
    shifts = np.array(list(itertools.product(range(1, n_classes), repeat=flips)))
    places = np.eye(len(labels), dtype=np.int64)
    chosen = itertools.combinations(range(len(labels)), flips)
    return np.vstack([(labels + shifts @ places[list(rows)]) % n_classes for rows in chosen])
