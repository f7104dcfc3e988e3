"""Counting steps: by hand, and against real PyTorch on the processor, with a simulated GPU."""

import os
import sys
from pathlib import Path

import pytest

from helpers.harness import ROOT, run, small_gpu
from helpers.library import job_environment, run_job

# tools/test --all makes this environment.
TORCH = Path(os.environ.get("GPUVET_TORCH_PYTHON", ROOT / "build/pytorch/bin/python"))

TRAINING = """
import logging, torch
logging.disable(logging.WARNING)  # the compiler's
torch.manual_seed(1)
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout(0.5), torch.nn.Linear(8, 1))
first, second = (torch.optim.Adam(model[layer].parameters()) for layer in (0, 2))

def train(steps, *optimizers):
    for _ in range(steps):
        model(torch.randn(4, 8)).square().mean().backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    return [parameter.tolist() for parameter in model.parameters()]
"""
# On a faulty GPU, each check then says which step it followed.
NOTE_STEPS = "on_wrong=lambda error: say(error.step)"


def needs_torch(test):
    return pytest.mark.long(pytest.mark.skipif(not TORCH.exists(), reason="no PyTorch")(test))


def steps_of(said):
    return [value for value in said if isinstance(value, int)]


def test_steps_counted_by_hand_and_each_answer_to_a_wrong_result(node, job):
    node.write(small_gpu("drop_launch"))
    assert steps_of(job(f"""
        gpuvet.watch(every=3, {NOTE_STEPS})
        assert [gpuvet.step() for _ in range(10)] == [None] * 10
    """)) == [3, 6, 9]
    warnings = job("""
        gpuvet.watch(on_wrong="warn")
        gpuvet.step(every=1), gpuvet.step()
    """)
    assert ["wrong result after step" in text for _, text in warnings] == [True, True]


def test_a_fault_that_the_trial_finds_is_met_once_at_the_first_step(node, job):
    node.write(small_gpu({"kind": "shuffle_bit", "unit": 1}, units=2, proven=False))
    assert job(f"""
        gpuvet.watch(every=4, {NOTE_STEPS})
        gpuvet.step()
        rewire(units=2)
        say([result and result.state for result in (gpuvet.step() for _ in range(3))])
    """) == [1, [None, None, "pass"]]


def test_a_run_too_short_for_a_check_warns(job):
    (_, warning), = job("gpuvet.watch(every=5); gpuvet.step()")
    assert "no check passed" in warning and "1 steps" in warning


def test_a_warning_is_one_line_that_names_the_host_and_rank(node):
    line, = run_job(node, "import gpuvet; gpuvet.step()", RANK=3).stderr.splitlines()
    assert f"on {os.uname().nodename}, rank 3: no check passed" in line


def launch(node, *arguments, python=sys.executable, **options):
    return run(python, "-m", "gpuvet", *arguments, env=job_environment(node), check=False,
               **options)


def test_the_launcher_runs_a_script_as_python_would(node, tmp_path):
    (tmp_path / "beside.py").write_text("")
    script = tmp_path / "train.py"
    script.write_text("import sys, beside\nprint(__name__, sys.argv)\nsys.exit(7)")
    done = launch(node, "--every", "3", script, "--every", "x", "-m", "--")
    assert done.returncode == 7
    assert done.stdout == f"__main__ {[str(script), '--every', 'x', '-m', '--']}\n"
    assert launch(node, "-m", "train", "-h", cwd=tmp_path).stdout.endswith("'-h']\n")
    for arguments, cause in [([], "name a script"), (["status"], "no script status"),
                             (["--every", "0", script], "every must be")]:
        done = launch(node, *arguments)
        assert done.returncode == 2 and cause in done.stderr


