"""The paper's minimax framework, as functions and as numerical checks of its statements.

`distortion` has Theorems 1 and 2, `grouping` has Definition 3, Theorem 3 and Lemma 1, and
`kernel_learning` has multiple kernel learning. `statements` uses them for `sgr verify`.

Samples are rows, and are used as given: nothing here scales them.
"""

import lazy_loader

# The names are listed in __init__.pyi, and load on first use, since most of them need numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
