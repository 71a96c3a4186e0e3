"""The paper's minimax framework: distortions, grouping, and multiple kernel learning.

Samples are rows, and are used as given: nothing here scales them.
"""

import lazy_loader

# The names are listed in __init__.pyi, and load on first use, since most of them need cvxpy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
