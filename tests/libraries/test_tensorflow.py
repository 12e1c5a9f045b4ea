import subprocess
import sys

# In a process of its own, so that the first block is the one that imports them.
SCRIPT = """
from pytest_tsbad._base.seeds import globally_seeded

for seed in 1, 2, 1:
    with globally_seeded(seed):
        import tensorflow
        import keras

        layer = keras.layers.Dense(1)(tensorflow.ones((1, 3)))
        draws = tensorflow.random.uniform([1]), keras.random.uniform([1]), layer[0]
        print(*(float(draw[0]) for draw in draws))
"""


def test_tensorflow_and_keras_follow_the_seed():
    lines = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).splitlines()
    first, other, again = (line.split() for line in lines)
    assert first == again
    assert not set(first) & set(other)


def test_a_traced_function_is_not_saved_as_free_of_noise(pytester):
    pytester.makepyfile("""
        import pytest
        import tensorflow as tf

        @tf.function
        def weights():
            return tf.random.uniform([3])

        @pytest.mark.tsb_ad(max_dim=3)
        @pytest.mark.tsb_ad_baseline
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(lambda train, test: abs(test) @ weights().numpy()[: test.shape[1]])
    """)
    result = pytester.runpytest_subprocess("--tsb-ad-demo", "--tsb-ad-save-baseline")
    result.stdout.fnmatch_lines(["*gives other scores in a new process"])
    assert (result.ret, list(pytester.path.glob("*.json"))) == (1, [])
