"""Ready-made tests of the built-in forest. Anywhere:

pytest --pyargs pytest_tsbad.suite --tsb-ad-demo
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from pytest_tsbad.detectors import rcf

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Series
    from pytest_tsbad.plugin._evaluator import Evaluator

__all__ = [
    "test_aggregate_auc_above_floor",
    "test_codisp_aggregate_auc_above_floor",
    "test_nab_auc_above_floor",
    "test_tsb_ad_u_auc_above_floor",
    "test_tsb_uad_auc_above_floor",
]


@pytest.mark.tsb_ad_floor(auc_roc=0.65)
def test_aggregate_auc_above_floor(tsb_ad_m_series: Series, tsb_ad: Evaluator) -> None:
    tsb_ad.evaluate(rcf("score"))


@pytest.mark.tsb_ad_floor(auc_roc=0.65)
def test_codisp_aggregate_auc_above_floor(tsb_ad_m_series: Series, tsb_ad: Evaluator) -> None:
    tsb_ad.evaluate(rcf("codisp"))


@pytest.mark.tsb_ad_floor(auc_roc=0.60)
def test_tsb_ad_u_auc_above_floor(tsb_ad_u_series: Series, tsb_ad: Evaluator) -> None:
    tsb_ad.evaluate(rcf("score"))


@pytest.mark.tsb_ad(dataset="realKnownCause")
@pytest.mark.tsb_ad_floor(auc_roc=0.70)
def test_nab_auc_above_floor(nab_series: Series, tsb_ad: Evaluator) -> None:
    tsb_ad.evaluate(rcf("score"))


@pytest.mark.tsb_ad_floor(auc_roc=0.60)
def test_tsb_uad_auc_above_floor(tsb_uad_series: Series, tsb_ad: Evaluator) -> None:
    tsb_ad.evaluate(rcf("score"))
