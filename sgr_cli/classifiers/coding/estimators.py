"""The classifiers that code a query: the paper's three, CRC, and one for any penalty."""

import numpy as np

from sgr_cli.classifiers.coding.base import CodingClassifier
from sgr_cli.common.errors import check_choice
from sgr_cli.penalties import Clipped, GroupLasso, Lasso, Penalty, SquaredRidge, as_penalty
from sgr_cli.penalties.unsquared import UnsquaredClipped


class SRC(CodingClassifier):
    """Sparse representation classification, with the lasso's penalty λ‖w‖₁.

    Parameters
    ----------
    lam : float, default=0.01
        λ, the strength of the penalty.
    loss : {"squared", "l2", "l1", "linf"}, default="squared"
        How the residual is measured.
    solver : {"fast", "cvxpy"}, default="fast"
        What finds the codes.
    scaling : {"norm", "variance"}, default="norm"
        Each sample is brought to length 1, or to a mean square of 1.
    intercept : bool or "auto", default="auto"
        Whether samples gain a constant feature, which tells x from −x. "auto" adds it if they have
        negative values, unless each is centred or has unit norm.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in `fit`, sorted.
    n_features_in_ : int
        The number of features seen in `fit`.

    Examples
    --------
    >>> SRC().fit([[1, 0], [0, 1]], ["east", "north"]).predict([[5, 1]]).tolist()
    ['east']
    """

    def __init__(
        self,
        lam: float = 0.01,
        *,
        loss: str = "squared",
        solver: str = "fast",
        scaling: str = "norm",
        intercept: bool | str = "auto",
    ) -> None:
        self.lam = lam
        self.loss = loss
        self.solver = solver
        self.scaling = scaling
        self.intercept = intercept

    def _penalty(self) -> Penalty:
        return Lasso()


class GroupLassoClassifier(CodingClassifier):
    """Coding with the penalty λ Σ d_g‖w_g‖₂, which has a group g for each label.

    Parameters
    ----------
    lam : float, default=0.01
        λ, the strength of the penalty.
    weights : {"equal", "sqrt"}, default="equal"
        The factor d_g of each group: 1, or the square root of its size.
    loss : {"squared", "l2", "l1", "linf"}, default="squared"
        How the residual is measured.
    solver : {"fast", "cvxpy"}, default="fast"
        What finds the codes.
    scaling : {"norm", "variance"}, default="norm"
        Each sample is brought to length 1, or to a mean square of 1.
    intercept : bool or "auto", default="auto"
        Whether samples gain a constant feature, which tells x from −x. "auto" adds it if they have
        negative values, unless each is centred or has unit norm.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in `fit`, sorted.
    n_features_in_ : int
        The number of features seen in `fit`.

    Examples
    --------
    >>> model = GroupLassoClassifier().fit([[1, 0], [5, 1], [0, 1]], ["east", "east", "north"])
    >>> model.predict([[4, 1]]).tolist()
    ['east']
    """

    def __init__(
        self,
        lam: float = 0.01,
        *,
        weights: str = "equal",
        loss: str = "squared",
        solver: str = "fast",
        scaling: str = "norm",
        intercept: bool | str = "auto",
    ) -> None:
        self.lam = lam
        self.weights = weights
        self.loss = loss
        self.solver = solver
        self.scaling = scaling
        self.intercept = intercept

    def _penalty(self) -> Penalty:
        return GroupLasso(self.weights)


class SGRC(CodingClassifier):
    """The paper's classifier, with the penalty Σ λm + (1 − λ)m², where m = min(|w_j|, clip).

    A code that reaches the clip is stationary, and a better one may exist.

    Parameters
    ----------
    lam : float, default=0.01
        λ, at most 1 unless `mu2` is given. A larger one gives sparser codes.
    clip : float or None, default=0.2
        The weight beyond which the penalty stops growing. None gives the elastic net.
    loss : {"squared", "l2", "l1", "linf"}, default="squared"
        How the residual is measured.
    solver : {"fast", "cvxpy"}, default="fast"
        What finds the codes.
    mu2 : float, optional
        The weight of the squares, in the place of 1 − λ.
    l2 : {"squared", "norm"}, default="squared"
        "norm" takes the root of Σ m², which is the other way to read the paper's "l2".
    scaling : {"norm", "variance"}, default="norm"
        Each sample is brought to length 1, or to a mean square of 1.
    intercept : bool or "auto", default="auto"
        Whether samples gain a constant feature, which tells x from −x. "auto" adds it if they have
        negative values, unless each is centred or has unit norm.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in `fit`, sorted.
    n_features_in_ : int
        The number of features seen in `fit`.

    Examples
    --------
    >>> model = SGRC(clip=None).fit([[1, 0], [1, 0], [0, 1]], ["east", "east", "north"])
    >>> model.encode([[1, 0]]).round(2).tolist()  # like samples share their weight
    [[0.33, 0.33, 0.0]]
    """

    def __init__(
        self,
        lam: float = 0.01,
        clip: float | None = 0.2,
        loss: str = "squared",
        solver: str = "fast",
        *,
        mu2: float | None = None,
        l2: str = "squared",
        scaling: str = "norm",
        intercept: bool | str = "auto",
    ) -> None:
        self.lam = lam
        self.clip = clip
        self.loss = loss
        self.solver = solver
        self.mu2 = mu2
        self.l2 = l2
        self.scaling = scaling
        self.intercept = intercept

    def _penalty(self) -> Penalty:
        check_choice("l2", self.l2, ["squared", "norm"])
        penalty = Clipped if self.l2 == "squared" else UnsquaredClipped
        return penalty(self.clip, mu2=self.mu2)


