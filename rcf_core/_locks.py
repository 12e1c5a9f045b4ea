"""Locks that a fork waits for.

Otherwise the child could inherit half-changed trees, and a lock whose thread does not exist.
"""

import os
import threading
import weakref

_locks: "weakref.WeakSet[threading.RLock]" = weakref.WeakSet()
_adding = threading.RLock()  # guards `_locks`
_forking = threading.RLock()  # guards `_held`
_held: "list[threading.RLock]" = []


def new_lock() -> "threading.RLock":
    lock = threading.RLock()  # reentrant, so that a signal handler can use the forest
    with _adding:
        _locks.add(lock)
    return lock


def _hold(lock: "threading.RLock") -> None:
    lock.acquire()
    _held.append(lock)


def _hold_all() -> None:
    _hold(_forking)
    while True:
        with _adding:
            missing = set(_locks).difference(_held)
            if not missing:
                _hold(_adding)
                return
        for lock in missing:  # without `_adding`, which their holders may need before they let go
            _hold(lock)


def _release_all() -> None:
    held = _held[::-1]
    _held.clear()
    for lock in held:
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold_all, after_in_parent=_release_all, after_in_child=_release_all)
