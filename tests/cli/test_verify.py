"""The checks behind `sgr verify`: their verdicts, and that each of them can fail."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from sgr_cli.penalties import Clipped, Lasso
from sgr_cli.theory import distortion
from sgr_cli.theory.statements import (
    CHECKS,
    corollaries,
    framework,
    grouping,
    label_noise,
    shared,
    verify,
)
from sgr_cli.theory.statements.shared import judge

HOLDS, CORRECTED, FAILS = "holds", "holds as corrected", "fails as printed"
EXPECTED = {
    "Definition 1": (HOLDS, []),
    "Definition 2": (HOLDS, []),
    "Theorem 1": (CORRECTED, ["norm 2 and 0.667"]),
    "Corollary 1": (FAILS, ["adds 0 to the loss, against the claimed 2."]),
    "Corollary 2": (HOLDS, []),
    "Corollary 3": (HOLDS, []),
    "Corollary 4": (FAILS, ["adds 4 to the loss, against the claimed 14."]),
    "Corollary 5": (HOLDS, []),
    "Corollary 6": (HOLDS, []),
    "Multiple kernel learning": (HOLDS, []),
    "Theorem 2": (CORRECTED, ["8.5, against the claimed 7.5"]),
    "Definition 3": (HOLDS, []),
    "Theorem 3": (HOLDS, []),
    "Lemma 1": (FAILS, ["0.039 at (1, 0), against 0.078", "SCAD does not meet"]),
    "Theorem 4": (FAILS, ["too high for 0 of them"]),
}


@pytest.fixture(scope="module")
def findings():
    return verify()


def test_every_statement_has_its_verdict_and_counter_example(findings):
    assert [finding.statement.split(":")[0] for finding in findings] == list(EXPECTED)
    for finding, (verdict, phrases) in zip(findings, EXPECTED.values(), strict=True):
        assert (finding.verdict, finding.ok) == (verdict, True), finding
        assert all(phrase in finding.evidence for phrase in phrases), finding


def test_findings_repeat_and_are_plain_json(findings):
    assert json.loads(json.dumps([asdict(each) for each in verify()])) == [*map(asdict, findings)]


@pytest.mark.parametrize(
    ("outcomes", "verdict", "ok"),
    [
        ({"printed": True}, HOLDS, True),
        ({"printed": False}, FAILS, False),
        ({"printed": False, "corrected": True}, CORRECTED, True),
        ({"printed": False, "corrected": False}, FAILS, False),
        ({"printed": False, "instead": True}, FAILS, True),
        ({"printed": True, "instead": False}, HOLDS, False),
    ],
)
def test_the_verdict_follows_the_outcomes(outcomes, verdict, ok):
    finding = judge("Theorem", "Numbers.", **outcomes)
    assert (finding.verdict, finding.ok) == (verdict, ok)


def too_much(right):
    return lambda *args, **options: 1.01 * right(*args, **options)


def long_subgradient(right):
    return lambda term, code: (right(term, code)[0], 1.01 * right(term, code)[1])


def shaken_code(right):
    def solve(samples, *args):
        return right(samples, *args) + 0.1 * (-1) ** np.arange(len(samples))

    return solve


def always_the_lasso(right):
    return lambda samples, query, penalty, *args: right(samples, query, Lasso(), *args)


def wrong_kernel_weights(right):
    return lambda *args: replace(right(*args), norms=right(*args).norms[::-1])


WRONG_DISTORTION = distortion, "value_and_subgradient", long_subgradient
WRONG_CODE = shared, "solve", shaken_code
WRONG_PENALTY = shared, "solve", always_the_lasso
FAULTS = [
    (framework.definition_1, framework, "largest_stretch", too_much),
    (framework.definition_2, framework, "largest_stretch", too_much),
    (framework.theorem_1, *WRONG_DISTORTION),
    (framework.theorem_1, framework, "convert_lambda", too_much),
    (corollaries.corollary_1, distortion, "_least_rate", lambda right: lambda *args: 0.5),
    (corollaries.corollary_2, *WRONG_DISTORTION),
    (corollaries.corollary_3, *WRONG_DISTORTION),
    (corollaries.corollary_3, *WRONG_PENALTY),
    (corollaries.corollary_4, *WRONG_DISTORTION),
    (corollaries.corollary_4, *WRONG_PENALTY),
    (corollaries.corollary_5, *WRONG_DISTORTION),
    (corollaries.corollary_6, *WRONG_DISTORTION),
    (corollaries.multiple_kernel_learning, *WRONG_DISTORTION),
    (corollaries.multiple_kernel_learning, corollaries, "fit_kernels", wrong_kernel_weights),
    (framework.theorem_2, *WRONG_DISTORTION),
    (grouping.definition_3, *WRONG_PENALTY),
    (grouping.theorem_3, *WRONG_CODE),
    (grouping.theorem_3, *WRONG_PENALTY),
    (grouping.lemma_1, *WRONG_CODE),
    (label_noise.theorem_4, label_noise, "certified_flips", lambda f: lambda *args: 2 * f(*args)),
    (label_noise.theorem_4, label_noise, "certified_flips", lambda f: lambda *args: 0 * f(*args)),
]


def test_every_check_has_a_fault_to_find():
    assert {fault[0] for fault in FAULTS} == set(CHECKS)


@pytest.mark.parametrize(("check", "module", "name", "spoil"), FAULTS)
def test_a_check_finds_a_fault(check, module, name, spoil, monkeypatch):
    monkeypatch.setattr(module, name, spoil(getattr(module, name)))
    assert not check().ok


@pytest.mark.parametrize(
    ("check", "name"), [(corollaries.corollary_1, "L0"), (corollaries.corollary_4, "ElasticNet")]
)
def test_a_failing_corollary_would_hold_for_a_norm(check, name, monkeypatch):
    monkeypatch.setattr(corollaries, name, lambda **options: Lasso())
    assert check().verdict == HOLDS


def test_lemma_1_would_hold_if_the_clip_were_out_of_reach(monkeypatch):
    for name in ("Clipped", "SCAD"):
        monkeypatch.setattr(grouping, name, lambda *args, **options: Clipped(clip=100))
    assert grouping.lemma_1().verdict == HOLDS
