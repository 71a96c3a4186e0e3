"""Solvers of the sparse coding problem min_w loss(y − Aw) + penalty(w).

Start at `coder.Coder`. It gives the l0 penalty to `greedy`, turns other non-convex penalties into a
series of convex problems (`majorisation`), and gives convex problems to one of two solvers:
`reference`, which is cvxpy, or `fast`, which picks an algorithm from this table.

| Penalty     | Squared or l2 loss  | The same, many samples | l1 loss          | l∞ loss          |
|-------------|---------------------|------------------------|------------------|------------------|
| lasso       | `homotopy`          | `active_set`           | `interior_point` | `interior_point` |
| elastic net | `semismooth_newton` | `lbfgs`, `active_set`  | `interior_point` | `interior_point` |
| group lasso | `group_newton`      | `batched_group_newton` | `group_newton`   | cvxpy            |

`ridge` solves ridge regression in closed form. The algorithms for many samples take a batch of
queries, so that one matrix product gives the correlations of them all. The others take one query
at a time. Each returns a `Solution`, with a duality gap for every code. Where that is too large,
`fast` solves again: a batched lasso or elastic net query by query, and anything else by cvxpy.

The inner loops are numba kernels, which build on `compiling`, `linalg` and `cholesky`. A kernel
cannot allocate, so its caller passes in a workspace of arrays.

Notation
--------
A, `atoms`      The dictionary, whose columns a_j are the training samples. `atoms` is Aᵀ.
y, `queries`    A vector to be coded. `queries` has shape (n_queries, n_features).
w, `code`       A weight for each sample. The samples with a non-zero weight are the support S.
r, `residual`   y − Aw.
u               A point of the dual problem. Aᵀu and Aᵀr are the `correlations`.
`l1`, `l2`      The weights of the penalty Σ l1_j|w_j| + l2_j w_j². A sample is *pinned* to w_j = 0
                if l1_j is infinite, and *unpenalised* if both are 0.
`squared`       True for the loss ‖r‖², and False for the l2 loss ‖r‖.
"""
