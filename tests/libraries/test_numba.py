import numba
import numpy as np


def test_compiled_code_follows_the_seed(assert_follows_the_seed):
    draw = numba.njit(lambda: np.random.random())
    assert_follows_the_seed(lambda: lambda train, test: test[:, 0] + draw())
