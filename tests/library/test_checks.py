"""What a check inside a job finds on the simulator, from C and from Python."""

import json
import random
import re
import shlex
import shutil

import pytest

from helpers.amd_worker import MOCK_HIP, NEEDS_WORKER, targets
from helpers.faults import KINDS, faulty_gpu
from helpers.harness import BUILD, GPUVET, ROOT, gpu_id, run, small_gpu
from helpers.library import LIBRARY, compile_job, job_environment, run_job, sanitizer

# A check has no cooperative probes, and tests 4 MiB of a simulated GPU's memory.
FOUND = [kind for kind in KINDS if kind != "grid_barrier"]


def write_every_fault(node):
    dice = random.Random(20)
    gpus = [faulty_gpu(dice, kind, 32, max(2, KINDS[kind].least_units),
                       **{"offset": 3 << 20} if kind == "memory_bit" else {}) for kind in FOUND]
    node.write(*gpus, small_gpu())
    return [gpu["fault"] for gpu in gpus]


def assert_located(fault, evidence):
    names = KINDS[fault["kind"]].names
    assert [evidence[name] for name in names] == [fault[name] for name in names], (fault, evidence)


def test_each_kind_of_fault_is_located_from_c_on_a_thread_for_each_gpu(node):
    faults = write_every_fault(node)
    program = compile_job(ROOT / "tests/library/job.c", node.folder / "job", "-lm")
    done = run(program, *map(str, range(len(faults) + 2)), env=job_environment(node))
    *found, healthy, absent = sorted(map(json.loads, done.stdout.splitlines()),
                                     key=lambda result: result["device"])
    assert (healthy["state"], absent["state"], done.stderr) == ("pass", "skipped", "")
    for position, (fault, result) in enumerate(zip(faults, found, strict=True)):
        assert (result["state"], result["gpu"]) == ("wrong_result", gpu_id(position)), fault
        assert_located(fault, result)


def test_each_kind_of_fault_raises_in_python_on_two_threads(node, job):
    faults = write_every_fault(node)
    found = job(f"""
        from concurrent.futures import ThreadPoolExecutor
        say([*ThreadPoolExecutor(2).map(lambda n: outcome(device=n), range({len(faults)}))])
    """)[0]
    for position, (fault, error) in enumerate(zip(faults, found, strict=True)):
        assert (error["state"], error["gpu"]) == ("WrongResult", gpu_id(position)), fault
        assert not error["planted"]
        assert_located(fault, error["evidence"])


def test_a_wrong_result_says_where_and_when_and_its_replay_finds_it(node, job):
    node.write(small_gpu(units=2))
    passed, error, unpickled = job("""
        import pickle
        gpuvet.watch(every=2)
        gpuvet.step()
        say(outcome(gpuvet.step))
        rewire(units=2, fault={"kind": "shuffle_bit", "unit": 1, "lane": 7})
        gpuvet.step()
        try:
            gpuvet.step()
        except gpuvet.WrongResult as error:
            say({"message": str(error), **vars(error)})
            copy = pickle.loads(pickle.dumps(error))
            say({"message": str(copy), **vars(copy)})
    """, RANK=5)
    assert (passed["state"], passed["units_covered"]) == ("pass", 2)
    assert passed["results_checked"] > 1e6 and passed["seconds"] > 0
    assert unpickled == error and error["repeated"]
    assert (error["rank"], error["step"], error["last_passed_step"]) == (5, 4, 2)
    for words in error["host"], "rank 5", gpu_id(0), "SIM-00000001", "unit 1, lane 7", "step 2":
        assert words in error["message"]

    command = shlex.split(error["evidence"]["replay"])[1:]
    replayed = json.loads(run(GPUVET, *command, "--json", "--config", "/dev/null",
                              check=False).stdout)["gpus"][0]["evidence"]
    assert set(error["evidence"]) == set(replayed) - {"user"}
    assert [replayed[key] for key in ("probe", "unit", "lane")] == ["shuffle", 1, 7]


@pytest.mark.long
def test_a_wrong_result_that_does_not_recur_counts(node, job):
    node.write(small_gpu({"kind": "shuffle_bit", "rate": 2e-5}))
    assert job("""
        say(any(outcome().get("repeated") is False for _ in range(300)))
    """)[0]


