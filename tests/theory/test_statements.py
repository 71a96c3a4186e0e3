"""The checks behind `sgr verify`: their verdicts, and that each of them can fail."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from sgr_cli.penalties import Clipped, Lasso
from sgr_cli.theory import distortion
from sgr_cli.theory.statements import CHECKS, common, label_noise, minimax
from sgr_cli.theory.statements.common import make_result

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
def results():
    return [check() for check in CHECKS]


def test_every_statement_has_its_verdict_and_counter_example(results):
    assert [result.statement.split(":")[0] for result in results] == list(EXPECTED)
    for result, (verdict, phrases) in zip(results, EXPECTED.values(), strict=True):
        assert (result.verdict, result.ok) == (verdict, True), result
        assert all(phrase in result.evidence for phrase in phrases), result


def test_results_are_repeatable_and_plain_json(results):
    again = [asdict(check()) for check in CHECKS]
    assert json.loads(json.dumps(again)) == [*map(asdict, results)]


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
    result = make_result("Theorem", "Numbers.", **outcomes)
    assert (result.verdict, result.ok) == (verdict, ok)


def one_percent_too_large(original):
    return lambda *args, **options: 1.01 * original(*args, **options)


def long_subgradient(original):
    return lambda term, code: (original(term, code)[0], 1.01 * original(term, code)[1])


def perturbed_code(original):
    def solve(samples, *args):
        return original(samples, *args) + 0.1 * (-1) ** np.arange(len(samples))

    return solve


def always_the_lasso(original):
    return lambda samples, query, penalty, *args: original(samples, query, Lasso(), *args)


def wrong_kernel_weights(original):
    return lambda *args: replace(original(*args), norms=original(*args).norms[::-1])


WRONG_DISTORTION = distortion, "value_and_subgradient", long_subgradient
WRONG_CODE = common, "certified_code", perturbed_code
WRONG_PENALTY = common, "certified_code", always_the_lasso
FAULTS = [
    (minimax.definition_1, minimax, "_largest_stretch", one_percent_too_large),
    (minimax.definition_2, minimax, "_largest_stretch", one_percent_too_large),
    (minimax.theorem_1, *WRONG_DISTORTION),
    (minimax.theorem_1, minimax, "convert_lambda", one_percent_too_large),
    (minimax.corollary_1, distortion, "_min_linear_rate", lambda original: lambda *args: 0.5),
    (minimax.corollary_2, *WRONG_DISTORTION),
    (minimax.corollary_3, *WRONG_DISTORTION),
    (minimax.corollary_3, *WRONG_PENALTY),
    (minimax.corollary_4, *WRONG_DISTORTION),
    (minimax.corollary_4, *WRONG_PENALTY),
    (minimax.corollary_5, *WRONG_DISTORTION),
    (minimax.corollary_6, *WRONG_DISTORTION),
    (minimax.multiple_kernel_learning, *WRONG_DISTORTION),
    (minimax.multiple_kernel_learning, minimax, "fit_kernels", wrong_kernel_weights),
    (minimax.theorem_2, *WRONG_DISTORTION),
    (label_noise.definition_3, *WRONG_PENALTY),
    (label_noise.theorem_3, *WRONG_CODE),
    (label_noise.theorem_3, *WRONG_PENALTY),
    (label_noise.lemma_1, *WRONG_CODE),
    (label_noise.theorem_4, label_noise, "certified_flips", lambda f: lambda *args: 2 * f(*args)),
    (label_noise.theorem_4, label_noise, "certified_flips", lambda f: lambda *args: 0 * f(*args)),
]


def test_a_fault_is_injected_into_every_check():
    assert {fault[0] for fault in FAULTS} == set(CHECKS)


@pytest.mark.parametrize(("check", "module", "name", "make_faulty"), FAULTS)
def test_a_check_fails_when_a_fault_is_injected(check, module, name, make_faulty, monkeypatch):
    monkeypatch.setattr(module, name, make_faulty(getattr(module, name)))
    assert not check().ok


@pytest.mark.parametrize(
    ("check", "name"), [(minimax.corollary_1, "L0"), (minimax.corollary_4, "ElasticNet")]
)
def test_a_failing_corollary_would_hold_for_a_norm(check, name, monkeypatch):
    monkeypatch.setattr(minimax, name, lambda **options: Lasso())
    assert check().verdict == HOLDS


def test_lemma_1_would_hold_if_the_clip_were_out_of_reach(monkeypatch):
    for name in ("Clipped", "SCAD"):
        monkeypatch.setattr(label_noise, name, lambda *args, **options: Clipped(clip=100))
    assert label_noise.lemma_1().verdict == HOLDS
