"""Votes: a table with the columns row, annotator and label, which gives each sample a label.

Label Studio's votes also have the columns updated_at and ground_truth.
"""

import logging

import numpy as np
import pandas as pd

log = logging.getLogger(__name__)


def latest_votes(votes: pd.DataFrame, what: object) -> pd.DataFrame:
    """An annotator who votes on a sample again has changed their mind, and is no second opinion."""
    in_order = votes = votes.reset_index(drop=True)
    if is_timed := "updated_at" in votes:
        times = pd.to_datetime(votes["updated_at"], format="mixed", errors="coerce", utc=True)
        by = ["ground_truth", "time"]
        in_order = votes.assign(time=times).sort_values(by, kind="stable", na_position="first")
    is_repeated = in_order.duplicated(["row", "annotator"], keep="last").sort_index()
    if is_repeated.any():
        log.warning(
            "In %s, an annotator votes again on the same sample (%s in all). The %s counts.",
            what,
            f"{is_repeated.sum():,}",
            "latest vote by updated_at" if is_timed else "last vote",
        )
    return votes[~is_repeated].reset_index(drop=True)


def majority_vote(votes: pd.DataFrame, n_samples: int) -> np.ndarray:
    """Each sample's commonest label, or "". A vote that is marked as ground truth overrules it.

    A hash settles ties, so that they favour no class and do not follow the votes' order. In Label
    Studio's exports the first vote does, since stored verdicts name that label as the given one.
    """
    is_studio = "ground_truth" in votes
    if is_studio:
        is_final = votes["ground_truth"].astype(bool)
        votes = votes[is_final | ~votes["row"].isin(votes["row"][is_final])]
    counts = votes.groupby(["row", "label"], sort=False).size().rename("count").reset_index()
    lots = pd.util.hash_pandas_object(counts.astype({"label": str}), index=False)
    counts["lot"] = -counts.index if is_studio else lots
    winners = counts.sort_values(["count", "lot"], ascending=False).drop_duplicates("row")
    labels = np.full(n_samples, "", object)
    labels[winners["row"].to_numpy(int)] = winners["label"].to_numpy(object)
    return labels
