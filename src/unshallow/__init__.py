"""Separate a language model's levels and map each onto brain recordings."""

import lazy_loader

# The names are listed in __init__.pyi, and imported on first use so that `unshallow --help` need not wait for PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
