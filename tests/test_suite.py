"""The ready-made tests, so that `pytest --tsb-ad-m-path=... -m slow` runs them from a checkout."""

from pytest_tsbad.suite import *  # noqa: F403
