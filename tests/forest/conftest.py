import pytest

from rcf_core import _kernel


@pytest.fixture(params=_kernel.AVAILABLE)
def kernel(request, monkeypatch):
    """Runs a test once on each build of the kernel that this CPU has."""
    monkeypatch.setattr(_kernel, "kernel_for", _kernel.load(request.param))
