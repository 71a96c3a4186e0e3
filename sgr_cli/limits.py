"""Limits on input. They are far above real use, and turn a hang into a quick refusal."""

from sgr_cli.errors import InputError

SAMPLES = 1_000_000
FEATURES = 1_000_000
VALUES = 500_000_000  # samples × features
IMAGE_PIXELS = 50_000_000
TABLE_BYTES = 500_000_000
CONFIG_BYTES = 1_000_000
CONFIG_VALUES = 100_000  # after aliases are expanded
CONFIG_DEPTH = 20
TRIALS = 2_000_000
SWEEP_POINTS = 10_000


def check_limit(what: str, count: float, limit: int, mend: str) -> None:
    if count > limit:
        raise InputError(f"Too many {what}: {count:,.0f}, and the limit is {limit:,}. {mend}")


def check_data_size(n_samples: int, n_features: int) -> None:
    check_limit("samples", n_samples, SAMPLES, "Use a subset.")
    check_limit("features", n_features, FEATURES, "Use fewer, or shrink images with features.size.")
    check_limit("values", n_samples * n_features, VALUES, "Use fewer samples or features.")
    check_memory("The data", 8 * n_samples * n_features)


def available_memory() -> int:
    import psutil

    return psutil.virtual_memory().available


def check_memory(what: str, n_bytes: float) -> None:
    available = available_memory()
    if n_bytes > available:
        raise InputError(
            f"{what} would need about {n_bytes / 1e9:.1f} GB of memory, and "
            f"{available / 1e9:.1f} GB is free. Use fewer samples or features."
        )
