from pytest_tsbad._base.series import Floats
from pytest_tsbad.metrics._scored import Ints

def volumes(
    scores: Floats,
    events: Ints,
    peaks: Floats,
    cuts: Floats,
    flagged: Ints,
    hits: Ints,
    window: int,
) -> tuple[float, float]: ...
