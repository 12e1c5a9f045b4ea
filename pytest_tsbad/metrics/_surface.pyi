from pytest_tsbad.metrics._scored import Ints
from pytest_tsbad.series import Floats

def volumes(
    scores: Floats,
    events: Ints,
    peaks: Floats,
    cuts: Floats,
    flagged: Ints,
    hits: Ints,
    window: int,
) -> tuple[float, float]: ...