class CRC(CodingClassifier):
    """Collaborative representation classification (Zhang, Yang and Feng, ICCV 2011).

    The code has the ridge penalty λ‖w‖₂². The class with the least ‖y − A w|c‖₂ / ‖w|c‖₂ wins.

    Parameters
    ----------
    lam : float, default=0.01
        λ, the strength of the penalty.
    loss : {"squared", "l2", "l1", "linf"}, default="squared"
        How the residual is measured.
    solver : {"fast", "cvxpy"}, default="fast"
        What finds the codes.
    scaling : {"norm", "variance"}, default="norm"
        Each sample is brought to length 1, or to a mean square of 1.
    intercept : bool or "auto", default="auto"
        Whether samples gain a constant feature, which tells x from −x. "auto" adds it if they have
        negative values, unless each is centred or has unit norm.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in `fit`, sorted.
    n_features_in_ : int
        The number of features seen in `fit`.

    Examples
    --------
    >>> CRC().fit([[1, 0], [0, 1]], ["east", "north"]).predict([[5, 1]]).tolist()
    ['east']
    """

    def __init__(
        self,
        lam: float = 0.01,
        *,
        loss: str = "squared",
        solver: str = "fast",
        scaling: str = "norm",
        intercept: bool | str = "auto",
    ) -> None:
        self.lam = lam
        self.loss = loss
        self.solver = solver
        self.scaling = scaling
        self.intercept = intercept

    def _penalty(self) -> Penalty:
        return SquaredRidge()

    @property
    def is_certifiable(self) -> bool:
        """The certificate is for plain class residuals. Internal."""
        return False

    def _decide(
        self, labels: np.ndarray, queries: np.ndarray, codes: np.ndarray, certify: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        residuals, survives = super()._decide(labels, queries, codes)
        is_member = labels[:, None] == np.arange(residuals.shape[1])
        lengths = np.sqrt(np.square(codes) @ is_member)
        return residuals / np.maximum(lengths, 1e-12), survives


class PenalizedClassifier(CodingClassifier):
    """Coding with any penalty.

    Parameters
    ----------
    penalty : str or penalty, default="elastic_net"
        An object from `sgr_cli.penalties`, one of your own, or a penalty's name.
    lam : float, default=0.01
        λ, the strength of the penalty.
    loss : {"squared", "l2", "l1", "linf"}, default="squared"
        How the residual is measured.
    solver : {"fast", "cvxpy"}, default="fast"
        What finds the codes.
    scaling : {"norm", "variance"}, default="norm"
        Each sample is brought to length 1, or to a mean square of 1.
    intercept : bool or "auto", default="auto"
        Whether samples gain a constant feature, which tells x from −x. "auto" adds it if they have
        negative values, unless each is centred or has unit norm.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in `fit`, sorted.
    n_features_in_ : int
        The number of features seen in `fit`.

    Examples
    --------
    >>> from sgr_cli.penalties import Bridge
    >>> model = PenalizedClassifier(Bridge(q=0.5), lam=0.05).fit([[1, 0], [0, 1]], [7, 8])
    >>> model.predict([[1, 4]]).tolist()
    [8]
    """

    def __init__(
        self,
        penalty: str | Penalty = "elastic_net",
        lam: float = 0.01,
        *,
        loss: str = "squared",
        solver: str = "fast",
        scaling: str = "norm",
        intercept: bool | str = "auto",
    ) -> None:
        self.penalty = penalty
        self.lam = lam
        self.loss = loss
        self.solver = solver
        self.scaling = scaling
        self.intercept = intercept

    def _penalty(self) -> Penalty:
        return as_penalty(self.penalty)
