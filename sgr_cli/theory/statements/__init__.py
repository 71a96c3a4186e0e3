"""The paper's statements, checked numerically on small seeded problems, for `sgr verify`.

`minimax` checks that a penalty is a worst-case distortion, and `label_noise` that grouping guards
against wrong labels. `common` has their example problems and the form of their results.
"""

from sgr_cli.theory.statements import label_noise, minimax

# In the paper's order. Each returns a `CheckResult`.
CHECKS = (
    minimax.definition_1,
    minimax.definition_2,
    minimax.theorem_1,
    minimax.corollary_1,
    minimax.corollary_2,
    minimax.corollary_3,
    minimax.corollary_4,
    minimax.corollary_5,
    minimax.corollary_6,
    minimax.multiple_kernel_learning,
    minimax.theorem_2,
    label_noise.definition_3,
    label_noise.theorem_3,
    label_noise.lemma_1,
    label_noise.theorem_4,
)
