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
from sgr_cli.datasets.dataset import Dataset, without_columns
from sgr_cli.features.leakage import find_leakage
from sgr_cli.study.config.schema import SourceConfig


@dataclass(frozen=True)
class EvidenceFiles:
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
        """The source, unless an output would replace an input. Votes give it their majority."""
        dataset = read_source(
            config, outputs, *others, *self.files, votes=self.votes, features=features
        )
        if dataset.votes is not None and not features:  # whose consensus needs them after all
            return self.read(config, outputs, *others)
        return dataset

    def audit(self, dataset: Dataset, config: SourceConfig, outputs: Sequence[Path] = ()) -> Audit:
        trusted, probabilities = None, None
        if self.trusted:
            unused = find_leakage(dataset).unused  # which the trusted samples need not have
            like = without_columns(dataset, unused) if unused else dataset
            trusted = read_second_source(self.trusted, like, config, labelled=True)
            check_outputs(outputs, [self.trusted, *trusted.origin.files])
        if self.probabilities:
            probabilities = read_probabilities(self.probabilities, dataset, config.data.encoding)
        audit = audit_labels(
            dataset,
            trusted=trusted,
            probabilities=probabilities,
            features=config.features,
            verbose=True,
        )
        check_outputs(outputs, audit.dataset.origin.files)  # now with an encoder's files
        return audit


def evidence_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the three options, which reach the command as one argument, `evidence`."""

    @click.option("--votes", type=Path, metavar="FILE", help="Several annotators' labels.")
    @click.option("--trusted", type=Path, metavar="SOURCE", help="Samples with right labels.")
    @click.option(
        "--probabilities", type=Path, metavar="FILE", help="Out-of-sample, by your own model."
    )
    @functools.wraps(command)
    def gathered(
        votes: Path | None, trusted: Path | None, probabilities: Path | None, **options: Any
    ) -> None:
        command(evidence=EvidenceFiles(votes, trusted, probabilities), **options)

    return gathered
