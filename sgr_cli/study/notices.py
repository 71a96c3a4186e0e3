"""Keeping the warnings that some work gives, for the run's report."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from sgr_cli.features import featurize


@contextmanager
def noting() -> Iterator[list[str]]:
    """Gives a list that fills with warnings and remarks on the data. They are still shown."""
    notices: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.levelno >= logging.WARNING or record.name == featurize.log.name:
                notices.append(record.getMessage())

    log = logging.getLogger("sgr_cli")
    handlers: list[logging.Handler] = [Collector()]
    if logging.lastResort and not log.hasHandlers():  # any handler would silence Python's own
        handlers.append(logging.lastResort)
    for handler in handlers:
        log.addHandler(handler)
    try:
        yield notices
    finally:
        for handler in handlers:
            log.removeHandler(handler)
