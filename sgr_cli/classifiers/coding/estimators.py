"""The coding classifiers: the paper's three, CRC, robust SRC, and one for any penalty."""

import inspect
from typing import TypeVar

import numpy as np

from sgr_cli.classifiers.coding.base import CodingClassifier
from sgr_cli.common.errors import check_choice, check_number
from sgr_cli.penalties import (
    Clipped,
    ElasticNet,
    GroupLasso,
    Lasso,
    Penalty,
    SquaredRidge,
    as_penalty,
)
from sgr_cli.penalties.separable import UnsquaredClipped

Class = TypeVar("Class", bound=type)

# A flat image with this norm needs so small a weight that its penalty hardly counts.
_FLAT_IMAGE_NORM = 1000.0

_SHARED_DOCS = {
    "lam": """lam : float, default=0.01
    λ, the strength of the penalty.""",
    "loss": """loss : {"squared", "l2", "l1", "linf"}, default="squared"
    How the residual is measured.""",
    "solver": """solver : {"fast", "cvxpy"}, default="fast"
    What finds the codes. "cvxpy" is far slower, and serves as an independent check.""",
    "scaling": """scaling : {"norm", "variance"}, default="norm"
    Whether each sample is scaled to a norm of 1, or to a mean square of 1.""",
    "intercept": """intercept : bool or "auto", default="auto"
    Whether samples gain a constant feature, without which x and −x get the same class. "auto"
    adds it if they have negative values, unless each is centred or has unit norm.""",
    "attributes": """classes_ : ndarray of shape (n_classes,)
    The labels seen in `fit`, sorted.
n_features_in_ : int
    The number of features seen in `fit`.""",
}


def _fill_docstring(cls: Class) -> Class:
    """Replace each %(name)s in the class's docstring by the shared text of that name."""
    cls.__doc__ = inspect.cleandoc(cls.__doc__ or "") % _SHARED_DOCS
    return cls


@_fill_docstring
class SRC(CodingClassifier):
    """Sparse representation classification, with the lasso's penalty λ‖w‖₁.

    Parameters
    ----------
    %(lam)s
    %(loss)s
    %(solver)s
    %(scaling)s
    %(intercept)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> SRC().fit([[1, 0], [0, 1]], ["east", "north"]).predict([[5, 1]]).tolist()
    ['east']
    """

    def _make_penalty(self) -> Penalty:
        return Lasso()


@_fill_docstring
class GroupLassoClassifier(CodingClassifier):
    """Classification by codes with the penalty λ Σ d_g‖w_g‖₂, which has a group g for each label.

    Parameters
    ----------
    %(lam)s
    weights : {"equal", "sqrt"}, default="equal"
        The factor d_g of each group: 1, or the square root of its size.
    %(loss)s
    %(solver)s
    %(scaling)s
    %(intercept)s

    Attributes
    ----------
    %(attributes)s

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
        super().__init__(lam, loss=loss, solver=solver, scaling=scaling, intercept=intercept)
        self.weights = weights

    def _make_penalty(self) -> Penalty:
        return GroupLasso(self.weights)


@_fill_docstring
class SGRC(CodingClassifier):
    """The paper's classifier, with the penalty Σ λm + (1 − λ)m², where m = min(|w_j|, clip).

    The penalty is not convex. A code that reaches the clip is stationary, and a better one may
    exist.

    Parameters
    ----------
    lam : float, default=0.01
        λ, at most 1 unless `mu2` is given. A larger one gives sparser codes.
    clip : float or None, default=0.2
        The weight beyond which the penalty stops growing. None gives the elastic net.
    %(loss)s
    %(solver)s
    mu2 : float, optional
        The weight of the squares, in the place of 1 − λ.
    l2 : {"squared", "norm"}, default="squared"
        "norm" takes the root of Σ m², which is the other way to read the paper's "l2".
    %(scaling)s
    %(intercept)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> model = SGRC(clip=None).fit([[1, 0], [1, 0], [0, 1]], ["east", "east", "north"])
    >>> model.encode([[1, 0]]).round(2).tolist()  # similar samples share their weight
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
        super().__init__(lam, loss=loss, solver=solver, scaling=scaling, intercept=intercept)
        self.clip = clip
        self.mu2 = mu2
        self.l2 = l2

    def _make_penalty(self) -> Penalty:
        check_choice("l2", self.l2, ["squared", "norm"])
        penalty_class = Clipped if self.l2 == "squared" else UnsquaredClipped
        return penalty_class(self.clip, mu2=self.mu2)


