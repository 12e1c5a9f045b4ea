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
