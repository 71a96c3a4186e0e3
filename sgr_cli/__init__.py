"""Classification under label noise.

The names in `__all__` here, in `sgr_cli.penalties` and in `sgr_cli.theory` are public.
Everything else is internal.
"""

import lazy_loader

__version__ = "0.3.1"
# The names are listed in __init__.pyi, and load on first use, so that `sgr --help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("theory")
