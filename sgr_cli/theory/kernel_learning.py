"""Multiple kernel learning, as a group lasso on the kernels' square roots."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sgr_cli.common.errors import InputError
from sgr_cli.penalties import GroupLasso
from sgr_cli.solvers.coder import certified_code
from sgr_cli.theory.validation import check_array, check_vector

# Both are relative to a kernel's largest eigenvalue. The first allows for single precision.
_ROUNDING = 1e-6
_MIN_EIGENVALUE = 1e-12


@dataclass(frozen=True, eq=False)
class KernelFit:
    """The fitted function Σ_m K_m α_m."""

    coefficients: np.ndarray  # (n_kernels, n_samples): α_m
    norms: np.ndarray  # (n_kernels,): √(α_mᵀ K_m α_m), which is 0 for a kernel that is left out
    fitted: np.ndarray  # (n_samples,)

    def predict(self, kernels: ArrayLike) -> np.ndarray:
        """Return the values at new points, from kernels of shape (n_kernels, n_new, n_samples)."""
        matrices = check_array("kernels", kernels, 3)
        if matrices.shape[::2] != self.coefficients.shape:
            n_kernels, n_samples = self.coefficients.shape
            raise InputError(
                f"kernels must have shape ({n_kernels}, n_new, {n_samples}), not {matrices.shape}."
            )
        return np.einsum("mij,mj->i", matrices, self.coefficients)


def fit_kernels(
    kernels: ArrayLike, y: ArrayLike, lam: float, *, loss: str = "squared"
) -> KernelFit:
    """Learn from multiple kernels: minimise loss(y − Σ K_m^½ v_m) + λ Σ‖v_m‖₂, with no intercept.

    Parameters
    ----------
    kernels : array of shape (n_kernels, n_samples, n_samples)
        The matrices K_m, each symmetric and positive semidefinite.
    y : array of shape (n_samples,)
        The values to fit.
    lam : float
        λ, the strength of the penalty.
    loss : {"squared", "l2", "l1", "linf"}, default="squared"
        How the residual is measured.

    Returns
    -------
    KernelFit
        Has each kernel's `coefficients`, their `norms` (0 for a kernel that is left out), the
        `fitted` values, and `predict(kernels)` for new points.

    Examples
    --------
    >>> fit = fit_kernels([np.eye(2), np.ones((2, 2))], [1, 1], 0.4)
    >>> fit.norms.round(6), fit.fitted.round(6)
    (array([0. , 0.9]), array([0.9, 0.9]))
    """
    matrices = check_array("kernels", kernels, 3)
    n_kernels, n_samples, n_columns = matrices.shape
    if n_samples != n_columns:
        raise InputError(f"Each kernel must be square, not {n_samples}x{n_columns}.")
    target = check_vector("y", y, n_samples, "row of a kernel")
    GroupLasso().check(lam, loss)
    roots, inverse_roots = zip(*map(_square_roots, matrices, range(n_kernels)), strict=True)
    blocks = np.vstack(roots)

    # The solvers' tolerances suit vectors of about unit norm.
    y_scale = float(np.linalg.norm(target)) or 1.0
    block_scale = float(np.linalg.norm(blocks, axis=1).max()) or 1.0
    scaled_lam = lam / block_scale / (y_scale if loss == "squared" else 1.0)
    groups = np.repeat(np.arange(n_kernels), n_samples)
    scaled_data = blocks / block_scale, target / y_scale
    code = certified_code(*scaled_data, GroupLasso(), scaled_lam, loss, groups)
    code = code * y_scale / block_scale

    parts = code.reshape(n_kernels, n_samples)
    coefficients = np.einsum("mij,mj->mi", np.array(inverse_roots), parts)
    return KernelFit(coefficients, np.linalg.norm(parts, axis=1), code @ blocks)


def _square_roots(kernel: np.ndarray, number: int) -> tuple[np.ndarray, np.ndarray]:
    """Return K^½ and its pseudo-inverse. `number` names the kernel in an error."""
    values, vectors = np.linalg.eigh((kernel + kernel.T) / 2)
    largest = np.abs(values).max()
    if np.abs(kernel - kernel.T).max() > _ROUNDING * largest:
        raise InputError(f"Kernel {number} is not symmetric.")
    if values[0] < -_ROUNDING * largest:
        raise InputError(
            f"Kernel {number} is not positive semidefinite: it has the eigenvalue {values[0]:.3g}."
        )
    kept = values > _MIN_EIGENVALUE * largest
    vectors, roots = vectors[:, kept], np.sqrt(values[kept])
    return vectors * roots @ vectors.T, vectors / roots @ vectors.T
