"""The base estimators, which score each sample's classes without the labels of its own group.

The two *codes* write a sample as a combination of others, and combine their labels likewise. They
are linear in the soft labels, so EM can score again at little cost. The others are fitted once, to
the given labels: kernel ridge regression for text, and scikit-learn's classifiers for a table.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from scipy import linalg, sparse
from sklearn import clone, config_context

from sgr_cli.detection.graph import N_NEIGHBOURS, Graph, nearest, offsets
from sgr_cli.detection.model import PROBA_SMOOTHING
from sgr_cli.detection.numeric import PrincipalComponents, concat_blocks, cross_product, matmul

Transform = Callable[[np.ndarray], np.ndarray]  # takes new samples to an estimator's own space

_RIDGE_PENALTY = 0.5  # in mean variances: slight, so that fine differences count
_MAX_LEVERAGE = 1 - 1e-4
_MIN_NEIGHBOURS = 6

_TEXT_PENALTY = 3.0  # in squared norms of a text: strong, since most terms are rare
_TEXT_BLOCK_SIZE = 2000  # rows in one fit, whose cost grows with their cube
_DENSE_TERM_SHARE = 1 / 40  # a term in more of the texts is multiplied faster as a dense column

_N_FOLDS = 3
_N_TREES = 40  # that score each sample
_MAX_TRAINING_ROWS, _MAX_ROWS_PER_TREE = 50_000, 10_000
_MAX_COLUMNS_FOR_BOOSTING = 32  # it scans every column at every node. The forest sees them all
# Boosting grows trees for each class, and a tree keeps a number for each class in each node.
_MAX_CLASSES_FOR_BOOSTING, _MAX_CLASSES_FOR_TREES = 12, 100


class BaseLearner(Protocol):
    """A fitted base estimator. Soft labels and scores have the shape (n_samples, n_classes)."""

    weight_in_em: float  # a factor on its stacking weight, while EM refines the soft labels

    def held_out_scores(self, soft_labels: np.ndarray) -> np.ndarray:
        """Score the training samples, each without the soft labels of its own group."""

    def query_scores(self, queries: np.ndarray, soft_labels: np.ndarray) -> np.ndarray:
        """Score new samples."""


class RidgeCode:
    """Ridge regression of the soft labels, with closed-form leave-one-group-out predictions.

    Let Y be the soft labels, H the hat matrix and r the residuals of the fit to all training
    samples. The scores of a group g are then Y_g − (I − H_gg)⁻¹ r_g, so nothing is fitted twice.
    """

    weight_in_em = 1.0

    def __init__(
        self, X: np.ndarray, groups: np.ndarray, is_training: np.ndarray, transform: Transform
    ) -> None:
        self._is_training, self._transform = is_training, transform
        self._pca = PrincipalComponents(X, is_training)  # in which the normal equations decouple
        projected, squares = self._pca.projected, self._pca.sums_of_squares
        self._inverse_gram = 1 / (squares + _RIDGE_PENALTY * squares.mean())  # its diagonal
        leverages = np.einsum("ij,ij,j->i", projected, projected, self._inverse_gram)
        leverages = np.minimum(leverages + 1 / int(is_training.sum()), _MAX_LEVERAGE)
        is_singleton = is_training & (np.bincount(groups, is_training)[groups] == 1)
        self._singleton_factors = np.where(is_singleton, 1 / (1 - leverages), 1)[:, None]
        rows = np.flatnonzero(is_training)
        self._group_factors = [
            (rows[members], self._factorise(rows[members]))
            for members in _members_by_group_size(groups[rows])
        ]

    def held_out_scores(self, soft_labels: np.ndarray) -> np.ndarray:
        residuals = soft_labels - self._predict(self._pca.projected, soft_labels)
        residuals *= self._singleton_factors
        for members, factors in self._group_factors:
            residuals[members] += factors @ (factors.transpose(0, 2, 1) @ residuals[members])
        return np.subtract(soft_labels, residuals, out=residuals)

    def query_scores(self, queries: np.ndarray, soft_labels: np.ndarray) -> np.ndarray:
        return self._predict(self._pca.transform(self._transform(queries)), soft_labels)

    def _predict(self, projected: np.ndarray, soft_labels: np.ndarray) -> np.ndarray:
        """Fit to the soft labels of all training samples, and predict the projected samples."""
        targets = soft_labels * self._is_training[:, None]
        coefficients = self._inverse_gram[:, None] * cross_product(self._pca.projected, targets)
        intercepts = targets.sum(axis=0, dtype=float) / self._is_training.sum()
        predicted = matmul(projected, coefficients.astype(np.float32))
        predicted += intercepts.astype(np.float32)
        return predicted

    def _factorise(self, members: np.ndarray) -> np.ndarray:
        """Return, for each of these groups, the U for which (I − H_gg)⁻¹ = I + UUᵀ."""
        projected = self._pca.projected

        def factorise(block: slice) -> np.ndarray:
            scaled = projected[members[block]] * np.sqrt(self._inverse_gram)
            intercept = np.full((*scaled.shape[:2], 1), self._is_training.sum() ** -0.5)
            left, singular, _ = np.linalg.svd(np.dstack([scaled, intercept]), full_matrices=False)
            leverages = np.minimum(singular**2, _MAX_LEVERAGE)[:, None]
            return (left * np.sqrt(leverages / (1 - leverages))).astype(np.float32)

        return concat_blocks(factorise, len(members), members.shape[1] * projected.shape[1])


def _members_by_group_size(groups: np.ndarray) -> Iterator[np.ndarray]:
    """Yield, for each size from 2 up, the members (n_groups, size) of the groups that have it."""
    order = groups.argsort(kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    for size in np.unique(sizes[sizes > 1]):
        yield order[sizes == size].reshape(-1, size)


class LocalCode:
    """A kNN estimator that writes a sample as a weighted mean of its neighbours in other groups.

    The weights are those of locally linear embedding (Roweis and Saul, 2000), cut off at zero.
    They follow curved classes, and faces under changing light.
    """

    weight_in_em = 0.15  # low, since neighbours feed a sample's own label back most directly

    def __init__(
        self, graph: Graph, groups: np.ndarray, is_training: np.ndarray, transform: Transform
    ) -> None:
        self._points, self._transform = graph.points, transform
        self._training = np.flatnonzero(is_training)
        # In a tiny set, a full neighbourhood would hold every class.
        self._n_neighbours = int(np.clip(len(self._training) // 4, _MIN_NEIGHBOURS, N_NEIGHBOURS))
        neighbours = graph.indices[:, : self._n_neighbours].copy()
        neighbours[~is_training[neighbours] | (groups[neighbours] == groups[:, None])] = -1
        # Where a sample's own group or unlabelled samples fill its neighbourhood, look further.
        lacking = np.flatnonzero(2 * np.sum(neighbours < 0, axis=1) > neighbours.shape[1])
        if len(lacking):
            both_groups = groups[self._training], groups[lacking]
            further = self._search(graph.points[lacking], neighbours.shape[1], both_groups)
            further[groups[further] == groups[lacking, None]] = -1
            neighbours[lacking] = -1
            neighbours[lacking, : further.shape[1]] = further
        self._weights = self._barycentre_weights(graph.points, neighbours)

    def held_out_scores(self, soft_labels: np.ndarray) -> np.ndarray:
        return self._weights @ soft_labels

    def query_scores(self, queries: np.ndarray, soft_labels: np.ndarray) -> np.ndarray:
        points = self._transform(queries)
        neighbours = self._search(points, self._n_neighbours)
        return self._barycentre_weights(points, neighbours) @ soft_labels

    def _search(
        self, queries: np.ndarray, count: int, groups: tuple[np.ndarray, np.ndarray] | None = None
    ) -> np.ndarray:
        """Return the rows of each query's nearest training samples."""
        count = min(count, len(self._training))
        return self._training[nearest(self._points[self._training], queries, count, groups)]

    def _barycentre_weights(self, queries: np.ndarray, neighbours: np.ndarray) -> sparse.csr_array:
        """Return the weights that rebuild each query from its neighbours, where −1 is none."""
        shape, count = (len(queries), len(self._points)), neighbours.shape[1]
        if not count:  # there is one sample only
            return sparse.csr_array(shape, dtype=queries.dtype)

        def solve(block: slice) -> np.ndarray:
            is_found = neighbours[block] >= 0
            steps = offsets(self._points, queries[block], neighbours[block])
            steps[~is_found] = 0
            grams = (steps @ steps.transpose(0, 2, 1)).astype(float)
            diagonals = np.einsum("ijj->ij", grams)  # a view of the squared distances
            # The ridge penalty is the mean squared distance of the nearest third.
            nearest_first = np.sort(np.where(is_found, diagonals, diagonals.max(axis=1)[:, None]))
            penalties = nearest_first[:, : max(count // 3, 1)].mean(axis=1)
            diagonals += (penalties + 1e-4 * diagonals.mean(axis=1) + 1e-20)[:, None]
            weights = np.linalg.solve(grams, is_found[..., None] * 1.0)[..., 0].clip(0)
            return (weights / (weights.sum(axis=1, keepdims=True) + 1e-300)).astype(steps.dtype)

        weights = concat_blocks(solve, len(queries), 4 * count * max(count, queries.shape[1]))
        row_starts = count * np.arange(len(queries) + 1)
        matrix = sparse.csr_array((weights.ravel(), neighbours.ravel().clip(0), row_starts), shape)
        matrix.eliminate_zeros()
        return matrix


class PrecomputedScores:
    """Held-out scores that were computed beforehand. Every new sample gets their mean."""

    weight_in_em = 1.0

    def __init__(self, scores: np.ndarray) -> None:
        self._scores = scores.astype(np.float32)

    def held_out_scores(self, soft_labels: np.ndarray) -> np.ndarray:
        return self._scores

    def query_scores(self, queries: np.ndarray, soft_labels: np.ndarray) -> np.ndarray:
        return np.tile(self._scores.mean(axis=0), (len(queries), 1))


def compute_text_scores(
    tfidf: sparse.csr_array, targets: np.ndarray, groups: np.ndarray, is_training: np.ndarray
) -> np.ndarray:
    """Predict the `targets` (n_samples, n_classes) by ridge regression, leaving each group out.

    It averages kernel ridge fits to random blocks, as in Zhang, Duchi and Wainwright's divide and
    conquer, so the time is linear in the samples. A group lies in one block. With G = K + λI and
    α = G⁻¹Y there, the fit without the group g gives it Y_g − (G⁻¹)_gg⁻¹ α_g.
    """
    rng, n_blocks = np.random.default_rng(0), -(-int(is_training.sum()) // _TEXT_BLOCK_SIZE)
    blocks = (rng.permutation(groups.max() + 1) % n_blocks)[groups]
    targets = targets - targets[is_training].mean(axis=0)
    coefficients = np.zeros((tfidf.shape[1], targets.shape[1]), np.float32)
    corrections = np.zeros_like(targets)  # from a block's in-sample prediction to its held-out one
    for block in np.unique(blocks[is_training]):
        members = rng.permutation(np.flatnonzero(is_training & (blocks == block)))
        train = members[: 2 * _TEXT_BLOCK_SIZE]  # the other blocks score the rest of a huge group
        inverse = _invert_kernel(tfidf[train], _TEXT_PENALTY / np.sqrt(n_blocks))
        duals = inverse @ targets[train]
        block_coefficients = tfidf[train].T @ duals
        coefficients += block_coefficients
        corrections[members] = -(tfidf[members] @ block_coefficients)
        corrections[train] += targets[train] - _held_out_residuals(inverse, duals, groups[train])
    return (tfidf @ coefficients + corrections) / n_blocks


def _invert_kernel(X: sparse.csr_array, penalty: float) -> np.ndarray:
    """Return (XXᵀ + 1 + λI)⁻¹, in which the 1 stands for an intercept."""
    n_texts_with_term = np.bincount(X.indices, minlength=X.shape[1])
    is_common = n_texts_with_term > _DENSE_TERM_SHARE * max(X.shape[0], _TEXT_BLOCK_SIZE)
    common, rare = X[:, is_common].toarray(), X[:, ~is_common]
    kernel = common @ common.T + (rare @ rare.T).toarray() + 1
    kernel[np.diag_indices_from(kernel)] += penalty
    inverse_root = linalg.lapack.strtri(linalg.cholesky(kernel, overwrite_a=True))[0]
    return inverse_root @ inverse_root.T


def _held_out_residuals(inverse: np.ndarray, duals: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each sample's residual in the kernel ridge fit without its group."""
    residuals = duals / inverse.diagonal()[:, None]
    for members in _members_by_group_size(groups):
        within_group = inverse[members[:, :, None], members[:, None]]
        residuals[members] = np.linalg.solve(within_group, duals[members])
    return residuals


class CrossValidated:
    """Classifiers of the given labels, whose score is the log of their mean held-out probability.

    Each classifier is cross-validated on folds of its own, which keep groups whole. So many
    trees make a forest, whose out-of-bag samples are whole groups.
    """

    weight_in_em = 1.0

    def __init__(
        self,
        classifiers: Sequence[Any],
        X: np.ndarray,
        labels: np.ndarray,
        n_classes: int,
        groups: np.ndarray,
        max_rows: int = _MAX_TRAINING_ROWS,
    ) -> None:
        self._n_classes, self._n_columns, self._models = n_classes, X.shape[1], []
        rng, total = np.random.default_rng(0), np.zeros((len(X), n_classes), np.float32)
        group_labels = labels[np.unique(groups, return_index=True)[1]]
        for classifier in classifiers:
            folds = _stratified_folds(group_labels, rng)[groups]
            for fold in range(_N_FOLDS):
                train = np.flatnonzero((folds != fold) & (labels >= 0))
                if len(train) > max_rows:
                    train = rng.choice(train, max_rows, replace=False)
                is_held_out = folds == fold
                if is_held_out.any() and len(np.unique(labels[train])) > 1:
                    self._models.append(clone(classifier).fit(X[train], labels[train]))
                    total[is_held_out] += self._predict_proba(self._models[-1], X[is_held_out])
        self._scores = np.log(total / len(classifiers) + PROBA_SMOOTHING)

    def held_out_scores(self, soft_labels: np.ndarray) -> np.ndarray:
        return self._scores

    def query_scores(self, queries: np.ndarray, soft_labels: np.ndarray) -> np.ndarray:
        total = np.zeros((len(queries), self._n_classes))
        for model in self._models:
            total += self._predict_proba(model, queries[:, : self._n_columns]) / len(self._models)
        return np.log(total + PROBA_SMOOTHING)

    def _predict_proba(self, model: Any, X: np.ndarray) -> np.ndarray:
        """Predict with a column for every class, even those that the model's fold lacked."""
        proba = np.zeros((len(X), self._n_classes))
        proba[:, model.classes_] = concat_blocks(lambda b: model.predict_proba(X[b]), *X.shape)
        return proba


def _stratified_folds(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Assign each label a fold, class by class. scikit-learn's splitters refuse rare classes."""
    folds = np.empty(len(labels), int)
    folds[np.argsort(labels + rng.random(len(labels)))] = np.arange(len(labels)) % _N_FOLDS
    return folds


def fit_table_classifiers(
    X: np.ndarray, labels: np.ndarray, n_classes: int, groups: np.ndarray
) -> list[CrossValidated]:
    """Cross-validate a forest, logistic regression and boosting, as far as the classes are few."""
    # Imported late, so that a study of images starts faster.
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.feature_selection import SelectKBest
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.tree import DecisionTreeClassifier

    if n_classes > _MAX_CLASSES_FOR_TREES:
        return []
    trees = [
        DecisionTreeClassifier(max_features="sqrt", min_samples_leaf=3, random_state=seed)
        for seed in range(_N_TREES)
    ]
    total_variance = X[:: len(X) // _MAX_TRAINING_ROWS + 1].var(axis=0).sum() or 1.0
    logistic = LogisticRegression(C=10 / total_variance, max_iter=200, tol=1e-3)
    boosting = make_pipeline(
        SelectKBest(k=min(X.shape[1], _MAX_COLUMNS_FOR_BOOSTING)),
        HistGradientBoostingClassifier(
            learning_rate=0.3,
            max_iter=25,
            max_depth=4,
            max_bins=63,
            early_stopping=False,
            random_state=0,
        ),
    )
    with (
        warnings.catch_warnings(action="ignore"),  # rough fits and constant columns do no harm
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        models = [
            CrossValidated(
                trees, X.astype(np.float32), labels, n_classes, groups, _MAX_ROWS_PER_TREE
            ),
            CrossValidated([logistic] * 2, X, labels, n_classes, groups),  # on two sets of folds
        ]
        if n_classes <= _MAX_CLASSES_FOR_BOOSTING:
            models.append(CrossValidated([boosting], X, labels, n_classes, groups))
    return models
