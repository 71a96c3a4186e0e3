"""The noise that a run really drew, as the grids that templates/noise.html draws."""

from dataclasses import dataclass

import numpy as np

from sgr_cli.study.results.reading import Run

_MOST_CLASSES = 30


@dataclass(frozen=True)
class NoiseGrid:
    """The training labels at one level, over all splits."""

    level: float
    wrong_share: float
    classes: list[str]  # all of them, or else those with the largest shares of wrong labels
    shares: np.ndarray  # of each class (row) that got each label (column)
    n_left_out: int

    @property
    def largest_mistake(self) -> float:
        return (self.shares - np.diag(np.diag(self.shares))).max()


def noise_grids(run: Run) -> list[NoiseGrid]:
    """A grid for each level at which any label was wrong."""
    grids = []
    for level in run.levels:
        rows = run.noise[run.noise["noise"] == level]
        wrong = rows["count"].where(rows["class"] != rows["label"], 0)
        if not wrong.any():
            continue
        sizes = rows.groupby("class")["count"].sum()
        worst = set((wrong.groupby(rows["class"]).sum() / sizes).nlargest(_MOST_CLASSES).index)
        classes = [name for name in run.manifest.classes if name in worst]
        shown = rows[rows["class"].isin(worst) & rows["label"].isin(worst)]
        counts = shown.groupby(["class", "label"])["count"].sum().unstack(fill_value=0)
        counts = counts.reindex(classes, columns=classes, fill_value=0).to_numpy()
        grids.append(
            NoiseGrid(
                level,
                wrong.sum() / sizes.sum(),
                classes,
                counts / sizes[classes].to_numpy()[:, None],
                len(sizes) - len(classes),
            )
        )
    return grids
