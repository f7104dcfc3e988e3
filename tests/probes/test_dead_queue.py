"""An error that a dead queue gives is a strike, though its code otherwise means a refusal."""

import json
import shlex

from helpers.harness import BUILD, ROOT, run

WRAPPED = "message_send", "hipEventQuery", "hipEventRecord"


def test_a_queue_that_dies_after_the_first_probe_fails_the_gpu(node):
    link = run("ninja", "-t", "commands", "-s", "libexec/gpuvet/gpuvet-worker-sim", cwd=BUILD)
    compiler, *arguments = shlex.split(link.stdout.split("&&")[1])
    worker, mock = node.folder / "worker", node.folder / "mock.o"
    run("cc", "-D_GNU_SOURCE", f"-I{ROOT}", "-c", ROOT / "tests/mocks/dead_queue.c", "-o", mock)
    run(compiler, mock, *arguments, *(f"-Wl,--wrap={name}" for name in WRAPPED), "-Wl,-S", "-o",
        worker, cwd=BUILD)
    node.only_probes("launch", "shuffle", "atomics")
    for call, reason in ("none", "ok"), ("hipEventQuery", "driver_error"), ("hipEventRecord",
                                                                            "driver_error"):
        node.replace_program("gpuvet-worker-sim", f'MOCK_DEAD_CALL={call} exec {worker} "$1"')
        assert json.loads(node.cli("run", "--json").stdout)["reason"] == reason
