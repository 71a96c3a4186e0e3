"""Random numbers that depend on names and seeds, not on the order in which work is done."""

import hashlib
import random
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")
_GLOBALS_LOCK = threading.RLock()  # the threads of a Dask worker share the global generators


def random_stream(seed: int, *names: str | int | float) -> np.random.Generator:
    """Return a generator that depends only on the seed and the names, such as "noise", 3."""
    digest = hashlib.sha256("/".join(map(str, (seed, *names))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def call_seeded(work: Callable[[], Result], seed: int) -> Result:
    """Call a user's code with the global generators of Python, NumPy and PyTorch seeded.

    Their states are restored afterwards.
    """
    with _GLOBALS_LOCK, ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.random.fork_rng(devices=[]))
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.manual_seed(seed)
            torch.set_num_threads(1)  # more threads would add up in another order
        result = work()
    # If the call itself imported PyTorch, then PyTorch was not seeded, so call it again.
    return result if torch or "torch" not in sys.modules else call_seeded(work, seed)
