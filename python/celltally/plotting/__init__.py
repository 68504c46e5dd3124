"""Figures for print, from results, references and analyses.

Each is a function that returns a Matplotlib figure. Matplotlib loads with the first of them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
