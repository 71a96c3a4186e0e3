"""The paper's statements, checked numerically on small seeded problems."""

from sgr_cli.theory.statements import corollaries, framework, grouping, label_noise
from sgr_cli.theory.statements.shared import Finding

__all__ = ["Finding", "verify"]

CHECKS = (
    framework.definition_1,
    framework.definition_2,
    framework.theorem_1,
    corollaries.corollary_1,
    corollaries.corollary_2,
    corollaries.corollary_3,
    corollaries.corollary_4,
    corollaries.corollary_5,
    corollaries.corollary_6,
    corollaries.multiple_kernel_learning,
    framework.theorem_2,
    grouping.definition_3,
    grouping.theorem_3,
    grouping.lemma_1,
    label_noise.theorem_4,
)


def verify() -> list[Finding]:
    """A finding for each statement, in the paper's order."""
    return [check() for check in CHECKS]
