"""The project's own gate.

Its baselines fit only the 71 files named in them, so it stands outside tests/.
"""

import pytest

from pytest_tsbad.detectors import rcf


@pytest.mark.tsb_ad_baseline
def test_score(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(rcf("score"))


@pytest.mark.tsb_ad_baseline
def test_codisp(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(rcf("codisp"))