def test_a_planted_bit_is_located(node, job):
    node.write(small_gpu(units=3))
    error = job("say(outcome(plant=True))")[0]
    assert error["state"] == "WrongResult" and error["planted"] and "planted" in error["message"]
    assert error["planted_unit"] is not None
    assert [error["evidence"][key] for key in ("unit", "lane")] == [
        error["planted_unit"], error["planted_lane"]]


def test_a_unit_out_of_reach_is_no_pass_and_the_run_warns_at_its_end(node, job):
    node.write(small_gpu({"kind": "idle_unit", "unit": 1}, units=2))
    result, (_, warning) = job("say(outcome())")
    assert (result["state"], result["units_covered"]) == ("partial", 1)
    assert "no check passed" in warning and "1 of 2 units" in warning


def test_an_error_in_our_launch_raises(node, job):
    node.write(small_gpu("kernel_error"))
    error = job("say(outcome())")[0]
    assert error["state"] == "DeviceError" and "hipErrorLaunchFailure" in error["message"]


def test_after_a_timeout_checks_are_skipped_until_the_kernels_end(node, job):
    node.write(small_gpu("hang"))
    (_, timed_out), (_, waiting), states = job("""
        states = [gpuvet.check(timeout=0.1).state for _ in range(3)]
        rewire()
        say(states + [gpuvet.check().state])
    """)
    assert "timed out" in timed_out and "have not ended" in waiting
    assert states == ["skipped"] * 3 + ["pass"]


@pytest.mark.parametrize("text, cause", [
    ('{"gpus": []}', "position 0"), ("{", "line 1"),
    ('{"gpus": [{}], "driver_error": "no driver"}', "no driver")])
def test_a_gpu_that_cannot_be_opened_is_skipped_with_one_warning(node, job, text, cause):
    node.file.write_text(text)
    (_, warning), states, (_, at_the_end) = job("say([gpuvet.check().state for _ in range(5)])")
    assert cause in warning and states == ["skipped"] * 5 and "no check passed" in at_the_end


def test_a_gpu_is_opened_once_the_cause_has_passed(node, job):
    node.file.write_text('{"gpus": [{}], "driver_error": "out of memory"}')
    (_, warning), before, after = job("""
        say({gpuvet.check().state for _ in range(20)} == {"skipped"})
        rewire()
        say(any(gpuvet.check().state == "pass" for _ in range(100)))
    """)
    assert "out of memory" in warning and before and after


@pytest.mark.parametrize("seconds_between_checks", [0.15, 30, 3600])
def test_a_slow_open_that_fails_costs_a_month_little_and_is_never_given_up(job,
                                                                           seconds_between_checks):
    (tries, count), = job(f"""
        import time
        from gpuvet import _checks, _native
        now, tries = 0, []
        time.monotonic = lambda: now

        def fail_slowly(*_):
            global now
            tries.append(count)
            now += 2

        _native.library().gpuvet_open = fail_slowly
        gpu = _checks.Gpu(0)
        for count in range(1, min(200000, int(30 * 86400 / {seconds_between_checks}))):
            now += {seconds_between_checks}
            try:
                gpu.open(False)
            except _checks.Skip:
                pass
        say(tries, count)
    """)
    gap = tries[-1] - tries[-2]
    assert tries[:2] == [1, 2] and 2000 <= gap * seconds_between_checks <= 4000
    assert count - tries[-1] < gap
    assert tries[-1] % gap == 0, "ranks whose gaps differ must still pause at the same steps"


@pytest.mark.parametrize("fault, call", [
    ("drop_launch", "check()"), ("kernel_error", "check()"), (None, "check(plant=True)"),
    ("drop_launch", "watch(2, device=[0, 1]); gpuvet.step(); gpuvet.step()")])
def test_an_uncaught_error_is_the_jobs_last_line(node, fault, call):
    node.write(small_gpu(fault), small_gpu())
    last = run_job(node, f"import gpuvet; gpuvet.{call}", check=False).stderr.splitlines()[-1]
    assert re.match(r"gpuvet\.(WrongResult|DeviceError): GPU ", last)


def test_a_rehearsal_does_not_hide_that_no_check_passed(node, job):
    *_, (_, warning) = job("""
        outcome(plant=True)
        rewire(fault={"kind": "hang"})
        gpuvet.check(timeout=0.1)
    """)
    assert "no check passed" in warning


