"""The options that bring more evidence to an audit, which `audit`, `review` and `fix` share."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import click

from sgr_cli.audit.alignment import read_probabilities
from sgr_cli.audit.auditing import audit_labels
from sgr_cli.audit.result import Audit
from sgr_cli.cli.sources import read_second_source, read_source
from sgr_cli.common.files import check_outputs
from sgr_cli.datasets.dataset import Dataset
from sgr_cli.study.config.schema import SourceConfig


@dataclass(frozen=True)
class EvidenceFiles:
    """The files named by --votes, --trusted and --probabilities."""

    votes: Path | None = None
    trusted: Path | None = None
    probabilities: Path | None = None

    @property
    def files(self) -> list[Path]:
        return [path for path in asdict(self).values() if path]

    def read(
        self,
        config: SourceConfig,
        outputs: list[Path],
        *others: str | Path | None,
        features: bool = True,
    ) -> Dataset:
        """Read the source with its votes, unless an output would replace one of the inputs.

        `others` are further inputs. Without `features`, only the labels of a table are parsed.
        """
        dataset = read_source(
            config, outputs, *others, *self.files, votes=self.votes, features=features
        )
        if dataset.votes is not None and not features:
            # The source has brought votes of its own, and their consensus needs the features.
            return self.read(config, outputs, *others)
        return dataset

    def audit(self, dataset: Dataset, config: SourceConfig, outputs: Sequence[Path] = ()) -> Audit:
        """Audit the data set with these files, unless an output would replace one that it reads."""

        def read_trusted(path: Path, like: Dataset) -> Dataset:
            trusted = read_second_source(path, like, config, labelled=True)
            check_outputs(outputs, [path, *trusted.origin.files])
            return trusted

        probabilities = None
        if self.probabilities:
            probabilities = read_probabilities(self.probabilities, dataset, config.data.encoding)
        audit = audit_labels(
            dataset,
            trusted=functools.partial(read_trusted, self.trusted) if self.trusted else None,
            probabilities=probabilities,
            features=config.features,
            verbose=True,
        )
        check_outputs(outputs, audit.dataset.origin.files)  # which now include an encoder's
        return audit


def evidence_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the three options, which reach the command as one argument, `evidence`."""

    @click.option(
        "--votes", type=Path, metavar="FILE", help="A table of several annotators' labels."
    )
    @click.option(
        "--trusted", type=Path, metavar="SOURCE", help="Further samples whose labels are right."
    )
    @click.option(
        "--probabilities",
        type=Path,
        metavar="FILE",
        help="Out-of-fold class probabilities from your own model.",
    )
    @functools.wraps(command)
    def wrapper(
        votes: Path | None, trusted: Path | None, probabilities: Path | None, **options: Any
    ) -> None:
        command(evidence=EvidenceFiles(votes, trusted, probabilities), **options)

    return wrapper
