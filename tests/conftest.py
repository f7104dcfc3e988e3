import signal
import tempfile

import pytest

from helpers.harness import TIMEOUT, Node


def pytest_configure(config):
    # Under nohup, the programs that we start would ignore the SIGHUP that tests send them.
    # xdist's workers inherit this, and may not be on their main thread to set it.
    if not hasattr(config, "workerinput"):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
    config.addinivalue_line("markers", "long: takes minutes, so only `tools/test --all` runs it")


@pytest.fixture
def node():
    """A simulated node. A daemon that is still running at the end must shut down cleanly."""
    # pytest's own folders can be too long for a Unix socket's path.
    with tempfile.TemporaryDirectory(prefix="gpuvet-") as folder:
        simulated = Node(folder)
        # On a loaded machine, a healthy simulated GPU can miss the default deadline.
        simulated.settings["probes.timeout"] = TIMEOUT
        yield simulated
        status = simulated.stop() if simulated.process else 0
        print(simulated.log()[-20000:])
        assert status == 0, f"gpuvetd ended with {status}"


@pytest.fixture
def fast_node(node):
    """A node with rounds of one cheap probe, five times a second. `drop_launch` fails it."""
    node.only_probes("launch")
    node.settings["probes.interval"] = "200ms"
    return node
