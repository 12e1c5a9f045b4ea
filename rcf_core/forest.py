"""Pickles made by release 0.1.0 look for the class under this module's name."""

from rcf_core._forest import RandomCutForest

__all__ = ["RandomCutForest"]
