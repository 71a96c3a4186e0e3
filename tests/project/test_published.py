"""Numbers that were obtained without this package, on Deng Cai's published Yale splits."""

import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid

from sgr_cli import SGRC, SRC, GroupLassoClassifier, load_dataset
from sgr_cli.common.rows import unit_rows
from sgr_cli.features import FeaturePipeline

# Wrong predictions out of 225, of SRC, the group lasso and SGRC without its clip. They come from a
# separate implementation, and can be derived with Pillow and cvxpy alone:
# 1. Shrink each face of Yale_64x64.mat to 7×7 with Pillow's BOX filter, in floating point. Subtract
#    its mean, and scale it to unit norm.
# 2. Take 8Train/1.mat to 5.mat. The training faces of a split are the columns of A.
# 3. For each test face y, have Clarabel minimise ‖y − Aw‖² plus λ‖w‖₁ (SRC), λ Σ‖w_c‖₂ over the
#    people c (group lasso), or λ‖w‖₁ + (1 − λ)‖w‖² (SGRC).
# 4. Predict the person c with the least ‖y − A_c w_c‖₂, and add up the mistakes of the five splits.
# A near tie can fall either way within a solver's tolerance, so a count may be off by one.
ERRORS = {0.01: (42, 38, 32), 0.05: (46, 36, 35), 0.2: (49, 42, 41)}


def mistakes(model, X, y, split):
    return model.fit(X[split.train], y[split.train]).predict(X[split.test]) != y[split.test]


@pytest.mark.parametrize("lam", ERRORS)
def test_error_counts_with_clean_labels(lam, yale, published_splits):
    counts = [
        sum(mistakes(model, *yale, split).sum() for split in published_splits[:5])
        for model in (SRC(lam), GroupLassoClassifier(lam), SGRC(lam, clip=None))
    ]
    assert counts == pytest.approx(ERRORS[lam], abs=1)


def test_the_nearest_centroid_gives_cais_error_rate(real_data, published_splits):
    faces = load_dataset(real_data("Yale_32x32.mat"))
    X = unit_rows(FeaturePipeline().extract(faces))
    wrong = [mistakes(NearestCentroid(), X, faces.target, split) for split in published_splits]
    assert np.shape(wrong) == (50, 45)
    assert round(100 * np.mean(wrong), 1) == 31.7