def test_a_crash_on_an_unvalidated_gpu_is_only_the_childs(node, job):
    node.write(small_gpu("crash", proven=False))
    (_, warning), result, _ = job("say(outcome())")
    assert result["state"] == "skipped" and "launch failed: it crashed" in warning


def test_an_unvalidated_gpu_passes_after_its_trial_though_the_job_ignores_children(node, job):
    node.write(small_gpu(proven=False))
    assert job("""
        import signal
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        say(gpuvet.check().state)
    """) == ["pass"]


def test_a_fault_that_the_trial_finds_counts(node, job):
    node.write(small_gpu({"kind": "shuffle_bit", "unit": 1, "lane": 3}, units=2, proven=False))
    for error in job("say(outcome()); say(outcome())")[:2]:
        assert (error["state"], error["evidence"]["unit"]) == ("WrongResult", 1)


@pytest.mark.skipif(bool(sanitizer()), reason="the sanitizer aborts where memory runs out")
def test_a_fault_that_the_trial_finds_counts_though_the_job_then_cannot_pin_memory(node, job):
    node.write(small_gpu({"kind": "shuffle_bit", "unit": 1}, units=2, proven=False))
    error, (_, warning), result, _ = job("""
        import contextlib, resource, threading

        def limit_memory_once_the_trial_runs():
            while True:
                with contextlib.suppress(ChildProcessError):
                    os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                    break
            with open("/proc/self/status") as status:
                used = int(status.read().split("VmData:")[1].split()[0]) << 10
            resource.setrlimit(resource.RLIMIT_DATA, (used + (512 << 10), -1))

        threading.Thread(target=limit_memory_once_the_trial_runs, daemon=True).start()
        first = outcome()
        resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))
        say(first)
        say(outcome())
    """)
    assert (error["state"], result["state"]) == ("WrongResult", "skipped")
    assert "pinning" in warning


def test_a_trial_that_opens_another_gpu_does_not_count(node, job):
    """As when the job has changed CUDA_VISIBLE_DEVICES since it started the runtime."""
    node.write(small_gpu({"kind": "shuffle_bit", "unit": 1}, units=2, proven=False, uuid="other"))
    (_, warning), result, _ = job("""
        import threading
        path = os.environ["GPUVET_SIM_NODE"]
        os.rename(path, path + ".other")
        os.mkfifo(path)

        def describe_own_gpu_once():
            with open(path, "w") as pipe:
                os.rename(path + ".other", path)
                json.dump({"gpus": [{"warp_size": 32, "units": 2, "proven": False}]}, pipe)

        threading.Thread(target=describe_own_gpu_once, daemon=True).start()
        say(outcome())
    """)
    assert result["state"] == "skipped" and "another GPU" in warning


@pytest.mark.parametrize("waived", [False, True])
def test_a_result_that_is_wrong_on_all_units_of_an_unvalidated_gpu_only_warns(node, job, waived):
    node.write(small_gpu("atomic_lost", proven=False))
    (_, warning), result, _ = job(f"say(outcome(unvalidated={waived}))")
    assert result["state"] == "partial" and "atomics" in warning
    assert ("in a trial" in warning) != waived


def test_the_process_is_left_as_it_was_and_a_forked_child_is_skipped(job):
    (_, warning), child, same = job("""
        import ctypes, locale, random, signal
        libc = ctypes.CDLL(None)
        libc.getenv.restype = ctypes.c_char_p

        def state():
            environ = ctypes.POINTER(ctypes.c_char_p).in_dll(libc, "environ")
            with open("/proc/self/status") as file:
                status = [line for line in file if line.startswith("SigIgn")]
            return ([*iter(iter(environ).__next__, None)], status, random.getstate(),
                    locale.setlocale(locale.LC_ALL), signal.pthread_sigmask(signal.SIG_BLOCK, []))

        before = state()
        libc.srand(1)
        first = libc.rand()
        libc.srand(1)
        gpuvet.check()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            child = os.fork()
        if not child:
            say(gpuvet.check().state)
            os._exit(0)
        os.waitpid(child, 0)
        frameworks = {"torch", "cupy", "jax", "numpy"} & set(sys.modules)
        say(state() == before, libc.rand() == first, [*frameworks], gpuvet.check().state)
    """)
    assert child == "skipped" and "forked" in warning
    assert same == [True, True, [], "pass"]