@_fill_docstring
class CRC(CodingClassifier):
    """Collaborative representation classification (Zhang, Yang and Feng, ICCV 2011).

    The code has the ridge penalty λ‖w‖₂². The class with the least ‖y − A w|c‖₂ / ‖w|c‖₂ wins.

    Parameters
    ----------
    %(lam)s
    %(loss)s
    %(solver)s
    %(scaling)s
    %(intercept)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> CRC().fit([[1, 0], [0, 1]], ["east", "north"]).predict([[5, 1]]).tolist()
    ['east']
    """

    def _make_penalty(self) -> Penalty:
        return SquaredRidge()

    @property
    def is_certifiable(self) -> bool:
        """False, since the certificate is for plain class residuals. Internal."""
        return False

    def _class_residuals(
        self, labels: np.ndarray, queries: np.ndarray, codes: np.ndarray, certify: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        residuals, survives = super()._class_residuals(labels, queries, codes)
        is_member = labels[:, None] == np.arange(residuals.shape[1])
        code_norms = np.sqrt(np.square(codes) @ is_member)
        return residuals / np.maximum(code_norms, 1e-12), survives


@_fill_docstring
class RobustSRC(CodingClassifier):
    """The extended SRC of Wright, Yang, Ganesh, Sastry and Ma (TPAMI 2009).

    The code w of a query y minimises ‖y − Aw‖₁ + λ‖w‖₁ + μ₂‖w‖₂². The l1 loss leaves corrupted
    pixels in the error e = y − Aw, and the class with the least ‖y − e − A w|c‖₂ wins.

    Centring an image turns the corruption of some pixels into a shift of all of them. So where
    the training samples are centred, the fit also gets a flat image, which takes up that shift.

    Parameters
    ----------
    lam : float, default=1.0
        λ, the weight of ‖w‖₁. At 1, a sample costs as much as a pixel's error, as published.
    mu2 : float, default=0.0
        μ₂, the weight of ‖w‖₂². Above 0 the penalty is an elastic net, which spreads the code
        over similar samples.
    %(solver)s
    %(intercept)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> model = RobustSRC().fit([[1, 1, 1, 1, 1, 1], [0, 0, 0, 0, 1, 3]], ["flat", "rising"])
    >>> model.predict([[1, 1, 1, 1, 1, 50]]).tolist()
    ['flat']
    """

    def __init__(
        self,
        lam: float = 1.0,
        *,
        mu2: float = 0.0,
        solver: str = "fast",
        intercept: bool | str = "auto",
    ) -> None:
        super().__init__(lam, loss="l1", solver=solver, intercept=intercept)
        self.mu2 = mu2

    def _make_penalty(self) -> Penalty:
        if self.mu2 == 0:
            return Lasso()
        check_number("mu2, unless it is 0,", self.mu2)
        return ElasticNet(self.mu2)

    def _dictionary(self) -> np.ndarray:
        samples, n_features = self._samples, self._samples.shape[1]
        if np.abs(samples.mean(axis=1)).max() >= 1e-6:  # not centred
            return samples
        return np.vstack([samples, np.full(n_features, _FLAT_IMAGE_NORM / np.sqrt(n_features))])

    def _targets(self, queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return codes @ self._samples  # y − e


@_fill_docstring
class PenalizedClassifier(CodingClassifier):
    """Classification by codes with any penalty.

    Parameters
    ----------
    penalty : str or penalty, default="elastic_net"
        An object from `sgr_cli.penalties`, one of your own, or a penalty's name.
    %(lam)s
    %(loss)s
    %(solver)s
    %(scaling)s
    %(intercept)s

    Attributes
    ----------
    %(attributes)s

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
        super().__init__(lam, loss=loss, solver=solver, scaling=scaling, intercept=intercept)
        self.penalty = penalty

    def _make_penalty(self) -> Penalty:
        return as_penalty(self.penalty)
