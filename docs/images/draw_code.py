"""Draws code.png, the picture in concepts.md. Run it with: python docs/images/draw_code.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize

from sgr_cli import SGRC, SRC

PER_CLASS, LAMBDA, QUERY_CLASS = 10, 0.1, 3

X, y = load_digits(return_X_y=True)
X = normalize(X)
rows = np.concatenate([np.flatnonzero(y == digit)[:PER_CLASS] for digit in range(10)])
train, labels, query = X[rows], y[rows], X[y == QUERY_CLASS][PER_CLASS]
models = {"SRC": SRC(LAMBDA).fit(train, labels), "SGRC": SGRC(LAMBDA).fit(train, labels)}
codes = {name: model.encode([query])[0] for name, model in models.items()}


def colours(classes: np.ndarray) -> np.ndarray:
    return np.where(classes == QUERY_CLASS, "#D55E00", "#0072B2")


figure = plt.figure(figsize=(8, 5.6), layout="constrained")
top, bottom = figure.subfigures(2, height_ratios=[1, 2.6])

code = codes["SRC"]
largest = np.argsort(-np.abs(code))[:4]
pictures = [
    ("The query", query),
    *((f"{'+' if n else '='} {code[row]:.2f} ×", train[row]) for n, row in enumerate(largest)),
    ("+ the others", code @ train - code[largest] @ train[largest]),
    ("+ residual", query - code @ train),
]
top.suptitle("SRC writes a query as a weighted sum of training samples")
for axes, (title, pixels) in zip(top.subplots(1, len(pictures)), pictures, strict=True):
    axes.imshow(pixels.reshape(8, 8), cmap="RdGy", vmin=-query.max(), vmax=query.max())
    axes.set(title=title, xticks=[], yticks=[])

grid = bottom.subplots(2, 2, width_ratios=[3, 1], sharex="col", sharey="col")
for (weights, residuals), (name, model) in zip(grid, models.items(), strict=True):
    weights.bar(np.arange(len(rows)), codes[name], color=colours(labels))
    weights.axhline(0, color="grey", linewidth=0.5)
    weights.set(title=f"{name}'s code: {np.count_nonzero(codes[name])} weights are not zero")
    weights.set(ylabel="Weight", xlim=(-1, len(rows)))
    weights.set_xticks((np.arange(10) + 0.45) * PER_CLASS, map(str, range(10)))
    residuals.bar(range(10), -model.decision_function([query])[0], color=colours(np.arange(10)))
    residuals.set(title="Class residuals", xticks=range(10))
grid[1, 0].set_xlabel(f"The {len(rows)} training samples, by label")
grid[1, 1].set_xlabel("Class")
figure.savefig(Path(__file__).with_name("code.png"), dpi=110)
