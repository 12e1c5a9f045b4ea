"""Runs without pytest, for `pytest_tsbad.run`, `tsbad run` and `tsbad evaluate`."""
