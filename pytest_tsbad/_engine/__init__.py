"""From a series and a detector to one file's result. pytest, `run` and `tsbad` all come this way.

`detect` runs a detector, or `accept` takes scores that were made elsewhere. `measure` follows.
"""
