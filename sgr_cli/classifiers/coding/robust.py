"""Classifying images that have corrupted or hidden pixels."""

import numpy as np

from sgr_cli.classifiers.coding.base import CodingClassifier
from sgr_cli.common.errors import check_number
from sgr_cli.penalties import ElasticNet, Lasso, Penalty

# A flat image this long needs so small a weight that its penalty hardly counts.
_FLAT_LENGTH = 1000.0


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
    solver : {"fast", "cvxpy"}, default="fast"
        What finds the codes.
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
    >>> model = RobustSRC().fit([[1, 1, 1, 1, 1, 1], [0, 0, 0, 0, 1, 3]], ["flat", "rising"])
    >>> model.predict([[1, 1, 1, 1, 1, 50]]).tolist()
    ['flat']
    """

    loss = "l1"
    scaling = "norm"

    def __init__(
        self,
        lam: float = 1.0,
        *,
        mu2: float = 0.0,
        solver: str = "fast",
        intercept: bool | str = "auto",
    ) -> None:
        self.lam = lam
        self.mu2 = mu2
        self.solver = solver
        self.intercept = intercept

    def _penalty(self) -> Penalty:
        if self.mu2 == 0:
            return Lasso()
        check_number("mu2, unless it is 0,", self.mu2)
        return ElasticNet(self.mu2)

    def _atoms(self) -> np.ndarray:
        samples, width = self._samples, self._samples.shape[1]
        if np.abs(samples.mean(axis=1)).max() >= 1e-6:
            return samples
        return np.vstack([samples, np.full(width, _FLAT_LENGTH / np.sqrt(width))])

    def _targets(self, queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return codes @ self._samples  # y − e
