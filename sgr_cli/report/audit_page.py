"""The page that shows each suspect beside the samples that outvoted it."""

import io
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from sgr_cli.audit.auditing import Audit
from sgr_cli.datasets.pictures import read_grey
from sgr_cli.report.html import data_address, render

_MOST_SUSPECTS = 200
_N_OUTVOTERS = 4
_THUMBNAIL = (128, 128)


def audit_page(audit: Audit, source: str) -> str:
    dataset, repair = audit.data.dataset, audit.repair

    @cache
    def sample(row: int) -> dict[str, Any]:
        picture = None
        if dataset.images is not None:
            # From the file, since the image in memory may be shrunk past recognition.
            image = read_grey(dataset.files[row]) if dataset.files else dataset.images[row]
            picture = _thumbnail(image)
        return {"name": dataset.names[row], "label": dataset.target[row], "picture": picture}

    suspects = [
        {**entry, "samples": [sample(int(i)) for i in (row, *repair.outvoters(row, _N_OUTVOTERS))]}
        for row, entry in audit.suspects.head(_MOST_SUSPECTS).iterrows()
    ]
    return render(
        "audit.html",
        source=source,
        summary=audit.summary(),
        informative=repair.informative,
        n_flagged=len(audit.suspects),
        suspects=suspects,
    )


def _thumbnail(image: np.ndarray) -> str:
    grey = 255 * (image - image.min()) / (np.ptp(image) or 1.0)
    picture = Image.fromarray(grey.round().astype(np.uint8))
    picture.thumbnail(_THUMBNAIL)
    buffer = io.BytesIO()
    picture.save(buffer, "PNG")
    return data_address("image/png", buffer.getvalue())
