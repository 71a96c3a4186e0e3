"""What `sgr verify` prints. tests/theory/test_statements.py tests the checks themselves."""

import json

import pytest

from sgr_cli.theory.statements import minimax
from sgr_cli.theory.statements.common import make_result


@pytest.fixture
def checks(monkeypatch):
    """The list of checks that the command runs: one that holds, and one that fails as expected."""
    checks = [minimax.definition_1, minimax.corollary_1]
    monkeypatch.setattr("sgr_cli.cli.verify.CHECKS", checks)
    return checks


def test_each_statement_is_printed_with_its_verdict_and_evidence(sgr, checks):
    printed = " ".join(sgr("verify").out.split())
    assert "Definition 1: bounded example-wise distortion: holds BED(λ)" in printed
    assert "Corollary 1: l0: fails as printed The count of non-zeros" in printed


def test_json_has_the_statement_verdict_and_evidence(sgr, checks):
    records = json.loads(sgr("verify", "--json").out)
    assert [list(record) for record in records] == [["statement", "verdict", "evidence"]] * 2
    assert [record["verdict"] for record in records] == ["holds", "fails as printed"]


def test_an_unexpected_failure_is_named_and_exits_with_1(sgr, checks):
    checks.append(lambda: make_result("Theorem 9", "Numbers.", printed=False))
    assert sgr("verify", status=1).err.endswith("These fail even as corrected: Theorem 9\n")