@pytest.mark.parametrize("command", ["train.py", "-m train", "folder", "folder/__main__.py"])
def test_a_launched_script_is_the_main_module_until_the_process_ends(node, tmp_path, command):
    """As it must be for a checkpoint that is saved on a thread, or at exit."""
    (tmp_path / "folder").mkdir()
    for name in "train.py", "folder/__main__.py":
        (tmp_path / name).write_bytes(b"""\xef\xbb\xbfimport atexit, os, pickle, sys\r
class Settings:
    rate: float
atexit.register(lambda: print(pickle.dumps(Settings()), sys.argv))
print(__file__, __package__, __builtins__, Settings.__annotations__, os.path.abspath(sys.path[0]))
print("main" in globals())
""")
    plain = run(sys.executable, *command.split(), "x", cwd=tmp_path)
    assert launch(node, *command.split(), "x", cwd=tmp_path).stdout == plain.stdout


@needs_torch
def test_the_weights_are_the_same_under_watch_with_flushed_subnormals(job):
    code = TRAINING + "torch.set_flush_denormal(True)\nsay(train(6, first, second))\n"
    # A run in which no check passed would also say a warning.
    assert job("gpuvet.watch(every=3)\n" + code, python=TORCH) == job(code, python=TORCH)


@needs_torch
@pytest.mark.parametrize("code, steps", [
    ("gpuvet.watch(2, NOTE); train(5, first, second)", [2, 4]),
    ("gpuvet.watch(2, second, NOTE); train(4, first); train(3, first, second)", [2]),
    ("gpuvet.watch(9, NOTE); gpuvet.watch(3, NOTE); train(6, first)", [3, 6]),
    ("gpuvet.watch(2, NOTE); train(2, first); del first; import gc; gc.collect(); train(2, second)",
     [2, 4]),
    ("gpuvet.watch(3, NOTE)\nfor _ in range(7): train(1, first); gpuvet.step()", [3, 6]),
    ("gpuvet.watch(3, NOTE); torch.compile(train, backend='eager')(7, first)", [3, 6]),
    ("gpuvet.watch(3, NOTE); step = torch.compile(lambda x: (x + 1, gpuvet.step()), "
     "backend='eager')\nfor _ in range(7): step(torch.ones(1))", [3, 6]),
], ids=["two optimisers", "a named one", "watched twice", "replaced", "also by hand", "compiled",
        "compiled by hand"])
def test_which_steps_count(node, job, code, steps):
    node.write(small_gpu("drop_launch"))
    assert steps_of(job(TRAINING + code.replace("NOTE", NOTE_STEPS), python=TORCH)) == steps


@needs_torch
def test_a_job_without_a_gpu_is_skipped(job):
    (_, warning), _ = job(TRAINING + "gpuvet.watch(1); train(3, first)", python=TORCH,
                          GPUVET_SIM_NODE="")
    assert "uses no GPU" in warning


@needs_torch
def test_the_launcher_stops_an_unchanged_script_and_imports_no_torch_before_it(node, tmp_path):
    node.write(small_gpu("drop_launch"))
    script = tmp_path / "train.py"
    script.write_text(f"import sys\nassert 'torch' not in sys.modules{TRAINING}train(9, first)")
    done = launch(node, "--every", "4", script, python=TORCH)
    assert done.returncode == 1 and "wrong result after step 4" in done.stderr


@needs_torch
def test_the_guides_ranks_agree_before_a_checkpoint(node, tmp_path):
    guide = (ROOT / "docs/jobs.md").read_text().partition("## Before a checkpoint")[2]
    script = tmp_path / "ranks.py"
    script.write_text(f"""
import os, torch, gpuvet
os.environ["GPUVET_SIM_NODE"] = "{tmp_path}/" + os.environ["RANK"]
torch.distributed.init_process_group("gloo")
host_group = torch.distributed.new_group(backend="gloo")
{guide.split("```python")[1].partition("```")[0]}
print(f"right={{all_gpus_are_right()}}")
torch.distributed.destroy_process_group()
""")
    for rank, gpu in enumerate([small_gpu(), small_gpu("shuffle_bit")]):
        node.write(gpu)
        (tmp_path / str(rank)).write_text(node.file.read_text())
    output = run(TORCH, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d",
                 "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "gpuvet", script,
                 env=job_environment(node, GLOO_SOCKET_IFNAME="lo")).stdout
    assert output.count("right=False") == output.count("rank 1, gave a wrong result") == 2
