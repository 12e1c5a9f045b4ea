import subprocess
import sys

import numpy as np
import torch
from pyod.models.auto_encoder import AutoEncoder
from pyod.models.lunar import LUNAR

from pytest_tsbad import checks
from pytest_tsbad._base.seeds import globally_seeded


def network(train, test):
    return torch.nn.Linear(3, 1)(torch.tensor(test, dtype=torch.float32)).detach().ravel()


def test_a_network_follows_the_seed(assert_follows_the_seed):
    assert_follows_the_seed(lambda: network)


def test_the_generator_is_put_back():
    before = torch.get_rng_state()
    with globally_seeded(1):
        torch.rand(3)
    assert torch.equal(torch.get_rng_state(), before)


def test_torch_is_seeded_if_it_is_first_imported_by_the_detector():
    script = """
import random, sys
from pytest_tsbad._base.seeds import globally_seeded

finders = [*sys.meta_path]
with globally_seeded(0):
    pass
assert "torch" not in sys.modules
for _ in range(2):
    with globally_seeded(1):
        with globally_seeded(2):
            import torch
            inner = torch.rand(1).item(), random.random()
        print(inner, torch.rand(1).item())
assert sys.meta_path[0] is finders[0]
assert type(torch.__loader__).__name__ == "SourceFileLoader"
"""
    first, second = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert first == second


def test_pyods_default_seed_of_42_is_unset(assert_follows_the_seed):
    assert_follows_the_seed(lambda: AutoEncoder(epoch_num=1, verbose=0))


def test_lunar_gets_its_seed_through_the_constructor(rows):
    train, test = rows
    model = LUNAR(n_epochs=2, random_state=2026).fit(train)
    scores = checks.score(LUNAR(n_epochs=2), train, test)
    assert np.array_equal(scores, model.decision_function(test))
