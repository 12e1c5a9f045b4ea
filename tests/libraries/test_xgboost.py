import pytest
from pyod.models.xgbod import XGBOD

from pytest_tsbad import checks
from pytest_tsbad._base.errors import TsbadError


def test_xgbod_is_refused_as_supervised(rows):
    with pytest.raises(TsbadError, match=r"(?s)XGBOD is supervised.*tsb_ad\.record"):
        checks.score(XGBOD(), *rows)
