import pytest

from tests.e2e.faults.support import Extender


@pytest.fixture
def start_extender(cluster):
    """Starts an extender whose traffic the test can intercept. It has seen all that was created before."""
    started = []

    def start(config=None, *, name="extender", flags=(), wait=True):
        started.append(Extender(cluster, name, config, flags))
        if wait:
            started[-1].process.wait_ready()
        return started[-1]

    yield start
    for extender in started:
        extender.close()
