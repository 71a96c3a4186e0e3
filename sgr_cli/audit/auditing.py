"""Ranking a data set's labels by how suspect they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sgr_cli.classifiers.label_repair import Repair
from sgr_cli.inputs import LabelledData
from sgr_cli.predicting import fit_on_all


@dataclass(frozen=True)
class Audit:
    data: LabelledData
    repair: Repair
    ranking: pd.DataFrame  # most suspect first, indexed by row

    @property
    def suspects(self) -> pd.DataFrame:
        return self.ranking[self.ranking["flagged"]]

    def summary(self) -> str:
        size = f"{len(self.ranking):,} samples in {len(self.data.classes)} classes"
        if not self.repair.informative:
            return (
                f"These {size} give the method little to go on: similar samples hardly agree on "
                "their labels, or the classes overlap too much to tell wrong labels from hard "
                "samples. So nothing is flagged, no noise rate is estimated, and the ranking "
                "means little. Try other features, or more samples for each class."
            )
        return (
            f"{size}. Estimated noise rate: {self.repair.noise_rate:.1%}. "
            f"Flagged as likely wrong: {len(self.suspects):,}."
        )


def audit(data: LabelledData, params: dict[str, Any]) -> Audit:
    model, _ = fit_on_all("sgrc_repair", params, data, data.rows[:1])
    repair = model._repair
    names = data.classes.astype(str)
    table = pd.DataFrame(
        {
            "sample": list(data.dataset.names),
            "given": names[data.labels],
            "suggested": names[repair.suggested],
            "score": repair.scores,
            "flagged": repair.flagged,
        }
    )
    return Audit(data, repair, table.iloc[np.argsort(-repair.scores, kind="stable")])
