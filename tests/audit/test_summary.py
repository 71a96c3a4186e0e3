"""The cautions in an audit's summary."""

import numpy as np
from support.audits import clusters

from sgr_cli import audit_labels
from sgr_cli.audit.check import check_wrong_share
from sgr_cli.audit.findings import rank_suspects

RNG = np.random.default_rng(0)


def outcome(audit, most=0.02):
    return check_wrong_share(audit, most).outcome


def test_a_class_of_skipped_samples_is_reported_as_a_whole():
    X, truth = clusters()
    is_skipped = np.arange(240) % 20 == 0
    audit = audit_labels(X, np.where(is_skipped, "skipped", truth))
    assert audit.to_dict()["doubtful_classes"] == ["skipped"] and "--unlabelled" in audit.summary()
    assert not audit.flagged.any() and not len(rank_suspects(audit)) and audit.noise.low == 0
    assert outcome(audit, 0.1) == "undecided"


def test_ordinal_labels_get_a_caution_and_class_codes_do_not():
    X = RNG.normal(size=(300, 160)) + 5 * RNG.normal(size=(300, 1))
    ranks = X.mean(axis=1).argsort().argsort()
    for labels in (ranks // 60, 20 + ranks // 8):
        assert "taken as" in audit_labels(X, labels).summary()
    codes = np.arange(300) % 5
    assert "taken as" not in audit_labels(X + 9 * np.eye(5, 160)[codes], codes).summary()
