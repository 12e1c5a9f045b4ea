"""No signal, fork or call of the compiled engine leaves the forest broken or the process dead."""

import os
import signal
import threading
from contextlib import suppress

import numpy as np
import pytest
from forest_oracle import assert_sound

from rcf_core import RandomCutForest, _engine, _kernel
from rcf_core._frame import Frame

ROWS = np.random.default_rng(0).normal(size=(60_000, 3))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("fitted", [False, True])
def test_a_signal_handler_can_use_the_forest_during_an_update(fitted):
    forest, calls, busy = RandomCutForest(n_trees=8, sample_size=16, seed=0), [], []
    if fitted:
        forest.fit(ROWS[:1])

    def handler(*_):
        if not busy and len(calls) < 100:
            busy.append(True)
            forest.update(ROWS[:70])
            calls.append((forest.score(ROWS[0]), forest.__getstate__()))
            busy.clear()

    previous = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.001, 0.001)
    try:
        batches = 0
        while len(calls) < 20:
            batches += 1
            forest.update(ROWS + batches * 1e6)  # moves the frame, too
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert forest.rows_seen == fitted + batches * len(ROWS) + 70 * len(calls)
    assert_sound(forest)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_during_an_update_can_use_the_forest():
    forest = RandomCutForest(n_trees=8, sample_size=16, seed=0, n_jobs=2).fit(ROWS[:100])
    thread = threading.Thread(target=forest.update, args=[np.tile(ROWS, (5, 1))])
    thread.start()
    while forest.rows_seen == 100:
        thread.join(0.001)
    if (child := os.fork()) == 0:
        code = 1
        try:
            if forest._lock.acquire(blocking=False):  # rather than hang, should it be taken
                forest.update(ROWS[:100])
                assert_sound(forest)
                code = 0
        finally:
            os._exit(code)
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
    assert forest.rows_seen == 100 + 5 * len(ROWS)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_one_thread_for_each_cpu_that_the_process_may_use():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert RandomCutForest(n_jobs=-1)._settings.threads == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.fixture
def forest():
    return RandomCutForest(n_trees=2, sample_size=8, seed=0).fit(ROWS[:20])


UNALIGNED = np.frombuffer(b"x" + ROWS[:2].tobytes(), offset=1).reshape(2, 3)


@pytest.mark.parametrize(
    "rows",
    [None, ROWS[0], ROWS[:2, :2].copy(), ROWS[:4:2], ROWS[:2].astype("f4"), ROWS[:1] * np.inf,
     np.empty((1, 0)), UNALIGNED],
)  # fmt: skip
def test_the_engine_checks_its_rows(forest, rows):
    engine, before = forest._engine, forest.__getstate__()
    for call, option in [
        (engine.update, True),
        (engine.score, "score"),
        (engine.score_row, "score"),
    ]:
        with pytest.raises((TypeError, ValueError)):
            call(rows, option)
    assert forest.__getstate__() == before


@pytest.mark.parametrize(
    "change",
    [
        lambda state: {"members": state.members + 100},
        lambda state: {"members": state.members - 100},
        lambda state: {"members": state.members[:1]},
        lambda state: {"cuts": state.cuts[:, :3]},
        lambda state: {"cuts": np.zeros_like(state.cuts)},
        lambda state: {"values": state.values * np.nan},
        lambda state: {"values": state.values[:, :2]},
        lambda state: {"keys": state.keys[:, :5]},
        lambda state: {"time": 0},
        lambda state: {"frame": Frame(np.zeros(2), 0)},
        lambda state: {"frame": Frame(np.zeros(3), 5000)},
    ],
)
def test_the_engine_checks_its_state(forest, change):
    state = forest._state(forest._engine)
    with pytest.raises(ValueError, match=r"that no forest has|do not fit"):
        forest._grow(state._replace(**change(state)))


def test_a_cut_at_minus_zero_keeps_zero_on_its_left():
    forest = RandomCutForest(n_trees=1, sample_size=8, seed=0).fit([[0], [0], [1]])
    state = forest._state(forest._engine)
    state.cuts["value"] = -0.0
    forest._engine = forest._grow(state)
    forest.update([[0]])
    assert_sound(forest)


def test_the_engine_checks_its_other_arguments(forest):
    engine, state = forest._engine, forest._state(forest._engine)
    for call in [
        lambda: _engine.Engine(_kernel.kernel_for(19), state, 8, 0, 1),
        lambda: _engine.Engine(object(), state, 8, 0, 1),
        lambda: _engine.Engine(_kernel.kernel_for(3), state, 4, 0, 1),
        lambda: _engine.Engine.__new__(_engine.Engine),
        lambda: _engine.draw_samples(5, 1, 6, 0, 0, 1),
        lambda: _engine.draw_samples(5, 1, 2, np.nan, 0, 1),
        lambda: engine.describe(2),
        lambda: engine.reframe(np.full(3, np.nan), 0),
        lambda: engine.reframe(np.zeros(4), 0),
        lambda: engine.score(ROWS[:0], "score"),
        lambda: engine.score_row(ROWS[:2], "score"),
    ]:
        with pytest.raises((TypeError, ValueError)):
            call()
    assert_sound(forest)


def test_the_engine_serves_one_call_at_a_time(forest):
    engine = forest._engine
    thread = threading.Thread(target=engine.update, args=[np.tile(ROWS, (5, 1)), True])
    thread.start()
    while engine.time == 20:
        thread.join(0.001)
    learned = 0
    while thread.is_alive():
        with suppress(RuntimeError):
            engine.update(ROWS[:1], False)
            learned += 1
        thread.join(0.001)
    assert forest.rows_seen == 20 + 5 * len(ROWS) + learned
    assert_sound(forest)