def test_what_the_jobs_signal_handler_raises_during_a_check_reaches_the_job(node, job):
    node.write(small_gpu("hang"))
    assert job("""
        import signal

        def give_up(*_):
            raise TimeoutError("the job's own")

        gpuvet.step()
        signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        try:
            gpuvet.check(timeout=3)
        except TimeoutError as error:
            say(str(error))
    """)[0] == "the job's own"


@pytest.mark.parametrize("call", [
    "check(device=-1)", "check(device='cpu')", "check(device=True)", "check(timeout=0)",
    "check(timeout=float('nan'))", "watch(every=0)", "watch(every=1.5)", "watch(on_wrong='log')",
    "step(every='2')", "watch(optimizer=3)"])
def test_a_bad_argument_is_named(job, call):
    message = job(f"""
        try:
            gpuvet.{call}
        except (ValueError, TypeError) as error:
            say(str(error))
    """)[0]
    assert message.startswith(re.search(r"\((\w+)", call)[1] + " must be")


def test_jaxs_processors_stand_for_simulated_gpus_only(job):
    code = """
        import types
        try:
            say(gpuvet.check(types.SimpleNamespace(platform="cpu", local_hardware_id=0)).state)
        except ValueError:
            say("refused")
    """
    assert (job(code), job(code, GPUVET_SIM_NODE="")) == (["pass"], ["refused"])


def test_only_our_own_symbols_are_exported():
    def exported(file):
        lines = run("nm", "--dynamic", "--defined-only", file).stdout.splitlines()
        return {line.split()[2].partition("@")[0] for line in lines if line.split()[1] != "A"}

    header = (ROOT / "library/gpuvet.h").read_text()
    assert exported(LIBRARY) == set(re.findall(r"^\w.*?\b(gpuvet_\w+)\(", header, re.M))
    for module in BUILD.glob("lib/gpuvet/check-*.so"):
        assert exported(module) == {"gpuvet_backend"}


@pytest.mark.skipif(bool(sanitizer()), reason="the sanitizers bring their own libraries")
def test_no_compilers_runtime_is_loaded_ahead_of_the_jobs_own():
    """A conda PyTorch cannot be imported once the system's older libstdc++ is in the process."""
    for file in LIBRARY, *BUILD.glob("lib/gpuvet/check-*.so"):
        needed = re.findall(r"NEEDED +(\S+)", run("objdump", "--private-headers", file).stdout)
        assert "libc.so.6" in needed and "libstdc++.so.6" not in needed
        assert "libgcc_s.so.1" not in needed or file.name == "check-sim.so"


@NEEDS_WORKER
def test_the_library_binds_to_a_hip_that_is_mapped_under_another_name(job, tmp_path):
    hip = shutil.copy(MOCK_HIP, tmp_path / "libbundled-1f2e.so")
    _, (message, loaded_another), _ = job(f"""
        import ctypes
        ctypes.CDLL("{hip}", ctypes.RTLD_LOCAL)
        message = gpuvet.check(unvalidated=True).message
        with open("/proc/self/maps") as maps:
            say(message, "libamdhip64" in maps.read())
    """, GPUVET_SIM_NODE="", MOCK_GPU_OPENS=1, MOCK_ARCH=targets()[0], ROCR_VISIBLE_DEVICES=4)
    # It has identified and opened the stand-in's GPU, which has no memory.
    assert message.startswith("pinning the host's memory failed: an error of the stand-in")
    assert not loaded_another


@NEEDS_WORKER
def test_an_error_that_the_job_has_yet_to_read_from_hip_is_kept(job):
    (_, warning), after, _ = job(f"""
        import ctypes
        hip, mode = ctypes.CDLL("{MOCK_HIP}"), ctypes.c_int(0)
        gpuvet.watch(unvalidated=True)
        gpuvet.step()
        error = hip.hipFree(None)
        state = gpuvet.check().state
        kept = hip.hipPeekAtLastError() == error != 0
        hip.hipThreadExchangeStreamCaptureMode(ctypes.byref(mode))
        say(state, kept, mode.value)
    """, GPUVET_SIM_NODE="", MOCK_GPU_OPENS=1, MOCK_PINS=1, MOCK_ARCH=targets()[0])
    assert after == ["skipped", True, 0] and "an error that is not ours" in warning
