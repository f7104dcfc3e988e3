import json
import textwrap

import pytest

from helpers.library import run_job

PRELUDE = """
import json, os, sys, warnings, gpuvet
warnings.simplefilter("always")
warnings.showwarning = lambda message, *_: say("warning", str(message))

def say(*values):
    sys.stdout.write(json.dumps(values[0] if len(values) == 1 else values) + "\\n")
    sys.stdout.flush()

def rewire(**gpu):
    with open(os.environ["GPUVET_SIM_NODE"], "w") as file:
        json.dump({"gpus": [{"warp_size": 32, "units": 1, **gpu}]}, file)

def outcome(function=gpuvet.check, **options):
    try:
        return vars(function(**options))
    except gpuvet.Error as error:
        return {"state": type(error).__name__, "message": str(error), **vars(error)}
"""


@pytest.fixture
def job(node):
    """Runs Python on the node, and returns what it gave to say(), with its warnings."""
    def run(code, **options):
        done = run_job(node, PRELUDE + textwrap.dedent(code), **options)
        assert done.stderr == ""
        return [json.loads(line) for line in done.stdout.splitlines()]
    return run
